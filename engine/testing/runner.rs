//! Tests of every kind against one set of rules.

use std::path::Path;

use rustc_hash::FxHashSet;

use super::update::Edit;
use super::{CommandParser, case, example, markdown};
use crate::diagnostic::{Diagnostic, Source};
use crate::dsl::{Rule, RuleId};
use crate::{LoadError, RuleOptions, Rules};

/// The result of one test.
#[derive(Debug, Default)]
pub struct TestResult {
    /// The file, or the rule and the location of its example.
    pub name: String,
    pub(super) failures: Vec<Diagnostic>,
    /// What came out, or how it differs, with colour codes.
    pub(super) detail: String,
    /// The names of the rules that fired.
    pub(super) fired_rules: Vec<String>,
    /// The change to the test that would make it pass.
    pub(super) update: Option<Edit>,
}

impl TestResult {
    pub(super) fn failed(name: impl Into<String>, failures: Vec<Diagnostic>) -> Self {
        Self { name: name.into(), failures, ..Self::default() }
    }

    /// Whether the test passed.
    pub fn passed(&self) -> bool {
        self.failures.is_empty()
    }

    /// Why it failed; empty if it passed.
    pub fn format_failures(&self, colour: bool) -> String {
        let mut text: String = self.failures.iter().map(|failure| failure.render(colour)).collect();
        if !self.passed() {
            text += &if colour {
                self.detail.clone()
            } else {
                anstream::adapter::strip_str(&self.detail).to_string()
            };
        }
        text
    }
}

/// A rule that fired in no test.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct UnfiredRule {
    /// Its name.
    pub name: String,
    /// `file:line`.
    pub location: String,
}

/// Runs tests against one set of rules.
pub struct Runner {
    pub(super) options: RuleOptions,
    pub(super) rules: Rules,
    pub(super) parse_command: CommandParser,
    /// Whether the shipped rules are under test, and not only imported by those that are.
    pub(super) tests_shipped_rules: bool,
}

impl Runner {
    /// Loads the rules under test. `parse_command` is usually [`crate::cli::parse_test_command`].
    pub fn new(options: RuleOptions, parse_command: CommandParser) -> Result<Self, LoadError> {
        let rules = options.load(&[])?;
        Ok(Self { tests_shipped_rules: !options.names_rules(), options, rules, parse_command })
    }

    fn is_under_test(&self, id: RuleId, rule: &Rule) -> bool {
        self.rules.0.is_enabled(id) && (self.tests_shipped_rules || !rule.place.is_shipped())
    }

    /// Runs the examples of the rules under test, in the files for which `includes_file` is true.
    pub fn run_examples(&self, includes_file: impl Fn(&Path) -> bool) -> Vec<TestResult> {
        // Examples add passes of their own, so they get their own copy of the rules.
        match self.options.create_loader().load() {
            Ok(rules) => example::run_examples(rules, |id, rule| {
                self.is_under_test(id, rule) && includes_file(Path::new(&rule.place.source.name))
            }),
            Err(errors) => vec![TestResult::failed("rules", errors)],
        }
    }

    /// Runs a Markdown page's `rules` blocks, or else a `.mir` file's RUN lines.
    pub fn run_file(&self, path: &Path) -> Vec<TestResult> {
        match Source::read(path) {
            Ok(page) if path.extension().is_some_and(|extension| extension == "md") => {
                markdown::run_page(&page)
            }
            Ok(source) => vec![case::run_case(&source, self)],
            Err(error) => vec![TestResult::failed(path.display().to_string(), vec![error])],
        }
    }

    /// The rules under test that fired in none of `results`.
    pub fn find_unfired_rules(&self, results: &[TestResult]) -> Vec<UnfiredRule> {
        let fired: FxHashSet<_> = results.iter().flat_map(|result| &result.fired_rules).collect();
        let rules = self.rules.0.rules().iter();
        let unfired = rules.filter(|&(id, rule)| self.is_under_test(id, rule) && !fired.contains(&rule.name));
        unfired
            .map(|(_, rule)| UnfiredRule { name: rule.name.clone(), location: rule.place.to_string() })
            .collect()
    }
}
