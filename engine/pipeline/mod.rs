//! Passes and their order.

mod committer;
mod cycle_guard;
mod driver;
mod pressure_walk;
mod statistics;
mod traversal;

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::diagnostic::{Diagnostic, Source};
use crate::dsl::{Pass, RuleSet, Strategy};
use crate::matcher::{CompiledRules, RewriteSink, Settings};
use crate::mir::{Form, Function, InstrId};
use crate::saturate::{ClassSummary, Saturation};
use crate::target::Property;
use crate::transform::{self, Editor};
use driver::RewriteDriver;
pub use statistics::{RewriteStatistics, Trace};

/// The pass that only reads and prints, as in llc.
const NO_PASS: &str = "none";

/// What a run did to one function.
#[derive(Debug, Default)]
pub struct Report {
    /// Counts, traces and near misses.
    pub statistics: RewriteStatistics,
    /// What the user should know, though the result is right.
    pub warnings: Vec<Diagnostic>,
    /// The e-classes of the saturating passes, when the run is traced.
    pub classes: Vec<ClassSummary>,
    /// The time of each pass that ran, by its index in the rules.
    pub times: Vec<(usize, Duration)>,
}

/// Rules with a choice of passes. One pipeline serves any number of functions, on any threads.
pub struct Pipeline {
    compiled: Arc<CompiledRules>,
    max_vgprs: Option<u32>,
    /// The passes asked for; without any, each function gets the default ones for its form.
    passes: Option<Vec<usize>>,
    /// What each run records, and when it stops.
    pub settings: Settings,
}

/// Which passes and rules run.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// The passes, in order; if empty, the default pipelines.
    pub passes: Vec<String>,
    /// If not empty, only these rules, groups and passes fire.
    pub only: Vec<String>,
    /// These rules, groups and passes don't fire.
    pub disabled: Vec<String>,
    /// These fire in spite of `only` and `disabled`.
    pub enabled: Vec<String>,
    /// The VGPR budget, in place of the one that LLVM derives.
    pub max_vgprs: Option<u32>,
}

impl Pipeline {
    /// Resolves the names in `selection`.
    pub fn new(rules: RuleSet, selection: &Selection) -> Result<Self, Diagnostic> {
        let passes = find_passes(&rules, &selection.passes)?;
        let members = |names: &[String]| {
            names.iter().map(|name| find_rules(&rules, name)).collect::<Result<Vec<_>, _>>()
        };
        let (only, mut disabled) =
            (members(&selection.only)?.concat(), members(&selection.disabled)?.concat());
        if !selection.only.is_empty() {
            disabled.extend(
                (0..rules.rules.len() as u32).map(crate::dsl::RuleId).filter(|rule| !only.contains(rule)),
            );
        }
        let enabled = members(&selection.enabled)?.concat();
        disabled.retain(|rule| !enabled.contains(rule));
        let compiled = Arc::new(CompiledRules::new(rules, disabled));
        Ok(Self { compiled, max_vgprs: selection.max_vgprs, passes, settings: Settings::default() })
    }

    /// The same rules with other passes, named as in [`Selection::passes`]. The rules are shared, not copied.
    pub fn with_passes(&self, names: &[String]) -> Result<Self, Diagnostic> {
        let passes = find_passes(self.rules(), names)?;
        Ok(Self {
            compiled: Arc::clone(&self.compiled),
            max_vgprs: self.max_vgprs,
            passes,
            settings: self.settings.clone(),
        })
    }

    /// Whether the selection lets a rule fire.
    pub fn is_enabled(&self, rule: crate::dsl::RuleId) -> bool {
        self.compiled.is_enabled(rule)
    }

    /// The rules.
    pub fn rules(&self) -> &RuleSet {
        self.compiled.get_rules()
    }

    /// Whether any rule would run on a function of that form.
    pub fn has_rules_for(&self, form: Form) -> bool {
        let passes = self.passes.as_deref().unwrap_or(self.rules().pipeline(form));
        passes.iter().any(|&pass| !self.compiled.is_idle(self.rules().passes[pass].group))
    }

    /// The VGPR budget that stands in for LLVM's.
    pub fn max_vgprs(&self) -> Option<u32> {
        self.max_vgprs
    }

    /// The register budget that the rules see in a function.
    pub fn limits(&self, function: &Function) -> crate::analysis::Limits {
        crate::analysis::Limits::new(function, self.max_vgprs)
    }

    /// Rewrites a function that was read from `input`.
    pub fn run(&self, input: &Arc<Source>, function: &mut Function) -> Result<Report, Diagnostic> {
        self.run_with(&self.settings, input, function)
    }

    /// Applies only the repairs that end every run on allocated code, for rewrites of an earlier stage.
    pub fn repair(&self, function: &mut Function) {
        transform::shield_branch_masks(&mut Editor::new(function, self.max_vgprs));
    }

    /// What one rule alone makes of a function as it stands: its rewrites, and its misses at every instruction.
    pub fn survey(
        &self,
        rule: crate::dsl::RuleId,
        input: &Arc<Source>,
        function: &Function,
    ) -> RewriteStatistics {
        let settings = Settings { trace: true, why_not: Some(rule), ..Settings::default() };
        let mut copy = function.clone();
        let mut driver =
            RewriteDriver::new(&self.compiled, &settings, input, Editor::new(&mut copy, self.max_vgprs));
        // An error is for the real run to report.
        _ = driver.survey(rule);
        driver.into_statistics()
    }

