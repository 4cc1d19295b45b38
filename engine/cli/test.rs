//! `rewrite test`.

use std::fmt::Write;
use std::path::PathBuf;

use anstyle::{AnsiColor, Style};
use clap::{CommandFactory, Parser};
use serde_json::json;

use super::rules::RuleArgs;
use super::watch::WatchArgs;
use super::{Cli, Failure, Outcome, failure, output};
use crate::convert_llc_flags;
use crate::diagnostic::{Diagnostic, format_count};
use crate::testing::{Invocation, TestReport, TestResult, run_tests};

const EXAMPLES: &str = "\
Examples:
  rewrite test mine.rules                          Run the examples in a rule file
  rewrite test --update mine.rules                 Fill in what follows `=>` in them
  rewrite test --rules rules/ tests/               Run examples, and the RUN lines of .mir files
  rewrite test --rules rules/ tests/ --deny-unfired    Also fail if a rule never fired";

const RED: Style = AnsiColor::Red.on_default().bold();
const GREEN: Style = AnsiColor::Green.on_default().bold();

/// Run the examples in rules, and .mir files with RUN and CHECK lines
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// .rules files, .mir cases, .md pages with `rules` blocks, or folders of them
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Rewrite the expectations that fail, or are missing, to what the rules give
    #[arg(long)]
    update: bool,
    /// Fail if a rule fired in no test
    #[arg(long)]
    deny_unfired: bool,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    watch: WatchArgs,
    #[command(flatten)]
    rules: RuleArgs,
}

pub(super) fn run(args: Args) -> Outcome {
    args.watch.repeat(&args.rules, &args.paths, None, || run_once(&args))
}

fn run_once(args: &Args) -> Outcome {
    let mut report = run_tests(&args.paths, args.rules.to_options(), parse_test_command)?;
    report.warnings.iter().for_each(failure::show);
    let updated_files = if args.update { report.update_expectations()? } else { Vec::new() };
    let format = if args.json { format_json } else { format_text };
    output::print_findings(&format(&report, &updated_files))?;
    let has_passed = report.results.iter().all(TestResult::passed)
        && (report.unfired_rules.is_empty() || !args.deny_unfired);
    if has_passed { Ok(()) } else { Err(Failure::Finding(Vec::new())) }
}

/// Parses an `llc` or `rewrite` command of a RUN line with the program's own flags.
pub fn parse_test_command(words: &[String]) -> Result<Invocation, Diagnostic> {
    let words = convert_llc_flags(&Cli::command(), words.iter().map(Into::into).collect());
    let Cli { command, run: args, .. } = Cli::try_parse_from(words).map_err(|error| {
        let text = error.to_string();
        Diagnostic::error(text.lines().next().unwrap_or_default().trim_start_matches("error: "))
    })?;
    let discards_output = args.output == *"/dev/null";
    if command.is_some() || args.inputs.len() > 1 || !(discards_output || args.output == *"-") {
        return Err(Diagnostic::error(
            "a test runs the main command on one file, with `-o -` or `-o /dev/null`",
        ));
    }
    Ok(Invocation {
        options: args.to_process_options()?,
        input: args.inputs.into_iter().find(|input| input != "-"),
        discards_output,
        rules: args.rules.to_options(),
        passes: args.run_pass,
        target: args.target.to_unchecked_options(),
        simplify_mir: args.simplify_mir,
    })
}

fn format_text(report: &TestReport, updated_files: &[String]) -> String {
    let mut text = String::new();
    let failed: Vec<_> = report.results.iter().filter(|result| !result.passed()).collect();
    for result in &failed {
        _ = writeln!(text, "{RED}FAIL{RED:#} {}\n{}", result.name, result.format_failures(true));
    }
    updated_files.iter().for_each(|file| _ = writeln!(text, "Updated {file}"));
    if !report.unfired_rules.is_empty() {
        _ = writeln!(text, "{} never fired:", format_count(report.unfired_rules.len(), "rule"));
        report
            .unfired_rules
            .iter()
            .for_each(|rule| _ = writeln!(text, "  {} ({})", rule.name, rule.location));
    }
    let (style, passed_count) =
        (if failed.is_empty() { GREEN } else { RED }, report.results.len() - failed.len());
    _ = writeln!(text, "{style}{passed_count} passed, {} failed{style:#}", failed.len());
    text
}

fn format_json(report: &TestReport, updated_files: &[String]) -> String {
    let tests = report.results.iter().map(|result| {
        json!({"name": result.name, "passed": result.passed(), "report": result.format_failures(false)})
    });
    let unfired = Vec::from_iter(report.unfired_rules.iter().map(|rule| &rule.name));
    format!("{:#}\n", json!({"tests": Vec::from_iter(tests), "updated": updated_files, "unfired": unfired}))
}
