//! The `example` blocks of rules.

use std::ops::Range;

use rayon::prelude::*;

use super::TestResult;
use super::update::Edit;
use crate::diagnostic::Diagnostic;
use crate::diff;
use crate::dsl::{Example, ExampleFunction, ExampleText, Place, Rule, RuleId, RuleSet};
use crate::mir::{CommentedLine, merge_comments, split_comments};
use crate::near_miss::{describe_miss, describe_untried_rule, sort_by_nearness};
use crate::pipeline::{Pipeline, Selection};

/// Runs the examples of the rules for which `is_included` is true.
pub fn run_examples(mut rules: RuleSet, is_included: impl Fn(RuleId, &Rule) -> bool) -> Vec<TestResult> {
    let tested: Vec<_> = rules.iter().filter(|&(id, rule)| is_included(id, rule)).map(|(id, _)| id).collect();
    let passes: Vec<_> = tested.iter().map(|&id| rules.add_pass_of(id)).collect();
    let pipeline = Pipeline::new(rules, &Selection::default()).expect("an empty selection names nothing");
    let run_rule = |(id, pass): (RuleId, String)| {
        let rule_pipeline = pipeline.with_passes(&[pass]).expect("the pass was just added");
        let rule = pipeline.rules().rule(id);
        rule.examples.iter().map(move |example| run_example(&rule_pipeline, rule, example))
    };
    tested.into_par_iter().zip(passes).flat_map_iter(run_rule).collect()
}

fn run_example(pipeline: &Pipeline, rule: &Rule, example: &Example) -> TestResult {
    let place = Place { source: rule.place.source.clone(), span: example.text };
    let mut test_result = TestResult { name: format!("{} ({place})", rule.name), ..TestResult::default() };
    if let Err(failure) = check_example(pipeline, rule, &ExampleText::new(rule, example), &mut test_result) {
        test_result.failures.push(failure);
    }
    test_result
}

fn check_example(
    pipeline: &Pipeline,
    rule: &Rule,
    text: &ExampleText,
    test_result: &mut TestResult,
) -> Result<(), Diagnostic> {
    let source = &rule.place.source;
    let input = text.read(text.input.clone())?;
    let mut function = input.function.clone();
    let before = diff::format_body(&function);
    let statistics =
        pipeline.run(&input.source, &mut function).map_err(|error| input.relocate(error))?.statistics;
    test_result
        .fired_rules
        .extend(statistics.counts.keys().map(|&id| pipeline.rules().rule(id).name.clone()));
    let after = diff::format_body(&function);
    // An example that lists no live-ins need not expect the ones that a rewrite adds.
    let lists_live_ins = before.contains("liveins:");
    let format_as_example = |body: &str| format_as_example(body, input.has_labels, lists_live_ins);
    let result = match rule.cases.is_empty() {
        true => statistics
            .matches
            .iter()
            .flat_map(|found| &found.before)
            .map(|line| format!("{line}\n"))
            .collect(),
        false => format_as_example(&after),
    };
    let fail = |message: &str, range: Range<usize>, label: &str| {
        Diagnostic::error(format!("`{}` {message}", rule.name)).label(
            source,
            find_first_line(&source.text, range),
            label,
        )
    };
    let Some(expected_range) = text.expected.clone() else {
        if test_result.fired_rules.is_empty() {
            return Ok(());
        }
        test_result.detail = diff::format_unified("example", &before, &after);
        let error = fail("fired, and must not", text.input.clone(), "this example has no `=>`");
        return Err(error.help("if it should fire, add a line `=>` and run `rewrite test --update`"));
    };
    if test_result.fired_rules.is_empty() {
        test_result.detail = explain_miss(pipeline, rule, &input);
        return Err(fail("did not fire", text.input.clone(), "in this example"));
    }
    // Read and printed, the expected text may leave out whatever MIR may leave out.
    let expected_text = match text.read(expected_range.clone()) {
        Ok(expected_text) if !rule.cases.is_empty() => {
            format_as_example(&diff::format_body(&expected_text.function))
        }
        _ => {
            let lines = source.text[expected_range.clone()].lines().map(|line| split_comments(line).code);
            lines.filter(|code| !code.is_empty()).map(|code| code + "\n").collect()
        }
    };
    if expected_text == result {
        return Ok(());
    }
    test_result.detail = diff::format_unified("expected, then actual", &expected_text, &result);
    if !rule.place.is_shipped() {
        let text = format_expectation(&source.text, expected_range.clone(), &result);
        test_result.update =
            Some(Edit { file: source.name.clone(), changes: vec![(expected_range.clone(), text)] });
    }
    Err(fail("gives another result", expected_range, "expected")
        .help("`rewrite test --update` accepts the new one"))
}

/// The rule's nearest miss, as `explain` shows it.
fn explain_miss(pipeline: &Pipeline, rule: &Rule, input: &ExampleFunction) -> String {
    let survey = |id| sort_by_nearness(pipeline.survey(id, &input.source, &input.function).near_misses);
    let misses = pipeline.rules().find_rule(&rule.name).map(survey).unwrap_or_default();
    let Some(miss) = misses.first() else { return describe_untried_rule(rule).render(true) };
    input.relocate(describe_miss(rule, &input.source, "the example", miss)).render(true)
}

/// A printed body in the form that examples have: without the margin, and without a label that wasn't written.
fn format_as_example(body: &str, has_labels: bool, with_live_ins: bool) -> String {
    let (skipped, margin) = if has_labels { (0, "  ") } else { (1, "    ") };
    let lines = body
        .lines()
        .skip(skipped)
        .filter(|line| !line.trim().is_empty() && (with_live_ins || !line.contains("liveins:")));
    lines.map(|line| format!("{}\n", line.strip_prefix(margin).unwrap_or(line))).collect()
}

/// What replaces `old_range`, the text between an example's `=>` and its closing brace. It keeps the comments.
fn format_expectation(file: &str, old_range: Range<usize>, result: &str) -> String {
    let arrow_line = file[..old_range.start].rsplit('\n').next().unwrap_or_default();
    let margin = &arrow_line[..arrow_line.len() - arrow_line.trim_start().len()];
    let mut old_lines: Vec<CommentedLine> = file[old_range].lines().map(split_comments).collect();
    let arrow_comment = match old_lines.first() {
        Some(first) if first.code.is_empty() => old_lines.remove(0).text.trim_end(),
        _ => "",
    };
    let code_indices =
        Vec::from_iter((0..old_lines.len()).filter(|&index| !old_lines[index].code.is_empty()));
    let old_code = Vec::from_iter(code_indices.iter().map(|&index| old_lines[index].code.as_str()));
    let new_code = Vec::from_iter(result.lines().map(str::trim));
    let indented = Vec::from_iter(result.lines().map(|line| format!("{margin}{line}")));
    let mut new_lines = Vec::from_iter(indented.iter().map(|line| (line.as_str(), None)));
    for operation in similar::capture_diff_slices(similar::Algorithm::Myers, &old_code, &new_code) {
        for (old_index, new_index) in operation.old_range().zip(operation.new_range()) {
            new_lines[new_index].1 = Some(code_indices[old_index]);
        }
    }
    let lines = merge_comments(&old_lines, &new_lines, margin);
    format!("{arrow_comment}\n{lines}{}", margin.strip_suffix("  ").unwrap_or(margin))
}

/// The first line of a range that is not blank.
fn find_first_line(text: &str, range: Range<usize>) -> Range<usize> {
    let rest = text[range.clone()].trim_start();
    let start = range.end - rest.len();
    start..start + rest.find('\n').unwrap_or(rest.len())
}
