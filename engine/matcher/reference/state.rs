//! The state of the reference interpreter, and the near misses that it records.

use crate::dsl::{Rule, Slot, Slots, Span, Step};
use crate::matcher::failure::FailureReason;
use crate::matcher::ir::Local;
use crate::matcher::search::Search;
use crate::matcher::value::{InstrRef, Value};

/// The furthest that a rule got from one instruction without firing.
#[derive(Clone, Debug)]
pub struct NearMiss {
    /// The offsets in the input of the instructions that had matched, the first pattern's first.
    pub matched: Vec<u32>,
    /// Whether every pattern had.
    pub is_complete: bool,
    /// The greater, the nearer.
    pub nearness: Nearness,
    /// The clause that failed, or the case that the engine refused.
    pub clause: Span,
    /// Why, in words.
    pub reason: String,
    /// What the rule's author can do about it.
    pub help: Option<&'static str>,
    /// The offset in the input of the instruction that prevented the match.
    pub obstacle: Option<u32>,
}

/// Orders near misses: by the patterns that matched, then the steps taken, then the precision of the reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Nearness(pub(super) usize, pub(super) usize, pub(super) Precision);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precision {
    /// No instruction is the cause.
    Vague,
    Instr,
    /// One property of an instruction is the cause.
    SingleDifference,
    /// The pattern matches, or all of them do, and the engine refuses.
    Refused,
}

/// One difference between a pattern and an instruction.
#[derive(Clone, Copy)]
pub(super) struct Mismatch {
    /// The part of the pattern concerned.
    pub span: Span,
    pub instr: InstrRef,
    pub kind: MismatchKind,
}

#[derive(Clone, Copy)]
pub(super) enum MismatchKind {
    /// The opcode. `is_related` if the pattern takes another encoding of the same operation.
    Opcode {
        is_related: bool,
    },
    InstrFlag,
    /// The operand at an index, and the value that an earlier operand has given its variable.
    Operand(usize, Option<Value>),
    /// The modifier at that index is not 0.
    Modifier(usize),
    /// The number of operands, an implicit one, or one that the pattern searches for.
    OperandList,
}

/// A pattern that the search has passed over though it does not match.
#[derive(Clone, Copy)]
pub(super) struct ToleratedMismatch {
    pub mismatch: Mismatch,
    /// Whether the author likely meant the pattern for that instruction.
    pub is_intended: bool,
}

/// The steps still to take.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub rule: &'a Rule,
    pub steps: &'a [Step],
    /// The case that the steps belong to; `None` for the plan that all cases share.
    pub case: Option<usize>,
    pub taken_count: usize,
}

impl Cursor<'_> {
    pub fn advance(self) -> Self {
        Self { steps: &self.steps[1..], taken_count: self.taken_count + 1, ..self }
    }
}

/// One attempt to match one rule. Each variable is in the local of its slot.
pub struct Reference {
    /// Whether to look for the nearest miss.
    pub(super) is_observed: bool,
    pub nearest_miss: Option<NearMiss>,
    pub(super) tolerated: Option<ToleratedMismatch>,
    /// The variables that the pattern being matched binds.
    pub(super) pattern_binds: Slots,
    /// Why the last pattern failed, where its operands alone would not tell.
    pub(super) operand_failure: Option<FailureReason>,
}

impl Reference {
    pub fn new(is_observed: bool) -> Self {
        Self { is_observed, nearest_miss: None, tolerated: None, pattern_binds: 0, operand_failure: None }
    }
}

pub(super) fn iterate_slots(slots: Slots) -> impl Iterator<Item = Slot> {
    (0..(Slots::BITS - slots.leading_zeros()) as Slot).filter(move |&slot| slots >> slot & 1 == 1)
}

impl Search<'_, '_> {
    pub(super) fn get_variable(&self, slot: Slot) -> Value {
        self.state.stack.get(Local(slot.into()))
    }

    pub(super) fn set_variable(&mut self, slot: Slot, value: Value) {
        self.state.stack.set(Local(slot.into()), value);
    }

    pub(super) fn unbind(&mut self, slots: Slots) {
        iterate_slots(slots).for_each(|slot| self.set_variable(slot, Value::None));
    }
}
