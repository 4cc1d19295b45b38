//! Where a rule came nearest to firing.

use std::fmt::Write;

use serde_json::json;

use super::Explanation;
use crate::diagnostic::{Diagnostic, format_count};
use crate::dsl::RuleId;
use crate::matcher::NearMiss;
use crate::near_miss::{describe_miss, describe_untried_rule, sort_by_nearness};
use crate::pipeline::{Report, RewriteStatistics, Trace};

/// The maximum number of rewrites of the isolated run that are looked up in the full run.
const MAX_ISOLATED_REWRITES: usize = 100;

/// The outcome of one rule in one function.
struct RuleOutcome {
    fire_count: usize,
    misses: Vec<NearMiss>,
    /// A warning for each match that was not applied.
    unapplied_matches: Vec<Diagnostic>,
}

impl RuleOutcome {
    /// `report` is of the full run, and `isolated_run` of the rule alone on the input function.
    fn new(
        explanation: &Explanation,
        rule_id: RuleId,
        report: &Report,
        isolated_run: &RewriteStatistics,
        max_misses: usize,
    ) -> Self {
        let fire_count = report.statistics.counts.get(&rule_id).map_or(0, |count| count.fired as usize);
        let includes_isolated_run = fire_count == 0 || explanation.selected_line.is_some();
        let isolated_traces = isolated_run
            .traces
            .iter()
            .filter(|trace| includes_isolated_run && explanation.is_selected(trace.origin));
        let mut unapplied_matches: Vec<_> =
            describe_rejected_candidates(explanation, rule_id, report).take(max_misses).collect();
        if unapplied_matches.is_empty() {
            unapplied_matches.extend(
                isolated_traces
                    .take(MAX_ISOLATED_REWRITES)
                    .filter_map(|trace| describe_preempted_rewrite(explanation, report, trace))
                    .take(max_misses),
            );
        }
        let is_relevant = |miss: &&NearMiss| {
            // Where the rule fired or could have, a partial match is only a by-product.
            (miss.is_complete || includes_isolated_run && unapplied_matches.is_empty())
                && miss.matched.iter().chain(&miss.obstacle).any(|&origin| explanation.is_selected(origin))
        };
        let isolated_misses = isolated_run.near_misses.iter().filter(|_| includes_isolated_run);
        let mut misses = sort_by_nearness(
            isolated_misses.chain(&report.statistics.near_misses).filter(is_relevant).cloned().collect(),
        );
        misses.truncate(max_misses);
        Self { fire_count, misses, unapplied_matches }
    }
}

fn collect_outcomes<'e>(
    explanation: &'e Explanation,
    rule_id: RuleId,
    max_misses: usize,
) -> impl Iterator<Item = (&'e str, RuleOutcome)> {
    explanation.runs.iter().filter_map(move |run| {
        Some((
            run.name.as_str(),
            RuleOutcome::new(explanation, rule_id, &run.report, run.isolated_run.as_ref()?, max_misses),
        ))
    })
}

pub fn format_text(explanation: &Explanation, rule_id: RuleId, max_misses: usize) -> String {
    let (rule, input, mut text) =
        (explanation.rules.rule(rule_id), explanation.module.source(), String::new());
    for (function, RuleOutcome { fire_count, misses, unapplied_matches }) in
        collect_outcomes(explanation, rule_id, max_misses)
    {
        if fire_count > 0 {
            _ = writeln!(text, "`{}` fired {} in {function}", rule.name, format_count(fire_count, "time"));
        }
        let misses = misses.iter().map(|miss| describe_miss(rule, input, function, miss));
        text.extend(unapplied_matches.into_iter().chain(misses).map(|report| report.render(true)));
    }
    if text.is_empty() { describe_untried_rule(rule).render(true) } else { text }
}

