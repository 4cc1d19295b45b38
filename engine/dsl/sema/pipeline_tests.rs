//! Which passes each pipeline gets.

use crate::diagnostic::Source;
use crate::dsl::{Loader, RuleSet};
use crate::mir::Form;

const PASSES: &str = "pass early {}\npass late {}\n";

fn load_rules(text: &str) -> Result<RuleSet, String> {
    let loaded = Loader::default().source(Source::new("test.rules", format!("{PASSES}{text}"))).load();
    loaded.map_err(|errors| errors.iter().map(ToString::to_string).collect())
}

fn get_names<'r>(rules: &'r RuleSet, passes: &[usize]) -> Vec<&'r str> {
    passes.iter().map(|&pass| rules.passes[pass].name.as_str()).collect()
}

fn get_names_after<'r>(rules: &'r RuleSet, llvm_pass: &str) -> Vec<&'r str> {
    let pipeline = rules.pipelines_after.iter().find(|pipeline| pipeline.llvm_pass == llvm_pass);
    get_names(rules, &pipeline.unwrap().passes)
}

#[test]
fn a_pass_after_an_llvm_pass_joins_no_other_pipeline() {
    let rules = load_rules("pipeline after post-RA-sched { late, peepholes }").unwrap();
    assert_eq!(get_names_after(&rules, "post-RA-sched"), ["late", "peepholes"]);
    assert_eq!(get_names(&rules, rules.pipeline(Form::Ssa)), ["early"]);
}

#[test]
fn the_shipped_pipelines_get_only_the_unplaced_passes() {
    let rules = load_rules("import shipped\npipeline after post-RA-sched { late }").unwrap();
    let names = get_names(&rules, rules.pipeline(Form::Allocated));
    assert!(names.ends_with(&["early", "peepholes"]) && !names.contains(&"late"), "{names:?}");
}

#[test]
fn a_pass_runs_in_each_pipeline_that_lists_it() {
    let rules = load_rules("pipeline ssa { late }\npipeline after machine-cp { late }").unwrap();
    assert_eq!(get_names(&rules, rules.pipeline(Form::Ssa)), ["late", "peepholes"]);
    assert_eq!(get_names_after(&rules, "machine-cp"), ["late"]);
}

#[test]
fn invalid_pipelines_are_reported() {
    for (text, expected) in [
        ("pipeline after { late }", "needs the name of an LLVM machine pass"),
        ("pipeline after machine-cp { lat }", "unknown pass `lat`"),
        ("pipeline after greedy { late }\npipeline after greedy { early }", "`greedy` is defined twice"),
    ] {
        let error = load_rules(text).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_pipeline_after_an_llvm_pass_is_formatted() {
    let formatted = crate::format_rules("test.rules", "pipeline  after   post-RA-sched{late,early}").unwrap();
    assert_eq!(formatted, "pipeline after post-RA-sched { late, early }\n");
}
