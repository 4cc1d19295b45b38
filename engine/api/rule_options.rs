//! Which rules to load, and which of them to enable.

use std::path::PathBuf;

use super::{Error, Rules};
use crate::diagnostic::{Diagnostic, Source};
use crate::dsl::{Loader, RuleSet};
use crate::lint::lint;
use crate::pipeline::{Pipeline, Selection};

/// The rules to use, as the program's flags describe them. The default is all shipped rules.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RuleOptions {
    /// Rule files, or directories of them, in place of the shipped rules.
    pub paths: Vec<PathBuf>,
    /// Rules as text: whole items, or the inside of one `rule`.
    pub inline_rules: Vec<String>,
    /// If not empty, only these rules, groups and passes fire.
    pub only: Vec<String>,
    /// These rules, groups and passes don't fire.
    pub disabled: Vec<String>,
    /// These fire in spite of `only` and `disabled`.
    pub enabled: Vec<String>,
    /// The VGPR budget of every function, in place of the one that LLVM derives.
    pub max_vgprs: Option<u32>,
    /// Whether checked rules are kept in the user's cache directory. Entries are keyed by the running
    /// executable, so leave this off if the crate is linked into a shared library.
    pub use_cache: bool,
}

/// Why [`RuleOptions::load`] failed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum LoadError {
    /// A rule file cannot be read, or has errors.
    #[error(transparent)]
    InvalidRules(#[from] Error),
    /// The options name a pass, group or rule that the rules don't define.
    #[error(transparent)]
    UnknownName(Diagnostic),
}

impl From<LoadError> for Error {
    fn from(error: LoadError) -> Self {
        match error {
            LoadError::InvalidRules(error) => error,
            LoadError::UnknownName(diagnostic) => diagnostic.into(),
        }
    }
}

/// The result of [`RuleOptions::check`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CheckReport {
    /// Every error and warning, lints included.
    pub diagnostics: Vec<Diagnostic>,
    /// The number of rules, if they have no error.
    pub rule_count: Option<usize>,
}

impl RuleOptions {
    /// Loads the rules, to run as `passes` or, if that is empty, as the default pipelines.
    pub fn load(&self, passes: &[String]) -> Result<Rules, LoadError> {
        self.load_with_callback(passes, |_| {})
    }

    /// Like [`Self::load`]. `on_warning` receives each load warning before `passes` and the other names are resolved.
    pub fn load_with_callback(
        &self,
        passes: &[String],
        on_warning: impl FnMut(&Diagnostic),
    ) -> Result<Rules, LoadError> {
        let rule_set = self.create_loader().load().map_err(Error)?;
        rule_set.warnings.iter().for_each(on_warning);
        self.create_pipeline(rule_set, passes).map(Rules).map_err(LoadError::UnknownName)
    }

    /// Checks and lints the rules, as `rewrite check` does.
    pub fn check(&self) -> CheckReport {
        match self.create_loader().load() {
            Ok(rules) => CheckReport { diagnostics: lint(&rules), rule_count: Some(rules.rules.len()) },
            Err(diagnostics) => CheckReport { diagnostics, rule_count: None },
        }
    }

    /// The rule files on disk that loading reads, imported ones included.
    pub fn list_files(&self) -> Vec<PathBuf> {
        let mut loader = self.create_loader();
        let paths = loader.resolve_imports().iter().map(|source| PathBuf::from(&source.name));
        paths.filter(|path| path.exists()).collect()
    }

    /// Whether the options name rules in place of the shipped ones.
    pub fn names_rules(&self) -> bool {
        !self.paths.is_empty() || !self.inline_rules.is_empty()
    }

    pub(crate) fn create_loader(&self) -> Loader {
        let mut loader = Loader::default();
        if self.use_cache {
            loader.use_cache();
        }
        if !self.names_rules() {
            loader.shipped();
        }
        for path in &self.paths {
            loader.path(path);
        }
        for (number, text) in (1..).zip(&self.inline_rules) {
            let name = if number == 1 { "inline".to_owned() } else { format!("inline-{number}") };
            let text =
                if Loader::is_item(text) { text.clone() } else { format!("rule {name} {{ {text}\n}}") };
            loader.source(Source::new(format!("<{name}>"), text));
        }
        loader
    }

    pub(crate) fn create_pipeline(&self, rules: RuleSet, passes: &[String]) -> Result<Pipeline, Diagnostic> {
        let [only, disabled, enabled] = [&self.only, &self.disabled, &self.enabled].map(Vec::clone);
        let selection =
            Selection { passes: passes.to_vec(), only, disabled, enabled, max_vgprs: self.max_vgprs };
        Pipeline::new(rules, &selection)
    }
}
