//! A `.mir` file with RUN lines.

use std::path::PathBuf;
use std::sync::Arc;

use super::script::{self, Command, RunLine};
use super::update::{self, Observed};
use super::{Runner, TestResult, filecheck};
use crate::diagnostic::{Diagnostic, Label, Source};
use crate::dsl::Rule;
use crate::mir::{Module, TargetOptions};
use crate::{Error, ProcessOptions, RuleOptions, Rules};

/// Parses the words of an `llc` or `rewrite` command in a RUN line.
pub type CommandParser = fn(&[String]) -> Result<Invocation, Diagnostic>;

/// What an `llc` or `rewrite` command in a RUN line asks for.
pub struct Invocation {
    /// The MIR file; `None` for standard input.
    pub input: Option<PathBuf>,
    /// Whether the output goes to `/dev/null`.
    pub discards_output: bool,
    /// The rule flags. If they name no rules, they apply to the rules under test.
    pub rules: RuleOptions,
    /// `--run-pass`.
    pub passes: Vec<String>,
    /// The target flags.
    pub target: TargetOptions,
    /// `--simplify-mir`.
    pub simplify_mir: bool,
    /// The other flags.
    pub options: ProcessOptions,
}

/// Runs the RUN lines of a file.
pub fn run_case(source: &Arc<Source>, runner: &Runner) -> TestResult {
    let lines = match script::parse_run_lines(source) {
        Ok(lines) => lines,
        Err(error) => return TestResult::failed(&source.name, vec![error]),
    };
    let test_result = TestResult { name: source.name.clone(), ..TestResult::default() };
    let mut case = Case { source, runner, test_result, observed: Vec::new(), can_update: true };
    for line in &lines {
        if let Err(error) = case.run_line(line) {
            case.can_update = false;
            let label = || error.clone().label(source, line.range.clone(), "in this RUN line");
            case.test_result.failures.push(if error.labels.is_empty() { label() } else { error });
        }
    }
    if case.can_update && !case.test_result.passed() {
        case.test_result.update = update::generate_checks(source, &case.observed);
    }
    case.test_result
}

fn is_in_rule(label: &Label, rule: &Rule) -> bool {
    let end = rule.cases.last().map_or(rule.place.span, |case| case.span).end;
    Arc::ptr_eq(&label.source, &rule.place.source)
        && (rule.place.span.start..end).contains(&(label.range.start as u32))
}

struct Case<'a> {
    source: &'a Arc<Source>,
    runner: &'a Runner,
    test_result: TestResult,
    /// What each FileCheck was given.
    observed: Vec<Observed>,
    /// Whether nothing but CHECK lines failed.
    can_update: bool,
}

impl Case<'_> {
    fn run_line(&mut self, line: &RunLine) -> Result<(), Diagnostic> {
        let mut piped = String::new();
        for command in &line.commands {
            if let Some(file) = &command.input {
                piped = Source::read(file)?.text.clone();
            }
            piped = match command.words[0].as_str() {
                "llc" | "rewrite" => self.run_rewrite(command, piped)?,
                "FileCheck" => self.run_filecheck(line, command, piped).map(|()| String::new())?,
                other => {
                    let error = Diagnostic::error(format!("`{other}` cannot run in a test"));
                    return Err(error.help("a RUN line may use `llc`, `rewrite`, `not` and `FileCheck`"));
                }
            };
        }
        Ok(())
    }

    fn run_rewrite(&mut self, command: &Command, piped: String) -> Result<String, Diagnostic> {
        let invocation = (self.runner.parse_command)(&command.words)?;
        let mut messages = Vec::new();
        let output = match (self.invoke(&invocation, piped, &mut messages), command.negated) {
            (Ok(output), false) => output,
            (Ok(_), true) => {
                return Err(Diagnostic::error("the command succeeded, and `not` says that it must fail"));
            }
            (Err(failure), false) => return Err(failure.into_diagnostics().swap_remove(0)),
            (Err(failure), true) => {
                messages.extend(failure.into_diagnostics());
                String::new()
            }
        };
        let shown = messages.iter().filter(|_| command.merges_messages).map(ToString::to_string);
        Ok(shown.chain((!invocation.discards_output).then_some(output)).collect())
    }

    fn invoke(
        &mut self,
        invocation: &Invocation,
        piped: String,
        messages: &mut Vec<Diagnostic>,
    ) -> Result<String, Error> {
        let rules = self.load_rules(invocation, messages)?;
        let input = match &invocation.input {
            Some(path) => Source::read(path)?,
            None => Source::new("<stdin>", piped),
        };
        let target =
            invocation.target.clone().normalize().map_err(|error| Diagnostic::error(error.to_string()))?;
        let module = Module::split(&input, &target)?.simplified(invocation.simplify_mir);
        let output = match rules.process(&module, &invocation.options) {
            Ok(output) => output,
            Err(error) => {
                // A rule whose action is `error` has fired when the failure points into it.
                let labels = Vec::from_iter(
                    error.clone().into_diagnostics().into_iter().flat_map(|error| error.labels),
                );
                self.record_fired_rules(&rules, |rule| labels.iter().any(|label| is_in_rule(label, rule)));
                return Err(error);
            }
        };
        let fired_names = output.list_fired_rules(&rules);
        self.record_fired_rules(&rules, |rule| fired_names.contains(rule.name.as_str()));
        messages.extend(output.warnings);
        Ok(anstream::adapter::strip_str(&output.text.to_string()).to_string())
    }

    fn load_rules(&self, invocation: &Invocation, messages: &mut Vec<Diagnostic>) -> Result<Rules, Error> {
        let mut options = invocation.rules.clone();
        if options == (RuleOptions { use_cache: options.use_cache, ..RuleOptions::default() }) {
            return Ok(Rules(self.runner.rules.0.with_passes(&invocation.passes)?));
        }
        if !options.names_rules() {
            options.paths.clone_from(&self.runner.options.paths);
            options.inline_rules.clone_from(&self.runner.options.inline_rules);
        }
        let rules = options.load(&invocation.passes)?;
        messages.extend_from_slice(rules.get_load_warnings());
        Ok(rules)
    }

    /// Records those of `rules` that fired and are under test: they have a namesake there, in a file with the same text.
    fn record_fired_rules(&mut self, rules: &Rules, has_fired: impl Fn(&Rule) -> bool) {
        let tested = self.runner.rules.0.rules();
        let is_under_test = |rule: &Rule| {
            tested
                .find_rule(&rule.name)
                .is_some_and(|id| tested.rule(id).place.source.text == rule.place.source.text)
        };
        let fired = rules.0.rules().rules.iter().filter(|rule| has_fired(rule) && is_under_test(rule));
        self.test_result.fired_rules.extend(fired.map(|rule| rule.name.clone()));
    }

    fn run_filecheck(&mut self, line: &RunLine, command: &Command, piped: String) -> Result<(), Diagnostic> {
        let options = filecheck::Options::parse(&command.words)?;
        let is_own = options.file == self.source.name;
        let checks = if is_own { self.source.clone() } else { Source::read(&options.file)? };
        let output = Source::new("<output>", piped);
        match (filecheck::check(&checks, &output, &options), command.negated) {
            (Ok(()), true) => {
                return Err(Diagnostic::error("the checks hold, and `not` says that they must fail"));
            }
            (Err(error), false) => self.test_result.failures.push(error.label(
                self.source,
                line.range.clone(),
                "in this RUN line",
            )),
            _ => {}
        }
        self.can_update &= is_own && !command.negated;
        self.observed.push(Observed { prefixes: options.prefixes(), output });
        Ok(())
    }
}