/// A warning for each e-class in which extraction rejected the rule's candidate on cost.
fn describe_rejected_candidates<'e>(
    explanation: &'e Explanation,
    rule_id: RuleId,
    report: &'e Report,
) -> impl Iterator<Item = Diagnostic> + 'e {
    let (rule, input) = (explanation.rules.rule(rule_id), explanation.module.source());
    report.classes.iter().filter(|class| explanation.is_selected(class.origin)).filter_map(move |class| {
        let chosen = class.candidates.get(class.chosen?).filter(|chosen| !chosen.chain.contains(&rule_id))?;
        let rule_candidates =
            class.candidates.iter().filter(|candidate| candidate.chain.last() == Some(&rule_id));
        let cheapest = rule_candidates.min_by_key(|candidate| candidate.cost)?;
        let [rule_label, input_label] = [("gave", cheapest), ("became", chosen)]
            .map(|(verb, candidate)| format!("{verb} `{}`, at cost {}", candidate.text, candidate.cost));
        let warning = Diagnostic::warning(format!("`{}` matched, and its result lost on cost", rule.name))
            .label(&rule.place.source, rule.place.span.range(), rule_label)
            .label(input, input.rest_of_line(class.origin as usize), input_label);
        Some(
            warning
                .help("a form also pays for the values that only it needs, and a tie keeps the earlier form"),
        )
    })
}

/// Why the full run lacks a rewrite of the isolated run: no pass had it, or another rule came first.
fn describe_preempted_rewrite(
    explanation: &Explanation,
    report: &Report,
    isolated_trace: &Trace,
) -> Option<Diagnostic> {
    let (rules, input) = (explanation.rules, explanation.module.source());
    let (rule, get_line_range) =
        (rules.rule(isolated_trace.rule), |trace: &Trace| input.rest_of_line(trace.origin as usize));
    let has_rule = |pass: usize| rules.groups[rules.passes[pass].group].rules.contains(&isolated_trace.rule);
    if !report.times.iter().any(|&(pass, _)| has_rule(pass)) {
        let help = match (0..rules.passes.len()).find(|&pass| has_rule(pass)) {
            Some(pass) => format!("`--run-pass {}` runs it", rules.passes[pass].name),
            None => "it runs only where another rule says `apply`".to_owned(),
        };
        let warning = Diagnostic::warning(format!(
            "`{}` matches, but no pass that ran on this function has it",
            rule.name
        ));
        return Some(
            warning
                .label(&rule.place.source, rule.place.span.range(), "never tried")
                .label(input, get_line_range(isolated_trace), "it would rewrite this")
                .help(help),
        );
    }
    let overlaps = |trace: &&Trace| {
        trace.origin == isolated_trace.origin
            || trace.before.iter().any(|line| isolated_trace.before.contains(line))
    };
    let earlier_trace =
        report.statistics.traces.iter().find(overlaps).filter(|trace| trace.rule != isolated_trace.rule)?;
    let (winner, pass) = (rules.rule(earlier_trace.rule), &rules.passes[earlier_trace.pass].name);
    let priority = winner.priority.unwrap_or(0).saturating_add(1);
    let warning =
        Diagnostic::warning(format!("`{}` matches the input, but `{}` came first", rule.name, winner.name))
            .label(
                &winner.place.source,
                winner.place.span.range(),
                format!("this rule, in the pass `{pass}`"),
            )
            .label(input, get_line_range(earlier_trace), "rewrote this");
    Some(warning.help(format!(
        "try `--disable {}`, or `rule {} in {pass} priority {priority}`",
        winner.name, rule.name
    )))
}

pub fn format_json(explanation: &Explanation, rule_id: RuleId, max_misses: usize) -> String {
    let rule_source = &explanation.rules.rule(rule_id).place.source;
    let describe_near_miss = |miss: &NearMiss| {
        json!({
            "reason": miss.reason,
            "clause": rule_source.text[miss.clause.range()].trim(),
            "clause_line": rule_source.line_column(miss.clause.start as usize).0,
            "matched_lines": Vec::from_iter(miss.matched.iter().map(|&origin| explanation.get_line_number(origin))),
            "obstacle_line": miss.obstacle.map(|origin| explanation.get_line_number(origin)),
        })
    };
    let describe_function = |(name, RuleOutcome { fire_count, misses, unapplied_matches })| {
        let unapplied_matches = Vec::from_iter(unapplied_matches.into_iter().map(|warning| warning.message));
        json!({"name": name, "fired": fire_count, "misses": Vec::from_iter(misses.iter().map(describe_near_miss)), "rivals": unapplied_matches})
    };
    explanation
        .format_json(collect_outcomes(explanation, rule_id, max_misses).map(describe_function).collect())
}