    /// Like [`Self::run`], with other settings.
    pub fn run_with(
        &self,
        settings: &Settings,
        input: &Arc<Source>,
        function: &mut Function,
    ) -> Result<Report, Diagnostic> {
        let (rules, mut report) = (self.rules(), Report::default());
        let passes = self.passes.as_deref().unwrap_or(rules.pipeline(function.form()));
        let is_optnone = function.attribute("optnone").is_some();
        let is_skipped = |pass: &Pass| self.compiled.is_idle(pass.group) || (pass.skip_optnone && is_optnone);
        let mut passes = passes.iter().filter(|&&pass| !is_skipped(&rules.passes[pass])).peekable();
        if passes.peek().is_none() {
            return Ok(report);
        }
        if let Some(warning) = self.passes.is_none().then(|| warn_if_scheduled(input, function)).flatten() {
            report.warnings.push(warning);
            return Ok(report);
        }
        let mut driver =
            RewriteDriver::new(&self.compiled, settings, input, Editor::new(function, self.max_vgprs));
        for &index in passes {
            let started = Instant::now();
            driver.begin_pass(index);
            run_pass(&mut driver, &rules.passes[index], input, &mut report)?;
            report.times.push((index, started.elapsed()));
        }
        // Rewrites of an earlier stage may have made the shape too.
        if driver.get_function().form() == Form::Allocated && !driver.committer.is_at_limit() {
            transform::shield_branch_masks(&mut driver.committer.editor);
        }
        Ok(Report { statistics: driver.into_statistics(), ..report })
    }
}

fn run_pass(
    driver: &mut RewriteDriver,
    pass: &Pass,
    input: &Arc<Source>,
    report: &mut Report,
) -> Result<(), Diagnostic> {
    for round in 1.. {
        let commit_count = driver.committer.get_commit_count();
        driver.begin_round(round);
        if pass.prune_live_ins {
            transform::prune_live_ins(&mut driver.committer.editor);
        }
        if pass.strategy == Strategy::Saturate && driver.get_function().form() == Form::Ssa {
            let Saturation { first_truncated, classes, .. } = driver.saturate()?;
            report
                .warnings
                .extend(first_truncated.map(|id| warn_out_of_budget(input, driver.get_function(), id)));
            report.classes.extend(classes);
        }
        traversal::traverse(driver, pass.strategy)?;
        if !pass.repeat || driver.committer.get_commit_count() == commit_count {
            break;
        }
    }
    if pass.strategy == Strategy::ByPressure {
        report.warnings.extend(pressure_walk::explain_incomplete_pass(driver.get_function(), &pass.name));
    }
    transform::finish_pass(&mut driver.committer.editor);
    Ok(())
}

fn find_passes(rules: &RuleSet, names: &[String]) -> Result<Option<Vec<usize>>, Diagnostic> {
    let named = names.iter().filter(|name| *name != NO_PASS).map(|name| find_pass(rules, name));
    (!names.is_empty()).then(|| named.collect()).transpose()
}

fn find_pass(rules: &RuleSet, name: &str) -> Result<usize, Diagnostic> {
    let names = || rules.passes.iter().map(|pass| pass.name.as_str());
    rules.find_pass(name).ok_or_else(|| match name {
        "greedy" => Diagnostic::error("`greedy` assigns physical registers, which stays with LLVM")
            .help("`split-live-ranges` splits and spills before it; run that, then `llc -run-pass=greedy`"),
        _ => Diagnostic::error(format!("the rules define no pass `{name}`"))
            .help(format!("they define {}", names().collect::<Vec<_>>().join(", ")))
            .suggest(name, names()),
    })
}

/// The rule with that name, or the rules of the group or pass.
fn find_rules(rules: &RuleSet, name: &str) -> Result<Vec<crate::dsl::RuleId>, Diagnostic> {
    let group = || rules.groups.iter().find(|group| group.name == name).map(|group| group.rules.clone());
    rules.find_rule(name).map(|rule| vec![rule]).or_else(group).ok_or_else(|| {
        let names =
            rules.rules.iter().map(|rule| &rule.name).chain(rules.groups.iter().map(|group| &group.name));
        Diagnostic::error(format!("no rule, group or pass is named `{name}`")).suggest(name, names)
    })
}

fn warn_out_of_budget(input: &Arc<Source>, function: &Function, id: InstrId) -> Diagnostic {
    let warning = Diagnostic::warning(format!("saturation of `{}` ran out of budget", function.name()));
    let label = "not all forms of this were tried; the code is right, but may not be the cheapest";
    warning.label(input, input.rest_of_line(function[id].origin as usize), label)
}

/// Wait counts and hazard padding count instructions, so any rewrite could make them wrong.
fn warn_if_scheduled(input: &Arc<Source>, function: &Function) -> Option<Diagnostic> {
    if function.form() != Form::Allocated {
        return None;
    }
    let wait = function
        .all_instrs()
        .map(|id| &function[id])
        .find(|instr| instr.opcode.has(Property::WaitOrPadding))?;
    let warning = Diagnostic::warning(format!(
        "`{}` is left as it is: it has its wait counts or hazard padding",
        function.name()
    ));
    let warning = warning.label(
        input,
        input.rest_of_line(wait.origin as usize),
        "this depends on the distance between instructions",
    );
    Some(
        warning
            .help("stop llc earlier, as with `-stop-after=postrapseudos`, or name passes with `--run-pass`"),
    )
}
