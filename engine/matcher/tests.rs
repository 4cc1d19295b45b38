//! Lowering, partial evaluation, the decision tree and the interpreters, without a pipeline.

use super::decision_tree::Branch;
use super::ir::{InstrShape, Start, Term, TermTable};
use super::*;
use crate::analysis::FunctionAnalyses;
use crate::analysis::tests::parse_function;
use crate::diagnostic::Source;
use crate::dsl::{Loader, RuleId, RuleSet, StepKind};
use crate::mir::InstrId;
use crate::target::Subtarget;
use crate::transform::PlaceholderMap;

const BODY: &str = "bb.0:
    %0:sreg_32 = S_MOV_B32 7
    %1:sreg_32 = COPY %0
    S_ENDPGM 0, implicit %1";

fn load_rules(text: &str) -> RuleSet {
    Loader::default().source(Source::new("test.rules", text)).load().unwrap()
}

/// The terms of `guards` on `cpu`, where `?x` is unknown.
fn lower_guards(cpu: &str, guards: &[&str]) -> Vec<Term> {
    let format_rule = |(index, guard)| format!("rule r{index} {{\n?d = COPY ?x\nwhere {guard}\n=>\n}}\n");
    let rules = load_rules(
        &(String::from_iter(guards.iter().enumerate().map(format_rule)) + "fn twice(?n) = 2 * ?n"),
    );
    let environment = Environment {
        subtarget: Subtarget::new("amdgcn", cpu, "").unwrap(),
        is_allocated: None,
        optimizes: true,
    };
    let mut terms = TermTable::default();
    let mut lowerer = Lowerer::new(&rules, &environment, &mut terms);
    let lower_guard = |rule: &crate::dsl::Rule| {
        lowerer.open_frame(rule.variables.len(), rule.variables.len());
        let mut steps = rule.plan.iter().chain(&rule.cases[0].plan);
        steps
            .find_map(|step| {
                if let StepKind::Guard(guard) = &step.kind { Some(lowerer.lower_expr(guard)) } else { None }
            })
            .unwrap()
    };
    rules.rules.iter().map(lower_guard).collect()
}

/// Records the rules that match, and changes nothing.
struct RecordingSink<'f> {
    function: FunctionAnalyses<'f>,
    matched_rules: Vec<u32>,
}

impl DefinitionProvider for RecordingSink<'_> {
    fn get_function(&self) -> &FunctionAnalyses<'_> {
        &self.function
    }

    fn is_changed_in_pass(&self, _: InstrId) -> bool {
        false
    }
}

impl RewriteSink for RecordingSink<'_> {
    fn submit(&mut self, found: &mut RuleRewrite) -> (Outcome, PlaceholderMap) {
        self.matched_rules.push(found.rule.0);
        (Outcome::Matched, PlaceholderMap::default())
    }

    fn report_match(&mut self, rule: RuleId, _: &[InstrId]) {
        self.matched_rules.push(rule.0);
    }

    fn commits(&self) -> bool {
        false
    }

    fn get_commit_count(&self) -> usize {
        0
    }

    fn is_changed_since(&self, _: InstrId, _: usize) -> bool {
        false
    }

    fn is_at_limit(&self) -> bool {
        false
    }
}

/// One rule for each guard, on the constant `?k` of the move in [`BODY`].
fn compile_guards(guards: &[String]) -> (CompiledRules, usize) {
    let format_rule = |(index, guard)| {
        format!("rule r{index} {{\n?d = S_MOV_B32 ?k:imm\nwhere {guard}\n=> ?d = S_MOV_B32 0\n}}\n")
    };
    let rules = load_rules(&String::from_iter(guards.iter().enumerate().map(format_rule)));
    let group = rules.passes[0].group;
    (CompiledRules::new(rules, []), group)
}

/// The rules that match the move, and how many the interpreter tried.
fn match_guards(guards: &[String], optimizes: bool) -> (Vec<u32>, usize) {
    let ((compiled, group), mut function) = (compile_guards(guards), parse_function("", BODY));
    let (settings, first) =
        (Settings { time: true, ..Settings::default() }, function.all_instrs().next().unwrap());
    let mut interpreter = Interpreter::new(compiled.specialize(&function, optimizes), &settings);
    let dispatch = interpreter.get_dispatch(group, Start::First, &function[first]);
    let mut sink =
        RecordingSink { function: FunctionAnalyses::new(&mut function, None), matched_rules: Vec::new() };
    interpreter.match_rules(&mut sink, dispatch, Start::First, first.into(), |_| true).unwrap();
    (sink.matched_rules, interpreter.profiles.len())
}

#[test]
fn the_partial_evaluator_decides_what_the_cpu_answers() {
    let guards =
        ["cpu(gfx803)", "twice(generation) == 16", "wave_size == 32 || ?x > 0", "wave_size == 64 || ?x > 0"];
    let get_truths = |cpu| Vec::from_iter(lower_guards(cpu, &guards).iter().map(Term::as_truth));
    assert_eq!(get_truths("fiji"), [Some(true), Some(true), None, Some(true)]);
    assert_eq!(get_truths("gfx1030"), [Some(false), Some(false), Some(true), None]);
}

#[test]
fn guards_that_evaluate_alike_are_one_term() {
    let terms = lower_guards("gfx900", &["?x < 18", "?x < twice(generation)", "?x < 19"]);
    assert_eq!((terms[0] == terms[1], terms[0] == terms[2]), (true, false));
}

#[test]
fn the_tree_switches_once_on_a_term_that_many_rules_compare() {
    let guards = Vec::from_iter((0..200).map(|bound| format!("popcount(?k) == {bound}")));
    let ((compiled, group), function) = (compile_guards(&guards), parse_function("", BODY));
    let shape = InstrShape::from_instr(&function[function.all_instrs().next().unwrap()]);
    let mut tree = &compiled.specialize(&function, true).get_dispatch(group, Start::First, shape).tree;
    while let [Branch::Step(_, subtree)] = &tree.branches[..] {
        tree = subtree;
    }
    assert!(matches!(tree.branches[..], [Branch::Switch(..)]), "{tree:?}");
    assert_eq!(match_guards(&guards, true), (vec![3], 1));
}

#[test]
fn the_tree_selects_the_rules_that_the_reference_interpreter_matches() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut generate_comparison = || {
        let term = random.choice(["?k", "popcount(?k)", "(?k & 5)", "-?k"]).unwrap();
        let (operator, bound) =
            (random.choice(["==", "!=", "<", "<=", ">", ">="]).unwrap(), random.i32(-8..9));
        if random.bool() {
            format!("{term} {operator} {bound}")
        } else {
            format!("{bound} {operator} {term}")
        }
    };
    let guards =
        Vec::from_iter((0..300).map(|_| format!("{} && {}", generate_comparison(), generate_comparison())));
    let ((actual, tried_count), (expected, _)) = (match_guards(&guards, true), match_guards(&guards, false));
    assert_eq!(actual, expected);
    assert!(!expected.is_empty() && tried_count < guards.len());
}
