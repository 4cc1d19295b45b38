//! One test for each `.mir` case and shipped rule file, run as `rewrite test` runs it.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use rewrite::RuleOptions;
use rewrite::cli::parse_test_command;
use rewrite::testing::{Runner, TestResult};

static RUNNER: LazyLock<Runner> = LazyLock::new(|| {
    let options = RuleOptions { paths: vec!["rules".into()], use_cache: true, ..RuleOptions::default() };
    Runner::new(options, parse_test_command).unwrap_or_else(|error| panic!("{error}"))
});

fn assert_passed(results: &[TestResult], expected_count: usize) {
    let failures: String = results.iter().map(|result| result.format_failures(false)).collect();
    assert!(failures.is_empty(), "\n{failures}");
    assert_eq!(results.len(), expected_count);
}

fn run_case(path: &Path) -> datatest_stable::Result<()> {
    assert_passed(&RUNNER.run_file(path), 1);
    Ok(())
}

fn run_examples(path: &Path) -> datatest_stable::Result<()> {
    let text = fs::read_to_string(path)?;
    let example_count = text.lines().filter(|line| line.trim_start().starts_with("example ")).count();
    assert_passed(&RUNNER.run_examples(|file| path.ends_with(file)), example_count);
    Ok(())
}

datatest_stable::harness! {
    { test = run_case, root = "tests/cases", pattern = r"^(?!(.*/)?Inputs/).*\.mir$" },
    { test = run_examples, root = "rules", pattern = r"\.rules$" },
}
