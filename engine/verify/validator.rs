//! Running pipelines with validation.

use std::sync::{Arc, Mutex, PoisonError};

use super::bisect::run_validated;
use super::validate::validate_final_code;
use super::{Reach, Semantics, ValidationOptions};
use crate::diagnostic::{Diagnostic, Source};
use crate::matcher::Settings;
use crate::mir::Function;
use crate::pipeline::{Pipeline, Report};

/// Runs pipelines on any number of threads, and validates each run. The default one validates nothing.
#[derive(Default)]
pub struct Validator {
    semantics: Option<Semantics>,
    options: ValidationOptions,
    reach: Mutex<Reach>,
}

impl Validator {
    /// A validator that has checked nothing yet.
    pub fn new(semantics: Semantics, options: ValidationOptions) -> Self {
        Self { semantics: Some(semantics), options, reach: Mutex::default() }
    }

    /// Runs `pipeline` on `function`. A difference is an error that names the rule.
    pub(crate) fn run(
        &self,
        pipeline: &Pipeline,
        settings: &Settings,
        input: &Arc<Source>,
        function: &mut Function,
    ) -> Result<Report, Diagnostic> {
        let Some(semantics) = &self.semantics else { return pipeline.run_with(settings, input, function) };
        let (report, reach) = run_validated(pipeline, settings, semantics, self.options, input, function)?;
        *self.reach.lock().unwrap_or_else(PoisonError::into_inner) += reach;
        Ok(report)
    }

    /// Compares `rewritten`, as the last stage of rules left it, with the code that LLVM emits for it.
    pub fn check_final_code(&self, rewritten: &Function, final_code: &Function) -> Result<(), Diagnostic> {
        let Some(semantics) = &self.semantics else { return Ok(()) };
        let Some(difference) = validate_final_code(rewritten, final_code, semantics, self.options) else {
            return Ok(());
        };
        Err(Diagnostic::error(format!(
            "LLVM's late passes change what `{}` does: {difference}",
            rewritten.name()
        ))
        .help("a rule may have produced code that those passes mishandle; find it with `--disable`"))
    }

    /// Whether it validates.
    pub fn is_enabled(&self) -> bool {
        self.semantics.is_some()
    }

    /// How much of the changed code the runs so far have reached.
    pub fn get_reach(&self) -> Reach {
        *self.reach.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
