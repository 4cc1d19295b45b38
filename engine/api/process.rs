//! The main job on one file: rewrite it, diff it or search it.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Mutex;

use super::profile::{Profile, Stage};
use super::{Error, Rules, Validator, search};
use crate::diagnostic::Diagnostic;
use crate::diff;
use crate::matcher::Settings;
use crate::mir::{Function, InstrId, Module, Output};
use crate::pipeline::Report;

/// A file of many similar functions would otherwise repeat one warning for each.
const MAX_WARNINGS: usize = 10;

/// What [`Rules::process`] produces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OutputFormat {
    /// The rewritten MIR or, if the rules only search, their matches.
    #[default]
    Mir,
    /// A unified diff of each function or, if the rules only search, their matches.
    Diff,
    /// Each match as a line of JSON. The rules must only search.
    JsonMatches,
}

/// How [`Rules::process`] runs.
pub struct ProcessOptions {
    /// What to produce.
    pub format: OutputFormat,
    /// The most rewrites in each function.
    pub max_rewrites: Option<usize>,
    /// Whether a search runs every pass on every function, whatever the selected passes or pipelines.
    pub search_all_passes: bool,
    /// Whether the time of each rule is measured for [`Profile::format_report`].
    pub time_rules: bool,
    /// Validates each function.
    pub validator: Validator,
    /// Collects the time of each stage.
    pub profile: Profile,
}

/// The result of [`Rules::process`].
pub struct ProcessOutput<'m> {
    /// What to write.
    pub text: OutputText<'m>,
    /// What the user should know, though the result is right.
    pub warnings: Vec<Diagnostic>,
    /// One for each function.
    pub(super) reports: Vec<Report>,
}

/// The text of a [`ProcessOutput`].
pub enum OutputText<'m> {
    /// Rewritten MIR.
    Mir(Output<'m>),
    /// Diffs or matches, with ANSI colour codes.
    Styled(String),
}

impl Rules {
    /// Whether some rules are enabled, and none of them has a replacement.
    pub fn only_searches(&self) -> bool {
        let mut enabled = self.0.rules().iter().filter(|(id, _)| self.0.is_enabled(*id)).peekable();
        enabled.peek().is_some() && enabled.all(|(_, rule)| rule.cases.is_empty())
    }

    /// Does the program's main job on `module`, and writes nothing.
    ///
    /// Each function is read, rewritten, printed and dropped in turn, so this needs less memory than [`Self::run`].
    pub fn process<'m>(
        &self,
        module: &'m Module,
        options: &ProcessOptions,
    ) -> Result<ProcessOutput<'m>, Error> {
        let settings =
            Settings { limit: options.max_rewrites, time: options.time_rules, ..Settings::default() };
        let (opaque_counter, profile) = (OpaqueInstrCounter::default(), &options.profile);
        let rewrite_function = |function: &mut Function| {
            opaque_counter.count_in(function);
            options.validator.run(&self.0, &settings, module.source(), function)
        };
        let (text, reports) = match options.format {
            _ if self.only_searches() => {
                let as_json = options.format == OutputFormat::JsonMatches;
                let (text, reports) =
                    search::list_matches(&self.0, module, options.search_all_passes, as_json)?;
                (OutputText::Styled(text), reports)
            }
            OutputFormat::JsonMatches => {
                let error = Diagnostic::error("`--json` lists the matches of rules without `=>`");
                return Err(error.help("`rewrite explain --json` lists rewrites").into());
            }
            OutputFormat::Diff => {
                let diffs = module.map(|_, mut function| {
                    let before = diff::format_body(&function);
                    let report = rewrite_function(&mut function)?;
                    Ok((
                        diff::format_unified(function.name(), &before, &diff::format_body(&function)),
                        report,
                    ))
                })?;
                let (diffs, reports): (Vec<_>, _) = diffs.into_iter().unzip();
                (OutputText::Styled(diffs.concat()), reports)
            }
            OutputFormat::Mir => {
                let printed = module.each(|index| {
                    let mut function = profile.measure(Stage::Reading, || module.function(index))?;
                    let report = rewrite_function(&mut function)?;
                    Ok((profile.measure(Stage::Printing, || module.print(&function)), report))
                })?;
                let (printed, reports): (Vec<_>, _) = printed.into_iter().unzip();
                (OutputText::Mir(module.assemble(printed)), reports)
            }
        };
        let mut warnings = Vec::from_iter(opaque_counter.to_warning(module));
        warnings.extend(reports.iter().flat_map(|report| &report.warnings).take(MAX_WARNINGS).cloned());
        warnings.extend(search::warn_of_unlisted_matches(&self.0, module, &reports));
        Ok(ProcessOutput { text, warnings, reports })
    }
}

impl ProcessOutput<'_> {
    /// The names of those of `rules` that fired or, if they only search, matched.
    pub fn list_fired_rules<'r>(&self, rules: &'r Rules) -> BTreeSet<&'r str> {
        let ids = self.reports.iter().flat_map(|report| report.statistics.counts.keys());
        ids.map(|&id| rules.0.rules().rule(id).name.as_str()).collect()
    }
}

impl fmt::Display for OutputText<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mir(mir) => mir.fmt(formatter),
            Self::Styled(text) => text.fmt(formatter),
        }
    }
}

/// The instructions that the target description doesn't know: where the first is, and how many there are.
#[derive(Default)]
struct OpaqueInstrCounter(Mutex<Option<(usize, usize)>>);

impl OpaqueInstrCounter {
    fn count_in(&self, function: &Function) {
        for instr in (0..function.instr_capacity())
            .map(|index| &function[InstrId::from_index(index)])
            .filter(|instr| instr.opaque.is_some())
        {
            let mut state = self.0.lock().expect("no thread panics with the lock");
            let (first, count) = state.unwrap_or((usize::MAX, 0));
            *state = Some((first.min(instr.origin as usize), count + 1));
        }
    }

    /// Without this, a misspelt opcode or a missing operand would silently keep rules from matching.
    fn to_warning(&self, module: &Module) -> Option<Diagnostic> {
        let (first, count) = (*self.0.lock().expect("no thread panics with the lock"))?;
        let (subject, label) = match count {
            1 => ("an instruction is left as it is".to_owned(), "this"),
            _ => (format!("{count} instructions are left as they are"), "the first"),
        };
        let warning = Diagnostic::warning(format!("{subject}: LLVM 22 has no such opcode or operand list"))
            .label(module.source(), module.source().rest_of_line(first), label)
            .help("`rewrite target OPCODE` shows the operands that an opcode takes");
        Some(warning)
    }
}
