//! The library's surface: load rules, parse MIR, run, print.

mod compile;
mod explain;
mod process;
mod profile;
mod rule_options;
mod search;
mod target_description;
mod verification;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use rayon::prelude::*;

pub use self::compile::CompileOutput;
pub use self::explain::{ExplainError, ExplainOptions, ExplainOutput, ExplainView};
pub use self::process::{OutputFormat, OutputText, ProcessOptions, ProcessOutput};
pub use self::profile::{Profile, Stage};
pub use self::rule_options::{CheckReport, LoadError, RuleOptions};
pub use self::target_description::TargetDescription;
pub use self::verification::*;
use crate::diagnostic::{Diagnostic, Source};
use crate::dsl::{self, Loader, RuleId};
use crate::file_output;
use crate::matcher::Settings;
use crate::mir::{Function, Module, TargetOptions};
use crate::pipeline::{Pipeline, Selection};

/// Checked rules, ready to run on any number of files and threads.
pub struct Rules(pub(crate) Pipeline);

impl Rules {
    /// The rules that are embedded in this crate.
    pub fn shipped() -> Result<Self, Error> {
        Self::from_loader(Loader::default().shipped())
    }

    /// The rules in these files and folders, with what they import.
    pub fn load(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self, Error> {
        let mut loader = Loader::default();
        paths.into_iter().for_each(|path| _ = loader.path(path.as_ref()));
        Self::from_loader(&mut loader)
    }

    /// The rules in `text`. Messages call it `name`, and imports are relative to that path.
    pub fn parse(name: &str, text: &str) -> Result<Self, Error> {
        Self::from_loader(Loader::default().source(Source::new(name, text)))
    }

    fn from_loader(loader: &mut Loader) -> Result<Self, Error> {
        Ok(Self(Pipeline::new(loader.load().map_err(Error)?, &Selection::default())?))
    }

    /// The same rules, running these passes in order instead of each function's default pipeline.
    pub fn with_passes(&self, names: &[&str]) -> Result<Self, Error> {
        Ok(Self(self.0.with_passes(&Vec::from_iter(names.iter().map(ToString::to_string)))?))
    }

    /// The warnings found in loading. [`Self::warnings`] adds the lints, which take longer.
    pub fn get_load_warnings(&self) -> &[Diagnostic] {
        &self.0.rules().warnings
    }

    /// What `rewrite check` warns of, a report each.
    pub fn warnings(&self) -> Vec<String> {
        crate::lint::lint(self.0.rules()).iter().map(ToString::to_string).collect()
    }

    /// Rewrites the functions of `mir`, in parallel. After an error, some may be partly rewritten.
    pub fn run(&self, mir: &mut Mir) -> Result<Summary, Error> {
        self.run_with_settings(mir, &Settings::default())
    }

    /// Like [`Self::run`], but tries every rule as it is written. It is much slower and must give the same result,
    /// so it serves as the oracle in tests and fuzzing.
    pub fn run_reference(&self, mir: &mut Mir) -> Result<Summary, Error> {
        self.run_with_settings(mir, &Settings { why_not: Some(RuleId(u32::MAX)), ..Settings::default() })
    }

    fn run_with_settings(&self, mir: &mut Mir, settings: &Settings) -> Result<Summary, Error> {
        let run = |function| self.0.run_with(settings, mir.module.source(), function);
        let mut summary = Summary::default();
        for report in mir.functions.par_iter_mut().map(run).collect::<Vec<_>>() {
            let report = report?;
            for (&rule, count) in &report.statistics.counts {
                *summary.fired.entry(self.0.rules().rule(rule).name.clone()).or_default() += count.fired;
            }
            summary.warnings.extend(report.warnings.iter().map(ToString::to_string));
        }
        Ok(summary)
    }
}

/// What a run did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// How often each rule fired, by name. A rule that only searches counts its matches.
    pub fired: BTreeMap<String, u64>,
    /// What the user should know, such as that a function was left as it is; a report each.
    pub warnings: Vec<String>,
}

/// A MIR file. It displays as text that llc reads.
pub struct Mir {
    module: Module,
    functions: Vec<Function>,
}

impl Mir {
    /// Reads `text`, which messages call `name`. If `target` names nothing, the first RUN line does.
    pub fn parse(name: &str, text: &str, target: &TargetOptions) -> Result<Self, Error> {
        let module = Module::split(&Source::new(name, text), target)?;
        Ok(Self { functions: module.functions()?, module })
    }

    /// The functions, in the order of the file.
    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    /// The functions, for editing.
    pub fn functions_mut(&mut self) -> &mut [Function] {
        &mut self.functions
    }
}

impl fmt::Display for Mir {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.module.assemble(self.functions.iter().map(|function| self.module.print(function))).fmt(formatter)
    }
}

/// Lays out the text of a rule file as `rewrite fmt` does. Messages call it `name`.
///
/// ```
/// assert_eq!(rewrite::format_rules("a.rules", "const LIMIT=16 // lanes")?, "const LIMIT = 16 // lanes\n");
/// # Ok::<(), rewrite::Error>(())
/// ```
pub fn format_rules(name: &str, text: &str) -> Result<String, Error> {
    dsl::format(&Source::new(name, text)).map_err(Error)
}

/// Writes the shipped rule files under `directory`, and returns their number.
///
/// Unless `overwrite` is set, it writes nothing if an existing file differs from the shipped one.
pub fn export_shipped_rules(directory: &Path, overwrite: bool) -> Result<usize, Error> {
    let files =
        Vec::from_iter(dsl::shipped_files().into_iter().map(|(path, text)| (directory.join(path), text)));
    let is_edited = |(path, text): &&(PathBuf, &str)| fs::read(path).is_ok_and(|old| old != text.as_bytes());
    if !overwrite && let Some((path, _)) = files.iter().find(is_edited) {
        let error = Diagnostic::error(format!("{} differs from the shipped file", path.display()));
        return Err(error.help("nothing was written; `--force` overwrites it").into());
    }
    for (path, text) in &files {
        let parent = path.parent().unwrap_or(directory);
        fs::create_dir_all(parent)
            .map_err(|error| Diagnostic::error(format!("cannot create {}: {error}", parent.display())))?;
        file_output::write_text(path, text)?;
    }
    Ok(files.len())
}

/// Faults in rules or MIR. It displays as the reports that the program prints, each with its place.
#[derive(Clone)]
pub struct Error(Vec<Diagnostic>);

impl Error {
    /// Each error, with any warnings that were found beside them.
    pub fn into_diagnostics(self) -> Vec<Diagnostic> {
        self.0
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|diagnostic| diagnostic.fmt(formatter))
    }
}

/// The same as `Display`, since this is what `unwrap` and a failed `main` show.
impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl std::error::Error for Error {}
