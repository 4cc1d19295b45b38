//! Measuring what rules do on a corpus of MIR and IR files.

mod counters;
mod final_code;
mod patterns;
mod summary;

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustc_hash::FxHashMap;

use self::counters::CorpusCounters;
pub use self::counters::RuleCounters;
pub use self::final_code::{Change, Comparison, FinalCode, Regression};
use self::patterns::Patterns;
pub use self::summary::{Pattern, RuleRow, Summary};
use crate::Rules;
use crate::compile::{Compiler, Input};
use crate::diagnostic::{Diagnostic, Source};
use crate::matcher::Settings;
use crate::mir::{Function, Module, TargetOptions};

/// The reason recorded for a function with `optnone`.
const OPTNONE_REASON: &str = "`optnone`";

/// Whether the extension is that of LLVM IR or bitcode.
pub fn is_ir_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "ll" || extension == "bc")
}

/// How to measure each file.
pub struct CorpusRunner<'a> {
    /// The rules. The engine of `compiler` must have been created from the same ones.
    pub rules: &'a Rules,
    /// The target of MIR files.
    pub target: TargetOptions,
    /// The compiler for IR files.
    pub compiler: Option<Compiler<'a>>,
    /// The number of regressions, def-use pairs and sequences to list. For the last two in IR files, the engine of
    /// `compiler` needs [`includes_idle_stages`](crate::compile::HookOptions::includes_idle_stages).
    pub top_count: usize,
}

impl CorpusRunner<'_> {
    /// Measures `files` in parallel. `on_file_done` receives each file's error or warning, if it has one.
    pub fn measure_files(
        &self,
        files: &[PathBuf],
        on_file_done: impl Fn(Option<&Diagnostic>) + Sync,
    ) -> Summary {
        let next_index = AtomicUsize::new(0);
        // One loop per thread, rather than one job per file: a thread that waits must not open a second file.
        let per_thread = rayon::broadcast(|_| {
            let mut total = CorpusCounters::default();
            while let Some(path) = files.get(next_index.fetch_add(1, Ordering::Relaxed)) {
                let result = match &self.compiler {
                    Some(compiler) if is_ir_file(path) => self.measure_ir(compiler, path),
                    _ => self.measure_mir(path).map(|counters| (counters, None)),
                };
                match result {
                    Ok((counters, warning)) => {
                        total.merge(counters);
                        on_file_done(warning.as_ref());
                    }
                    Err(error) => {
                        total.failures.push(format!("{}: {}", path.display(), error.message));
                        on_file_done(Some(&error));
                    }
                }
            }
            total
        });
        Summary::new(per_thread.into_iter().collect(), self.rules.0.rules(), self.top_count)
    }

    fn count_patterns(&self, function: &Function) -> Patterns {
        if self.top_count > 0 { Patterns::count(function) } else { Patterns::default() }
    }

    fn measure_mir(&self, path: &Path) -> Result<CorpusCounters, Diagnostic> {
        let module = Module::split(&Source::read(path)?, &self.target)?;
        let counters =
            Mutex::new(CorpusCounters { files: 1, functions: module.len() as u64, ..Default::default() });
        let pipeline = &self.rules.0;
        let settings = Settings { measure: true, ..pipeline.settings.clone() };
        module.map(|_, mut function| {
            let report = pipeline.run_with(&settings, module.source(), &mut function)?;
            let patterns = self.count_patterns(&function);
            let mut counters = counters.lock().expect("no thread panics with the lock");
            if report.times.is_empty() {
                let form = format!("{:?}", function.form()).to_lowercase();
                let reason = match report.warnings.first() {
                    Some(_) => "wait counts or hazard padding already inserted".to_owned(),
                    None if pipeline.has_rules_for(function.form()) => OPTNONE_REASON.to_owned(),
                    None => format!("no enabled rule for the form `{form}`"),
                };
                counters.count_skipped(reason, 1);
            }
            counters.count_function(&[report]);
            counters.patterns.merge(patterns);
            Ok(())
        })?;
        Ok(counters.into_inner().expect("no thread panics with the lock"))
    }

    /// Also returns the warning if the file was compiled without the rules.
    fn measure_ir(
        &self,
        compiler: &Compiler<'_>,
        path: &Path,
    ) -> Result<(CorpusCounters, Option<Diagnostic>), Diagnostic> {
        let input = Input::read(path)?;
        // A function may pass several hooks in one form, and be compiled several times; the last counts.
        let patterns = Mutex::new(FxHashMap::default());
        let compilation = compiler.compile(&input, &|function| {
            let (key, found) = ((function.name().to_owned(), function.form()), self.count_patterns(function));
            patterns.lock().expect("no thread panics with the lock").insert(key, found);
        })?;
        let functions = compilation.metrics.len() as u64;
        let mut counters = CorpusCounters { files: 1, functions, ..Default::default() };
        let records = &compilation.records;
        records.iter().for_each(|record| counters.count_function(&record.reports));
        let optnone_count = records.iter().filter(|record| record.is_skipped).count() as u64;
        let run_count = records.iter().filter(|record| !record.reports.is_empty()).count() as u64;
        counters.count_skipped(OPTNONE_REASON.to_owned(), optnone_count);
        let reason = "no rule pass ran, as at -O0 or after a fallback".to_owned();
        counters.count_skipped(reason, functions.saturating_sub(optnone_count + run_count));
        counters.final_code.compare_module(&input.name, &compilation);
        let patterns = patterns.into_inner().expect("no thread panics with the lock");
        patterns.into_values().for_each(|found| counters.patterns.merge(found));
        Ok((counters, compilation.fallback_warning))
    }
}
