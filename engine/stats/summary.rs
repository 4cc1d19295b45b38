//! The report: sorted, truncated, and in the shape of its JSON.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::counters::{CorpusCounters, RuleCounters};
use super::final_code::FinalCode;
use super::patterns::PatternCount;
use crate::dsl::{RuleId, RuleSet};
use crate::mir::Form;
use crate::target::Opcode;

/// What the rules did to a corpus. It serializes as the output of `rewrite stats --json`.
#[derive(Serialize)]
pub struct Summary {
    /// The number of files that were measured.
    pub files: u64,
    /// The number of functions in those files.
    pub functions: u64,
    /// What is wrong with each file that could not be measured.
    pub failures: Vec<String>,
    /// The number of functions on which no rule ran, by reason.
    pub skipped: BTreeMap<String, u64>,
    /// Every rule, the most fired first.
    pub rules: Vec<RuleRow>,
    /// The totals over all rules.
    pub all_rules: RuleRow,
    /// Only if there was IR.
    pub final_code: Option<FinalCode>,
    /// The top pairs of a def and its user that remain after the rules, for each stage.
    pub def_use_pairs: Vec<Pattern>,
    /// The top sequences of adjacent instructions that remain after the rules, for each stage.
    pub sequences: Vec<Pattern>,
}

/// The counters of one rule, or of all rules.
#[derive(Serialize)]
pub struct RuleRow {
    /// The rule's name, or `total`.
    pub name: String,
    /// What it did.
    #[serde(flatten)]
    pub counters: RuleCounters,
    /// The fraction of all functions that it fired in, from 0 to 1.
    pub share: f64,
}

/// A combination of opcodes that remains after the rules.
#[derive(Serialize)]
pub struct Pattern {
    /// The stage: `ssa`, `virtual` or `allocated`.
    pub form: &'static str,
    /// The opcodes, in program order.
    pub opcodes: Vec<&'static str>,
    /// Their issue cycles, weighted by block frequency.
    pub cycles: u64,
    /// The number of occurrences.
    pub count: u64,
    /// For a def-use pair, the number of occurrences in which the def has no other use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub only_use: Option<u64>,
}

impl Summary {
    pub(super) fn new(mut total: CorpusCounters, rules: &RuleSet, top: usize) -> Self {
        let row = |name: &str, counted: RuleCounters| RuleRow {
            name: name.to_owned(),
            counters: counted,
            share: counted.functions as f64 / total.functions.max(1) as f64,
        };
        let counted = |id| total.rules.get(&RuleId(id)).copied().unwrap_or_default();
        let mut rows: Vec<_> =
            rules.rules.iter().zip(0..).map(|(rule, id)| row(&rule.name, counted(id))).collect();
        rows.sort_by_key(|row| Reverse(row.counters.fired));
        let mut all = RuleCounters::default();
        rows.iter().for_each(|row| all.merge(row.counters));
        let all_rules = row("total", RuleCounters { functions: total.rewritten_functions, ..all });

        let pairs = total
            .patterns
            .pairs
            .iter()
            .map(|((form, pair), count)| (*form, &pair[..], *count, Some(count.only_use)));
        let sequences =
            total.patterns.sequences.iter().map(|((form, row), count)| (*form, &row[..], *count, None));
        total.final_code.keep_worst(top);
        total.failures.sort();
        Self {
            files: total.files,
            functions: total.functions,
            rules: rows,
            all_rules,
            def_use_pairs: select_most_costly(pairs.collect(), top),
            sequences: select_most_costly(sequences.collect(), top),
            final_code: Some(total.final_code).filter(|code| code.functions > 0),
            failures: total.failures,
            skipped: total.skipped,
        }
    }
}

/// The `top` with the most cycles of each form.
fn select_most_costly(
    mut found: Vec<(Form, &[Opcode], PatternCount, Option<u64>)>,
    top: usize,
) -> Vec<Pattern> {
    found.sort_unstable_by_key(|&(form, opcodes, count, _)| (form, Reverse(count.get_cycles()), opcodes));
    let kept = found.chunk_by(|a, b| a.0 == b.0).flat_map(|of_form| of_form.iter().take(top));
    kept.map(|&(form, opcodes, count, only_use)| {
        let form = match form {
            Form::Ssa => "ssa",
            Form::Virtual => "virtual",
            Form::Allocated => "allocated",
        };
        Pattern {
            form,
            opcodes: opcodes.iter().map(|opcode| opcode.name()).collect(),
            cycles: count.get_cycles(),
            count: count.all,
            only_use,
        }
    })
    .collect()
}
