//! The description of a match that the checks need, independent of the rule language.

use crate::analysis::{FunctionAnalyses, access};
use crate::mir::{Instr, InstrId, Int, Reg, RegFlags};
use crate::target::{Arg, ModeSettings};

/// How the pattern found an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatchRole {
    /// As part of its sequence of instructions.
    Sequence,
    /// As the definition of a register (`def`).
    Def,
    /// As a user of a register (`use`).
    Use,
}

/// One matched instruction.
#[derive(Clone, Copy, Debug)]
pub struct MatchedInstr<'a> {
    /// Its position in the function.
    pub id: InstrId,
    /// What the pattern matched: the instruction at `id`, or a commuted or equivalent form of it.
    pub instr: &'a Instr,
    /// How it was found.
    pub role: MatchRole,
    /// Whether its pattern says `keep`.
    pub is_kept: bool,
    /// Whether its pattern lists any implicit operand.
    pub names_implicit_operands: bool,
    /// Whether its pattern lists an `implicit-def`.
    pub names_implicit_defs: bool,
    /// Whether its pattern spells a result as a constant register.
    pub has_constant_result: bool,
}

impl MatchedInstr<'_> {
    /// The results that its pattern accounts for: the explicit ones, and all if it lists an `implicit-def`.
    pub(super) fn named_defs(&self) -> impl Iterator<Item = Reg> {
        let defs = access::writes(self.instr);
        defs.filter(|def| self.names_implicit_defs || !def.flags.contains(RegFlags::IMPLICIT))
            .map(|def| def.reg)
    }
}

/// Identifies a pattern variable within its rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VariableId(pub u16);

/// An occurrence of a pattern variable that is bound to a register.
#[derive(Clone, Copy, Debug)]
pub struct RegBinding {
    /// The index in [`Match::instrs`] of the instruction whose pattern has the occurrence.
    pub instr_index: usize,
    /// The variable.
    pub variable: VariableId,
    /// Its value.
    pub reg: Reg,
    /// Whether it occurs as a result.
    pub is_def: bool,
}

/// Interprets the immediates that stand for all values during a proof.
pub trait SymbolicConstants {
    /// Called before each legality or size query. `args` are the explicit operands of `instr`.
    fn record_encoding(&self, instr: &Instr, args: &[Arg]);
    /// Restricts the proof to the current value of `number`.
    fn concretize(&self, number: Int);
    /// The sign extension of the low `bits` of `number`.
    fn sign_extend(&self, number: Int, bits: u32) -> Option<Int>;
}

/// The match from which a rewrite was built.
#[derive(Clone, Copy, Default)]
pub struct Match<'a> {
    /// The matched instructions, in pattern order.
    pub instrs: &'a [MatchedInstr<'a>],
    /// The occurrences of register variables. They may be omitted for stable registers, and for a match of
    /// one instruction.
    pub bindings: &'a [RegBinding],
    /// `None` outside a proof.
    pub symbols: Option<&'a dyn SymbolicConstants>,
    /// Whether a rewrite that reproduces the function's instructions is legal, as it is in an e-graph.
    pub allows_no_change: bool,
    /// The settings that the rule reads through `mode`, which gives their values at the function's entry.
    pub assumed_mode: ModeSettings,
}

/// The inputs that the checks share.
#[derive(Clone, Copy)]
pub(super) struct Checker<'a> {
    pub function: &'a FunctionAnalyses<'a>,
    pub matched: &'a [MatchedInstr<'a>],
    pub bindings: &'a [RegBinding],
}

impl Checker<'_> {
    /// Whether `id` is matched with [`MatchRole::Sequence`].
    pub fn is_in_sequence(self, id: InstrId) -> bool {
        self.matched.iter().any(|matched| matched.id == id && matched.role == MatchRole::Sequence)
    }
}

/// Whether a source operand of `instr` overlaps `reg`.
pub(super) fn reads_reg(instr: &Instr, reg: Reg) -> bool {
    access::reads(instr).any(|source| access::overlaps(source.reg, reg))
}
