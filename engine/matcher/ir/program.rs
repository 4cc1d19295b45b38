//! Programs: the search of one rule, specialized to the opcodes and operand indexes that it has met.
//!
//! A pattern may leave an opcode or an index open. Its program then ends in a loop whose body is compiled when a
//! candidate first has that opcode or index, and is shared by all functions and threads afterwards.

use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::action::Action;
use super::term::{LineIndex, Local, Term};
use crate::dsl::{self, OpcodeSet, Rule, RuleId, Slot};
use crate::matcher::memo::Memo;
use crate::mir::{Instr, RegFlags};
use crate::target::{Opcode, Property};

/// Which of a rule's searches to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Start {
    /// From its first pattern.
    First,
    /// From its root; only for rules that are trees.
    Root,
}

impl Start {
    pub fn get_plan(self, rule: &Rule) -> Option<&[dsl::Step]> {
        match self {
            Self::First => Some(&rule.plan),
            Self::Root => rule.root_plan.as_deref(),
        }
    }
}

/// What fixes the index of each operand of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InstrShape {
    pub opcode: Opcode,
    pub result_count: u16,
}

impl InstrShape {
    #[inline]
    pub fn from_instr(instr: &Instr) -> Self {
        let result_count = if instr.opcode.has(Property::Variadic) {
            instr
                .operands
                .iter()
                .take_while(|operand| operand.is(RegFlags::DEF) && !operand.is(RegFlags::IMPLICIT))
                .count()
        } else {
            instr.opcode.def_count()
        };
        Self { opcode: instr.opcode, result_count: result_count.try_into().unwrap_or(u16::MAX) }
    }
}

/// The term that each variable of a rule, function or action stands for.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// By slot; `None` while it is unbound.
    pub variables: Vec<Option<Term>>,
    /// The first local that is not in use.
    pub next_local: Local,
}

/// A point in a rule's plan with all that is known there, from which lowering can resume.
#[derive(Clone, Debug)]
pub struct Continuation {
    pub rule: RuleId,
    pub start: Start,
    /// The case whose plan is being lowered; `None` for the plan that all cases share.
    pub case: Option<usize>,
    pub step_index: usize,
    pub scope: Scope,
    /// Conditions that seldom fail, and so are tested last.
    pub deferred: Vec<Term>,
}

/// A step that cannot branch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Require(Term),
    /// Binds a local, and fails on `none`.
    Bind(Local, Term),
}

/// Where the candidates for a pattern come from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum CandidateSource {
    /// The instruction being visited.
    Anchor,
    Given(Term),
    /// The definitions of a register that a matched instruction reads.
    Definitions(Term, LineIndex),
    /// The users of a register as a matched instruction wrote it.
    Users(Term, LineIndex),
    Next(LineIndex),
    /// The instructions after a matched one, within the rule's window.
    Window(LineIndex),
}

/// A loop over the candidates for one pattern.
#[derive(Debug)]
pub struct LineSearch {
    pub line: LineIndex,
    pub source: CandidateSource,
    /// The opcodes that the pattern lists, if it lists any.
    pub opcodes: Option<OpcodeSet>,
    pub continuation: Continuation,
    /// For each shape, the programs for the operands as they are and commuted; none if it cannot match.
    pub bodies: Memo<InstrShape, SmallVec<Program, 1>>,
}

impl LineSearch {
    /// A quick test that is true if an instruction with `opcode` may match.
    #[inline]
    pub fn allows(&self, opcode: Opcode) -> bool {
        self.opcodes.as_ref().is_none_or(|opcodes| opcodes.contains(opcode))
    }
}

/// A loop over the sources of a matched instruction, for a field whose key is unbound.
#[derive(Debug)]
pub struct SourceSearch {
    pub line: LineIndex,
    /// [`super::Node::Instr`] or [`super::Node::Commuted`].
    pub instr: Term,
    pub first_index: usize,
    /// A register that the operand must overlap.
    pub register: Option<Term>,
    pub field_index: usize,
    pub key: Slot,
    pub continuation: Continuation,
    pub bodies: Memo<usize, Option<Program>>,
}

/// The replacement of one case.
#[derive(Debug)]
pub struct Replacement {
    pub case: usize,
    pub actions: Vec<Action>,
    /// The values of the pattern's variables, by slot.
    pub variables: Vec<Option<Term>>,
}

/// How a [`Program`] ends.
#[derive(Debug)]
pub enum Tail {
    Line(Arc<LineSearch>),
    Sources(Box<SourceSearch>),
    ForEach(Box<[Local]>, Term, Box<Program>),
    /// Tries the cases that can apply, in order. They are compiled on first use.
    Cases(Box<Continuation>, OnceLock<Vec<Program>>),
    Replace(Box<Replacement>),
    /// Reports the match of a rule that only searches.
    Report,
}

#[derive(Debug)]
pub struct Program {
    pub steps: Vec<Step>,
    pub tail: Tail,
}
