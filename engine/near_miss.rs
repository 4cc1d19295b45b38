//! Reports on why a rule did not fire, for `explain` and for failed examples.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::diagnostic::{Diagnostic, Source};
use crate::dsl::Rule;
use crate::matcher::NearMiss;

/// The misses, nearest first, and each once though several passes made it.
pub fn sort_by_nearness(mut misses: Vec<NearMiss>) -> Vec<NearMiss> {
    misses.sort_by_key(|miss| Reverse(miss.nearness));
    let mut seen = FxHashSet::default();
    misses.retain(|miss| seen.insert(miss.matched.first().copied().or(miss.obstacle)));
    misses
}

/// One report, on both the clause that failed and the instructions of `input` that were involved.
pub fn describe_miss(rule: &Rule, input: &Arc<Source>, function: &str, miss: &NearMiss) -> Diagnostic {
    let line = |origin: u32| input.rest_of_line(origin as usize);
    let mut report = Diagnostic::warning(format!(
        "`{}` did not fire in {function}: {}",
        rule.name, miss.reason
    ))
    .label(&rule.place.source, miss.clause.range(), &miss.reason);
    let mut lines: Vec<_> = miss.matched.iter().copied().chain(miss.obstacle).collect();
    lines.sort_unstable();
    lines.dedup();
    for origin in lines {
        let remark = match Some(origin) == miss.obstacle {
            true if miss.matched.contains(&origin) => "this is the obstacle",
            true => "this is in the way",
            false => "matched",
        };
        report = report.label(input, line(origin), remark);
    }
    Diagnostic { help: miss.help.map(str::to_owned), ..report }
}

/// The report for a rule that was never tried.
pub fn describe_untried_rule(rule: &Rule) -> Diagnostic {
    let first = rule.lines.first().map_or(rule.place.span, |line| line.span);
    Diagnostic::warning(format!("`{}` was never tried", rule.name)).label(
        &rule.place.source,
        first.range(),
        "no instruction has an opcode that this line takes",
    )
}
