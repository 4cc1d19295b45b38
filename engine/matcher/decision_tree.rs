//! The decision tree that selects, from the rules that start at one opcode, those that may match an instruction.
//!
//! It is a trie over the steps of the rules' programs, as in Cranelift's ISLE. Terms are hash-consed, so rules that
//! begin alike share a path whatever their spelling. A step is tested only after the steps that precede it in its
//! rule, so the tree evaluates nothing that a rule would not have reached. A rule leaves the tree once it shares no
//! step with another, and its own program then decides.

use std::ops::RangeInclusive;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::definition_filter::RequiredDefinitions;
use super::ir::{CandidateSource, InstrShape, LineIndex, LineSearch, Node, Program, Step, Tail, Term};
use super::memo::Memo;
use super::value::Value;
use crate::dsl::{Binary, Builtin};

/// Fewer rules than this repeat a loop faster than the tree can run it for them beforehand.
const MIN_RULES_FOR_SHARED_LOOP: usize = 4;
/// Deeper steps are left to the programs, which bounds the recursion here.
const MAX_DEPTH: usize = 48;

/// The index of a rule among those that the tree selects from, which are in order of priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CandidateIndex(pub u32);

/// What remains of a rule's program at some node of the tree.
#[derive(Clone, Copy)]
pub struct Suffix<'p> {
    pub candidate: CandidateIndex,
    pub steps: &'p [Step],
    pub tail: &'p Tail,
    pub required_definitions: Option<&'p RequiredDefinitions>,
}

impl<'p> Suffix<'p> {
    pub fn new(candidate: CandidateIndex, program: &'p Program) -> Self {
        Self { candidate, steps: &program.steps, tail: &program.tail, required_definitions: None }
    }

    fn skip(self, step_count: usize) -> Self {
        Self { steps: &self.steps[step_count..], ..self }
    }
}

#[derive(Debug, Default)]
pub struct DecisionTree {
    /// The rules that pass here, in order.
    pub accepted: Vec<CandidateIndex>,
    /// All of these are followed.
    pub branches: Vec<Branch>,
}

#[derive(Debug)]
pub enum Branch {
    Step(Step, DecisionTree),
    Switch(Term, IntervalMap),
    /// For steps that differ, but all fail unless the term is an integer.
    IfInteger(Term, DecisionTree),
    Loop(SharedLoop),
    Definitions(DefinitionFilter),
}

/// Selects rules by the opcode that defines one operand of the anchor.
#[derive(Debug)]
pub struct DefinitionFilter {
    pub operand_index: usize,
    pub searches: Vec<(CandidateIndex, Arc<LineSearch>)>,
    /// Built when a definition first has the shape.
    pub accepted: Memo<InstrShape, Vec<CandidateIndex>>,
}

/// A loop over the candidates for a pattern that several rules have.
#[derive(Debug)]
pub struct SharedLoop {
    pub line: LineIndex,
    pub source: CandidateSource,
    pub searches: Vec<(CandidateIndex, Arc<LineSearch>)>,
    /// Built when a candidate first has the shape.
    pub subtrees: Memo<InstrShape, DecisionTree>,
}

/// Subtrees by the integers that lead to them, sorted by the start of their interval. Each entry has the greatest
/// end so far, so that a backward scan stops at the first entry before which nothing can match.
#[derive(Debug)]
pub struct IntervalMap(Vec<(RangeInclusive<i64>, i64, DecisionTree)>);

impl IntervalMap {
    /// The subtrees whose interval holds `value`.
    pub fn find(&self, value: i64) -> impl Iterator<Item = &DecisionTree> {
        let started = &self.0[..self.0.partition_point(|(interval, ..)| *interval.start() <= value)];
        let reaching = started.iter().rev().take_while(move |&&(_, max_end, _)| max_end >= value);
        reaching.filter(move |(interval, ..)| interval.contains(&value)).map(|(.., subtree)| subtree)
    }
}

