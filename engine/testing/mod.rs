//! Testing rules: `example` blocks, `.mir` cases with RUN lines, and the `rules` blocks of Markdown pages.
//!
//! Everything runs within this process. [`run_tests`] is `rewrite test`; a [`Runner`] runs single files.

mod case;
mod checks;
mod example;
mod filecheck;
mod markdown;
mod runner;
mod script;
mod update;

use std::path::{Path, PathBuf};

use rayon::prelude::*;

pub use self::case::{CommandParser, Invocation};
pub use self::runner::{Runner, TestResult, UnfiredRule};
use crate::diagnostic::Diagnostic;
use crate::dsl::{files_under, is_rule_file};
use crate::{Error, LoadError, RuleOptions};

/// As in lit, a directory of this name holds what tests read, and no tests.
const INPUTS_DIRECTORY: &str = "Inputs";
const NO_TESTS_HELP: &str = "add an `example` to a rule, or name .mir files with RUN lines";

/// The result of [`run_tests`].
#[derive(Debug)]
#[non_exhaustive]
pub struct TestReport {
    /// One for each test.
    pub results: Vec<TestResult>,
    /// The rules under test that fired in no test.
    pub unfired_rules: Vec<UnfiredRule>,
    /// The warnings found in loading the rules.
    pub warnings: Vec<Diagnostic>,
}

impl TestReport {
    /// Rewrites the failed expectations that can be updated, and counts those tests as passed. Returns the
    /// files that changed.
    pub fn update_expectations(&mut self) -> Result<Vec<String>, Error> {
        Ok(update::apply_updates(&mut self.results)?)
    }
}

/// Runs the examples of `rules`, and the tests in the files and directories `paths`. Finding no test is an error.
pub fn run_tests(
    paths: &[PathBuf],
    mut rules: RuleOptions,
    parse_command: CommandParser,
) -> Result<TestReport, LoadError> {
    let (rule_files, test_files) = find_test_files(paths, rules.paths.is_empty()).map_err(Error::from)?;
    rules.paths.extend(rule_files);
    let mut runner = Runner::new(rules, parse_command)?;
    runner.tests_shipped_rules &= test_files.is_empty();
    let mut results = runner.run_examples(|_| true);
    results.par_extend(test_files.par_iter().flat_map_iter(|file| runner.run_file(file)));
    if results.is_empty() {
        return Err(Error::from(Diagnostic::error("there are no tests").help(NO_TESTS_HELP)).into());
    }
    let warnings = runner.rules.get_load_warnings().to_vec();
    Ok(TestReport { unfired_rules: runner.find_unfired_rules(&results), results, warnings })
}

/// The rule files and the other test files under `paths`. Directories give rule files only with `includes_rules`.
fn find_test_files(
    paths: &[PathBuf],
    includes_rules: bool,
) -> Result<(Vec<PathBuf>, Vec<PathBuf>), Diagnostic> {
    let extensions = if includes_rules { &["mir", "md", "rules"][..] } else { &["mir", "md"] };
    let mut files = Vec::new();
    for path in paths {
        let is_test = |file: &Path| {
            file.extension()
                .is_some_and(|extension| extensions.iter().any(|known| extension.eq_ignore_ascii_case(known)))
                && !file.strip_prefix(path).unwrap_or(file).iter().any(|part| part == INPUTS_DIRECTORY)
        };
        let tests = files_under(path, is_test)?;
        if tests.is_empty() && (includes_rules || files_under(path, is_rule_file)?.is_empty()) {
            return Err(
                Diagnostic::error(format!("there are no tests in {}", path.display())).help(NO_TESTS_HELP)
            );
        }
        files.extend(tests);
    }
    Ok(files.into_iter().partition(|file| is_rule_file(file)))
}
