//! `rewrite check`.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::rules::RuleArgs;
use super::watch::WatchArgs;
use super::{Failure, Outcome, failure, output};
use crate::CheckReport;
use crate::diagnostic::{Diagnostic, Label, format_count};

const EXAMPLES: &str = "\
Examples:
  rewrite check mine.rules              Check one file, with what it imports
  rewrite check --rules rules/ --json   Check a folder, for a script

A comment `// allow(NAME)` above a rule silences the warning that ends in `[NAME]`.";

/// Find mistakes in rules, without running them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Rule files or folders, as for --rules
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Exit with 0 if there are only warnings
    #[arg(long)]
    allow_warnings: bool,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    watch: WatchArgs,
    #[command(flatten)]
    rules: RuleArgs,
}

pub fn run(mut args: Args) -> Outcome {
    args.rules.rules.append(&mut args.paths);
    args.watch.repeat(&args.rules, &[], None, || check(&args))
}

fn check(args: &Args) -> Outcome {
    let CheckReport { diagnostics: findings, rule_count } = args.rules.to_options().check();
    let errors = findings.iter().filter(|finding| finding.is_error()).count();
    if args.json {
        output::print_findings(&format!("{:#}\n", Value::from_iter(findings.iter().map(as_json))))?;
    } else {
        findings.iter().for_each(failure::show);
        let rules = rule_count.map_or(String::new(), |rules| format!("{}: ", format_count(rules, "rule")));
        output::print_findings(&format!(
            "{rules}{}, {}\n",
            format_count(errors, "error"),
            format_count(findings.len() - errors, "warning")
        ))?;
    }
    if findings.is_empty() || errors == 0 && args.allow_warnings {
        Ok(())
    } else {
        Err(Failure::Finding(Vec::new()))
    }
}

fn as_json(finding: &Diagnostic) -> Value {
    let label = |label: &Label| {
        let [(line, column), (end_line, end_column)] =
            [label.range.start, label.range.end].map(|at| label.source.line_column(at));
        json!({
            "file": label.source.name, "line": line, "column": column, "end_line": end_line, "end_column": end_column,
            "text": label.text,
        })
    };
    json!({
        "severity": if finding.is_error() { "error" } else { "warning" },
        "message": finding.message,
        "labels": Vec::from_iter(finding.labels.iter().map(label)),
        "help": finding.help,
    })
}
