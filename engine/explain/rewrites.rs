//! The rewrites of a run, in order, with the choices that saturation made.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use rustc_hash::FxHashMap;
use serde_json::json;

use super::{Explanation, FunctionRun};
use crate::diagnostic::format_count;
use crate::diff::LOCATION_STYLE;
use crate::pipeline::{Report, Trace};
use crate::saturate::{CandidateSummary, ClassSummary};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const RED: Style = AnsiColor::Red.on_default();
const GREEN: Style = AnsiColor::Green.on_default();
/// The maximum number of rejected candidates listed for one e-class; `--json` and `--dot` have them all.
const MAX_REJECTED_CANDIDATES: usize = 4;

/// The selected rewrites, each with its 1-based number in the function.
fn select_rewrites<'r>(
    explanation: &Explanation,
    report: &'r Report,
) -> impl Iterator<Item = (usize, &'r Trace)> {
    (1..).zip(&report.statistics.traces).filter(|(_, trace)| explanation.is_selected(trace.origin))
}

/// The selected e-classes that have more than one candidate.
fn select_choices<'r>(
    explanation: &Explanation,
    report: &'r Report,
) -> impl Iterator<Item = &'r ClassSummary> {
    report.classes.iter().filter(|class| class.candidates.len() > 1 && explanation.is_selected(class.origin))
}

pub fn format_text(explanation: &Explanation) -> String {
    let (mut text, file, rules) = (String::new(), &explanation.module.source().name, explanation.rules);
    let mut rule_locations = FxHashMap::default();
    for FunctionRun { name: function, report, .. } in explanation.runs {
        _ = writeln!(
            text,
            "{BOLD}{function}{BOLD:#}: {}",
            format_count(report.statistics.rewrite_count, "rewrite")
        );
        for (number, trace) in select_rewrites(explanation, report) {
            let (rule, pass) = (rules.rule(trace.rule), &rules.passes[trace.pass].name);
            let (location, line) = (
                rule_locations.entry(trace.rule).or_insert_with(|| rule.place.to_string()),
                explanation.get_line_number(trace.origin),
            );
            _ = writeln!(
                text,
                "{number:3}. {LOCATION_STYLE}{file}:{line}{LOCATION_STYLE:#}: {BOLD}{}{BOLD:#} ({location}) in {pass}",
                rule.name
            );
            if !trace.derivation.is_empty() {
                _ = writeln!(
                    text,
                    "     after {}",
                    explanation.get_rule_names(&trace.derivation).join(", then ")
                );
            }
            trace.before.iter().for_each(|line| _ = writeln!(text, "     {RED}- {line}{RED:#}"));
            trace.after.iter().for_each(|line| _ = writeln!(text, "     {GREEN}+ {line}{GREEN:#}"));
        }
        select_choices(explanation, report).for_each(|class| write_choice(&mut text, explanation, class));
    }
    text
}

fn write_choice(text: &mut String, explanation: &Explanation, class: &ClassSummary) {
    let Some(chosen) = class.chosen else { return };
    let (file, line) = (&explanation.module.source().name, explanation.get_line_number(class.origin));
    let pass = &explanation.rules.passes[class.pass].name;
    _ = writeln!(
        text,
        "  {LOCATION_STYLE}{file}:{line}{LOCATION_STYLE:#}: {pass} chose among {} forms",
        class.candidates.len()
    );
    let mut rejected: Vec<_> = (0..class.candidates.len()).filter(|&index| index != chosen).collect();
    rejected.sort_by_key(|&index| class.candidates[index].cost);
    for &index in [chosen].iter().chain(rejected.iter().take(MAX_REJECTED_CANDIDATES)) {
        let CandidateSummary { text: instruction, chain, cost, inputs } = &class.candidates[index];
        let (style, verdict) = if index == chosen { (GREEN, "chosen") } else { (Style::new(), "lost") };
        let derivation = if chain.is_empty() {
            "as given".to_owned()
        } else {
            explanation.get_rule_names(chain).join(", then ")
        };
        let extra_input_count =
            inputs.iter().filter(|input| !class.candidates[chosen].inputs.contains(input)).count();
        let extra_inputs = if extra_input_count == 0 {
            String::new()
        } else {
            format!("; needs {}", format_count(extra_input_count, "other value"))
        };
        _ = writeln!(
            text,
            "     {style}{verdict:6} cost {cost:2}  {instruction}{style:#}  {DIM}({derivation}{extra_inputs}){DIM:#}"
        );
    }
    if rejected.len() > MAX_REJECTED_CANDIDATES {
        _ = writeln!(text, "     and {} more", rejected.len() - MAX_REJECTED_CANDIDATES);
    }
}

pub fn format_json(explanation: &Explanation) -> String {
    let rules = explanation.rules;
    let describe_rewrite = |(number, trace): (usize, &Trace)| {
        let rule = rules.rule(trace.rule);
        json!({
            "number": number, "line": explanation.get_line_number(trace.origin), "pass": rules.passes[trace.pass].name,
            "rule": rule.name, "place": rule.place.to_string(), "led_up": explanation.get_rule_names(&trace.derivation),
            "before": trace.before, "after": trace.after,
        })
    };
    let describe_candidate = |candidate: &CandidateSummary| json!({"text": candidate.text, "cost": candidate.cost, "chain": explanation.get_rule_names(&candidate.chain)});
    let describe_choice = |class: &ClassSummary| {
        json!({
            "line": explanation.get_line_number(class.origin), "pass": rules.passes[class.pass].name, "chosen": class.chosen,
            "forms": Vec::from_iter(class.candidates.iter().map(describe_candidate)),
        })
    };
    let describe_function = |FunctionRun { name, report, .. }: &FunctionRun| {
        json!({
            "name": name,
            "rewrites": Vec::from_iter(select_rewrites(explanation, report).map(describe_rewrite)),
            "choices": Vec::from_iter(select_choices(explanation, report).map(describe_choice)),
        })
    };
    explanation.format_json(explanation.runs.iter().map(describe_function).collect())
}