/// What rules must have in common to share a branch.
#[derive(PartialEq, Eq, Hash)]
enum BranchKey<'p> {
    Step(&'p Step),
    Switch(&'p Term),
    Loop(LineIndex, &'p CandidateSource),
}

type Groups<K, V> = IndexMap<K, Vec<V>, FxBuildHasher>;

impl DecisionTree {
    pub fn build(suffixes: Vec<Suffix>) -> Self {
        Self::build_at(suffixes, 0)
    }

    fn build_at(suffixes: Vec<Suffix>, depth: usize) -> Self {
        let (mut tree, mut groups, mut unshared) = (Self::default(), Groups::default(), Vec::new());
        for suffix in suffixes {
            match get_branch_key(suffix).filter(|_| depth < MAX_DEPTH) {
                Some(key) => groups.entry(key).or_default().push(suffix),
                None => unshared.push(suffix),
            }
        }
        for (key, group) in groups {
            let branch = match key {
                BranchKey::Step(step) if group.len() > 1 => Branch::Step(
                    step.clone(),
                    Self::build_at(group.iter().map(|suffix| suffix.skip(1)).collect(), depth + 1),
                ),
                BranchKey::Switch(term) if group.len() > 1 => {
                    Branch::Switch(term.clone(), build_intervals(term, group, depth))
                }
                BranchKey::Loop(line, source) if group.len() >= MIN_RULES_FOR_SHARED_LOOP => {
                    let searches = group.iter().filter_map(|suffix| match suffix.tail {
                        Tail::Line(search) => Some((suffix.candidate, Arc::clone(search))),
                        _ => None,
                    });
                    Branch::Loop(SharedLoop {
                        line,
                        source: source.clone(),
                        searches: searches.collect(),
                        subtrees: Memo::default(),
                    })
                }
                _ => {
                    unshared.extend(group);
                    continue;
                }
            };
            tree.branches.push(branch);
        }
        tree.add_unshared(unshared);
        tree.accepted.sort_unstable();
        tree.accepted.dedup();
        tree
    }

    /// Accepts rules whose next step is their own. Those that compute with one integer share the test for that, and
    /// those that need a definition share its lookup.
    fn add_unshared(&mut self, suffixes: Vec<Suffix>) {
        let (mut groups, mut searches) = (Groups::default(), Groups::default());
        for suffix in suffixes {
            let input = match suffix.steps.first() {
                Some(Step::Require(condition)) => find_integer_input(condition),
                _ => None,
            };
            groups.entry(input).or_default().push(suffix);
        }
        for (input, group) in groups {
            if let Some(input) = input.filter(|_| group.len() > 1) {
                let mut accepted = Vec::from_iter(group.iter().map(|suffix| suffix.candidate));
                accepted.sort_unstable();
                self.branches.push(Branch::IfInteger(input.clone(), Self { accepted, branches: Vec::new() }));
                continue;
            }
            for Suffix { candidate, required_definitions, .. } in group {
                self.accepted.extend(required_definitions.is_none().then_some(candidate));
                for (index, search) in required_definitions.into_iter().flatten() {
                    searches.entry(*index as usize).or_default().push((candidate, Arc::clone(search)));
                }
            }
        }
        let make_filter = |(operand_index, searches)| DefinitionFilter {
            operand_index,
            searches,
            accepted: Memo::default(),
        };
        self.branches.extend(searches.into_iter().map(make_filter).map(Branch::Definitions));
    }
}

fn get_branch_key(suffix: Suffix<'_>) -> Option<BranchKey<'_>> {
    match (suffix.steps.first(), suffix.tail) {
        (Some(step), _) => {
            Some(get_interval(step).map_or(BranchKey::Step(step), |(term, _)| BranchKey::Switch(term)))
        }
        // Each rule has a window of its own.
        (None, Tail::Line(search)) if !matches!(search.source, CandidateSource::Window(_)) => {
            Some(BranchKey::Loop(search.line, &search.source))
        }
        (None, _) => None,
    }
}

fn build_intervals(term: &Term, suffixes: Vec<Suffix>, depth: usize) -> IntervalMap {
    let mut groups = Groups::default();
    for mut suffix in suffixes {
        let (mut start, mut end) = (i64::MIN, i64::MAX);
        while let Some((_, interval)) =
            suffix.steps.first().and_then(get_interval).filter(|(other, _)| *other == term)
        {
            (start, end, suffix) = (start.max(*interval.start()), end.min(*interval.end()), suffix.skip(1));
        }
        groups.entry((start, end)).or_default().push(suffix);
    }
    groups.sort_unstable_keys();
    let mut max_end = i64::MIN;
    let entries = groups.into_iter().map(|((start, end), group)| {
        max_end = max_end.max(end);
        (start..=end, max_end, DecisionTree::build_at(group, depth + 1))
    });
    IntervalMap(entries.collect())
}

/// The term that a step compares with a constant, and the integers that pass.
fn get_interval(step: &Step) -> Option<(&Term, RangeInclusive<i64>)> {
    let Step::Require(condition) = step else { return None };
    let Node::Binary(operator, left, right) = &**condition else { return None };
    let (term, bound, is_bound_first) = match (left.as_const(), right.as_const()) {
        (_, Some(Value::Int(bound))) => (left, bound, false),
        (Some(Value::Int(bound)), _) => (right, bound, true),
        _ => return None,
    };
    let interval = match (*operator, is_bound_first) {
        (Binary::Equal, _) => bound..=bound,
        (Binary::Less, false) | (Binary::Greater, true) => i64::MIN..=bound.checked_sub(1)?,
        (Binary::LessOrEqual, false) | (Binary::GreaterOrEqual, true) => i64::MIN..=bound,
        (Binary::Greater, false) | (Binary::Less, true) => bound.checked_add(1)?..=i64::MAX,
        (Binary::GreaterOrEqual, false) | (Binary::LessOrEqual, true) => bound..=i64::MAX,
        _ => return None,
    };
    Some((term, interval))
}

/// A term that must be an integer for `condition` to hold: the first input of the arithmetic that it compares.
fn find_integer_input(condition: &Term) -> Option<&Term> {
    let is_integer = |term: &Term| matches!(term.as_const(), Some(Value::Int(_)));
    let operands = match &**condition {
        Node::Binary(Binary::Equal, left, right) if is_integer(left) || is_integer(right) => [left, right],
        Node::Binary(Binary::Equal | Binary::NotEqual | Binary::In, ..) => return None,
        Node::Binary(Binary::Add, ..) => return None,
        _ => return descend_arithmetic(condition).filter(|&input| input != condition),
    };
    descend_arithmetic(operands.into_iter().find(|term| term.as_const().is_none())?)
}

/// The first input of `term` that is no constant, through operations that give an integer only from integers.
fn descend_arithmetic(term: &Term) -> Option<&Term> {
    let input = match &**term {
        Node::Binary(Binary::Equal | Binary::NotEqual | Binary::In, ..) => return Some(term),
        Node::Binary(_, left, right) => [left, right].into_iter().find(|input| input.as_const().is_none()),
        Node::Builtin(builtin @ Builtin::Number(_), arguments)
            if builtin.signature().parameters[0].1 == crate::dsl::Type::Int =>
        {
            arguments.iter().find(|input| input.as_const().is_none())
        }
        _ => return Some(term),
    };
    descend_arithmetic(input?)
}
