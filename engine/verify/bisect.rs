//! Validating a run of a pipeline, and finding the rewrite at fault by bisection.

use std::borrow::Cow;
use std::sync::Arc;

use super::prove::Mentions;
use super::validate::{Pair, replay};
use super::{Difference, Reach, Semantics, Validation, ValidationOptions, validate};
use crate::diagnostic::{Diagnostic, Source};
use crate::matcher::Settings;
use crate::mir::Function;
use crate::pipeline::Trace;
use crate::pipeline::{Pipeline, Report};

const UNSTEERED_TRIALS: usize = 50;
const THOROUGH_TRIALS: usize = 300;

/// Runs `pipeline` on `function` and validates the result. A difference is an error that names the rule.
pub fn run_validated(
    pipeline: &Pipeline,
    settings: &Settings,
    semantics: &Semantics,
    options: ValidationOptions,
    input: &Arc<Source>,
    function: &mut Function,
) -> Result<(Report, Reach), Diagnostic> {
    let original = function.clone();
    let report = pipeline.run_with(settings, input, function)?;
    let run_up_to = |limit: usize, trace: bool| {
        let mut function = original.clone();
        let settings = Settings { limit: Some(limit), trace, ..settings.clone() };
        pipeline.run_with(&settings, input, &mut function).map(|report| (function, report))
    };
    let (mut base, mut good, mut reach) = (Cow::Borrowed(&original), 0, Reach::default());
    loop {
        let validation = validate(&base, function, semantics, options);
        let Some(mut difference) = validation.difference else {
            reach += validation.reach;
            return Ok((report, reach));
        };
        let (start, mut bad, mut checked) = (good, report.statistics.rewrite_count, Reach::default());
        let mut is_confirmed = false;
        // A difference that few trials show can be missed on the way, and so be pinned on a later rewrite.
        for options in
            [options, ValidationOptions { trials: options.trials.max(Some(THOROUGH_TRIALS)), ..options }]
        {
            (good, checked) = (start, Reach::default());
            while good + 1 < bad {
                let middle = good.midpoint(bad);
                match validate(&base, &run_up_to(middle, false)?.0, semantics, options) {
                    Validation { difference: Some(earlier), .. } => (bad, difference) = (middle, earlier),
                    Validation { reach, .. } => (good, checked) = (middle, reach),
                }
            }
            let (before, after) = (run_up_to(good, false)?.0, run_up_to(bad, false)?.0);
            is_confirmed = validate(&before, &after, semantics, options).difference.is_some();
            if is_confirmed {
                break;
            }
        }
        let (after, traced) = run_up_to(bad, true)?;
        let trace = traced.statistics.traces.last();
        // Steering breaks what an analysis knows of masks and flags, so such a rewrite is tested without it.
        let rules = pipeline.rules();
        let rests_on_facts = trace.is_some_and(|trace| {
            let mentions = Mentions::of(rules, rules.rule(trace.rule));
            mentions.reads_constants || mentions.reads_facts
        });
        // So is one that shows no difference on its own: over several rewrites, conditions can be paired wrongly.
        if difference.steered && (rests_on_facts || !is_confirmed) && good < bad {
            let before = run_up_to(good, false)?.0;
            let pair = Pair::new(&before, &after, semantics);
            match replay(&pair, &[], UNSTEERED_TRIALS) {
                Some(real) => difference = real,
                None => {
                    reach += checked;
                    reach.changed += pair.changes.count();
                    (base, good) = (Cow::Owned(after), bad);
                    continue;
                }
            }
        }
        return Err(report_difference(pipeline, input, original.name(), bad, trace, &difference));
    }
}

fn report_difference(
    pipeline: &Pipeline,
    input: &Arc<Source>,
    function: &str,
    number: usize,
    trace: Option<&Trace>,
    difference: &Difference,
) -> Diagnostic {
    let Some(trace) = trace else {
        return Diagnostic::error(format!("the run changes what `{function}` does: {difference}"));
    };
    let rules = pipeline.rules();
    let rule = rules.rule(trace.rule);
    let mut message = match difference.missing_semantics {
        Some(opcode) => format!(
            "cannot validate `{}` on `{function}`, because {} has no exact semantics: {difference}",
            rule.name,
            opcode.name()
        ),
        None => format!("the rule `{}` changes what `{function}` does: {difference}", rule.name),
    };
    for (sign, lines) in [('-', &trace.before), ('+', &trace.after)] {
        message.extend(lines.iter().map(|line| format!("\n  {sign} {line}")));
    }
    let mut error = Diagnostic::error(message)
        .label(input, input.rest_of_line(trace.origin as usize), format!("rewrite {number} was here"))
        .label(&rule.place.source, rule.place.span.range(), "by this rule");
    for earlier in trace.derivation.iter().filter(|&&id| id != trace.rule).map(|&id| rules.rule(id)) {
        error = error.label(
            &earlier.place.source,
            earlier.place.span.range(),
            "or by this one, which led up to it",
        );
    }
    if difference.missing_semantics.is_some() {
        return error.help("define the opcode in a file, and name that with `--semantics`");
    }
    error.help(format!("`--max-rewrites {}` stops just before it", number - 1))
}
