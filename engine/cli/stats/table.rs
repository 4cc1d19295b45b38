//! The report as tables.

use anstyle::Style;

use crate::diagnostic::format_count;
use crate::stats::{Change, FinalCode, Pattern, RuleRow, Summary};

pub fn format_tables(summary: &Summary) -> String {
    let mut text = format!(
        "{} in {}",
        format_count(summary.functions as usize, "function"),
        format_count(summary.files as usize, "file")
    );
    if !summary.failures.is_empty() {
        text += &format!("; {} left out for errors", format_count(summary.failures.len(), "file"));
    }
    text.push('\n');
    for (reason, &function_count) in &summary.skipped {
        text += &format!("Skipped {}: {reason}.\n", format_count(function_count as usize, "function"));
    }
    text += &format_rule_table(summary);
    text.extend(summary.final_code.iter().map(format_final_code_tables));
    text += &format_pattern_table(
        &["Def-use pairs left", "form", "cycles", "count", "only use"],
        &summary.def_use_pairs,
        " -> ",
    );
    text + &format_pattern_table(&["Sequences left", "form", "cycles", "count"], &summary.sequences, ", ")
}

fn format_rule_table(summary: &Summary) -> String {
    let cells = |row: &RuleRow| {
        let counters = row.counters;
        let share = format!("{:.1}%", 100.0 * row.share);
        let [fired, functions] = [counters.fired, counters.functions].map(|count| count.to_string());
        vec![
            row.name.clone(),
            fired,
            functions,
            share,
            counters.instructions_saved.to_string(),
            counters.bytes_saved.to_string(),
        ]
    };
    let (fired, idle) = summary.rules.split_at(summary.rules.partition_point(|row| row.counters.fired > 0));
    let header = ["Rule", "fired", "functions", "share", "instructions saved", "bytes saved"];
    let text = format_table(&header, fired.iter().chain([&summary.all_rules]).map(cells).collect());
    match idle {
        [] => text,
        [only] => format!("{text}`{}` never fired.\n", only.name),
        _ => format!("{text}{} rules never fired; --json names them.\n", idle.len()),
    }
}

fn format_change_cells(change: Change) -> [String; 2] {
    let percent = change.get_percent();
    let percent = if percent.is_finite() { format!("{percent:+.2}%") } else { "new".to_owned() };
    [format!("{} -> {}", change.before, change.after), percent]
}

fn format_final_code_tables(code: &FinalCode) -> String {
    let rows = code.metrics.iter().map(|metric| {
        let counts = [metric.helped, metric.hurt].map(|count| count.to_string());
        [
            &[metric.metric.to_owned()][..],
            &format_change_cells(metric.total),
            &format_change_cells(metric.affected),
            &counts,
        ]
        .concat()
    });
    let mut text =
        format_table(&["Final code", "total", "", "affected", "", "helped", "hurt"], rows.collect());
    if code.held_back > 0 {
        let functions = format_count(code.held_back as usize, "function");
        text += &format!("{functions} went without some rewrites; --no-fallback shows why.\n");
    }
    let regressions = code.metrics.iter().flat_map(|metric| {
        metric.worst.iter().map(|worst| {
            let location = [format!("{} in {}", worst.function, worst.file), metric.metric.to_owned()];
            [location, format_change_cells(worst.change)].concat()
        })
    });
    text + &format_table(&["Worst regressions", "", "", ""], regressions.collect())
}

fn format_pattern_table(header: &[&str], patterns: &[Pattern], separator: &str) -> String {
    let cells = |pattern: &Pattern| {
        let counts = [pattern.cycles, pattern.count]
            .into_iter()
            .chain(pattern.only_use)
            .map(|count| count.to_string());
        [pattern.opcodes.join(separator), pattern.form.to_owned()].into_iter().chain(counts).collect()
    };
    format_table(header, patterns.iter().map(cells).collect())
}

/// Columns after an empty line, the first aligned left and the others right. Nothing if there are no rows.
fn format_table(header: &[&str], mut rows: Vec<Vec<String>>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    rows.insert(0, header.iter().map(|&title| title.to_owned()).collect());
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..header.len()).map(width).collect();
    let mut text = "\n".to_owned();
    for (number, row) in rows.iter().enumerate() {
        let mut line = format!("{:1$}", row[0], widths[0]);
        line.extend(row.iter().zip(&widths).skip(1).map(|(cell, width)| format!("  {cell:>width$}")));
        let style = if number == 0 { Style::new().bold() } else { Style::new() };
        text += &format!("{style}{}{style:#}\n", line.trim_end());
    }
    text
}
