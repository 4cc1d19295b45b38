//! The register pressure along each function, before and after the rules, against the budget.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use serde_json::{Value, json};

use super::Explanation;
use crate::analysis::{BANKS, FunctionAnalyses, Limits, RegPressure};
use crate::mir::{Function, InstrId};
use crate::target::Bank;

const BOLD: Style = Style::new().bold();
const RED: Style = AnsiColor::Red.on_default();
/// A longer function has several instructions to a row.
const MAX_ROWS: usize = 32;
/// The columns of the longest bar.
const BAR_WIDTH: u32 = 32;

/// A number of registers for each of [`BANKS`].
type RegisterCounts = [u32; 3];

/// One instruction or bundle of the input, with the instructions that the rules inserted directly before it.
struct PressurePoint {
    origin: u32,
    block: u32,
    before: RegisterCounts,
    /// For an erased instruction, the value at the last retained one.
    after: RegisterCounts,
}

/// The pressure along one function.
pub struct PressureChart {
    limits: Limits,
    /// `None` if the pressure cannot be computed.
    points: Option<Vec<PressurePoint>>,
}

fn get_bank_name(bank: Bank) -> String {
    format!("{bank:?}").to_lowercase()
}

fn max_per_bank(a: RegisterCounts, b: RegisterCounts) -> RegisterCounts {
    std::array::from_fn(|bank_index| a[bank_index].max(b[bank_index]))
}

fn measure_pressure(function: &mut Function, limits: Limits) -> Option<Vec<(InstrId, RegisterCounts)>> {
    let (analyses, mut counts) = (FunctionAnalyses::new(function, Some(limits.of(Bank::Vgpr))), Vec::new());
    let record =
        |id, pressure: RegPressure| counts.push((id, BANKS.map(|bank| pressure.live_count(bank, limits))));
    analyses.compute_pressure()?.for_each_pressure(&analyses, record)?;
    Some(counts)
}

/// Aligns `before` and `after` by their common instructions, which keep their ids.
fn align_points(before: &mut Function, after: &mut Function, limits: Limits) -> Option<Vec<PressurePoint>> {
    let (mut points, mut point_indexes) = (Vec::new(), vec![None; after.instr_capacity()]);
    for (id, counts) in measure_pressure(before, limits)? {
        point_indexes[id.index()] = Some(points.len());
        let (origin, block) = (before[id].origin, before.block(before.block_of(id)).number());
        points.push(PressurePoint { origin, block, before: counts, after: RegisterCounts::default() });
    }
    let (mut inserted_peak, mut is_retained) = (None, vec![false; points.len()]);
    for (id, counts) in measure_pressure(after, limits)? {
        let counts = max_per_bank(counts, inserted_peak.take().unwrap_or_default());
        match point_indexes[id.index()] {
            Some(index) => (points[index].after, is_retained[index]) = (counts, true),
            None => inserted_peak = Some(counts),
        }
    }
    for index in (1..points.len()).filter(|&index| !is_retained[index]) {
        points[index].after = points[index - 1].after;
    }
    if let (Some(last), Some(counts)) = (points.last_mut(), inserted_peak) {
        last.after = max_per_bank(counts, last.after);
    }
    Some(points)
}

impl PressureChart {
    /// Compares the function `before` the rules ran with the function `after`.
    pub fn new(mut before: Function, after: &mut Function, limits: Limits) -> Self {
        Self { limits, points: align_points(&mut before, after, limits) }
    }
}

/// The highest pressure in one bank, before and after.
fn find_peaks(points: &[PressurePoint], bank_index: usize) -> (u32, u32) {
    points.iter().fold((0, 0), |(before, after), point| {
        (point.before[bank_index].max(before), point.after[bank_index].max(after))
    })
}

/// A bar for `used` registers with a marker at `budget`, then the number. `scale` registers fill the width.
fn format_bar(used: u32, budget: u32, scale: u32) -> String {
    let count_columns = |registers: u32| (registers * BAR_WIDTH).div_ceil(scale.max(1)) as usize;
    let budget_column = count_columns(budget).min(BAR_WIDTH as usize - 1);
    let within_budget = "#".repeat(count_columns(used).min(budget_column));
    let excess =
        "!".repeat(if used > budget { count_columns(used).saturating_sub(budget_column).max(1) } else { 0 });
    let excess_width = BAR_WIDTH as usize - budget_column;
    format!("{within_budget:budget_column$}|{RED}{excess:excess_width$}{RED:#}{used:5}")
}

fn write_chart(
    text: &mut String,
    explanation: &Explanation,
    points: &[PressurePoint],
    bank_index: usize,
    budget: u32,
) {
    let (before, after) = find_peaks(points, bank_index);
    let (scale, width) = (before.max(after).max(budget), BAR_WIDTH as usize + 6);
    _ = writeln!(text, "  {:>7}  {:7}  {:width$}   after", "line", "block", "before");
    for row in points.chunks(points.len().div_ceil(MAX_ROWS).max(1)) {
        let ((before, after), line) =
            (find_peaks(row, bank_index), explanation.get_line_number(row[0].origin));
        let (before, after) = (format_bar(before, budget, scale), format_bar(after, budget, scale));
        _ = writeln!(text, "  {line:7}  bb.{:<4}  {before}   {after}", row[0].block);
    }
}

/// The name and the chart of each function.
fn list_charts<'a>(explanation: &Explanation<'a>) -> impl Iterator<Item = (&'a str, &'a PressureChart)> {
    explanation.runs.iter().filter_map(|run| Some((run.name.as_str(), run.pressure_chart.as_ref()?)))
}

/// The VGPRs are always drawn, and the other banks if they exceed their budget.
pub fn format_text(explanation: &Explanation) -> String {
    let mut text = String::new();
    for (function, chart) in list_charts(explanation) {
        _ = writeln!(text, "{BOLD}{function}{BOLD:#}");
        let Some(points) = &chart.points else {
            text += "  not drawn: it has PHIs or too many long ranges; stop llc with `-stop-before=greedy`\n";
            continue;
        };
        for (bank_index, bank) in BANKS.into_iter().enumerate() {
            let ((before, after), budget) = (find_peaks(points, bank_index), chart.limits.of(bank));
            let name = get_bank_name(bank);
            if bank == Bank::Vgpr || before.max(after) > 0 {
                _ = writeln!(text, "  {name}: budget {budget}, peak {before} before and {after} after");
            }
            if bank == Bank::Vgpr || before.max(after) > budget {
                write_chart(&mut text, explanation, points, bank_index, budget);
            }
        }
    }
    text
}

pub fn format_json(explanation: &Explanation) -> String {
    let describe_counts = |counts: RegisterCounts| -> Value {
        BANKS.into_iter().zip(counts).map(|(bank, count)| (get_bank_name(bank), count)).collect()
    };
    let describe_point = |point: &PressurePoint| {
        json!({
            "line": explanation.get_line_number(point.origin),
            "block": point.block,
            "before": describe_counts(point.before),
            "after": describe_counts(point.after),
        })
    };
    let describe_function = |(name, chart): (&str, &PressureChart)| {
        let points =
            chart.points.as_ref().map(|points| points.iter().map(describe_point).collect::<Vec<_>>());
        json!({"name": name, "budget": describe_counts(BANKS.map(|bank| chart.limits.of(bank))), "pressure": points})
    };
    explanation.format_json(list_charts(explanation).map(describe_function).collect())
}
