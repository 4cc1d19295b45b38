//! Building a rewrite from the instructions that a rule emits.

use smallvec::SmallVec;

use super::legality::{MatchRole, VariableId};
use super::rewrite::{InsertPosition, Insertion, Rewrite, inherit_location, is_identity_copy};
use super::violation::Violation;
use crate::analysis::{IndexedFunction, access};
use crate::mir::{Form, Function, Instr, InstrFlags, InstrId, Reg, RegFlags, RegOperand};
use crate::target::{Opcode, Property};

/// How a rule named a register. Two names may turn out to overlap, and this distinguishes that from a rule
/// that means to write and then read one register. It is packed into a word to keep rule values small.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Origin(u32);

impl Origin {
    /// A constant, a new register, or the result of a built-in.
    pub const COMPUTED: Self = Self(0);
    const FIRST_OPERAND: u32 = 1 << 17;

    /// A pattern variable.
    pub fn from_variable(variable: VariableId) -> Self {
        Self(1 + u32::from(variable.0))
    }

    /// A result or a source of the instruction `owner`.
    pub fn from_operand(owner: InstrId, is_def: bool) -> Self {
        Self(Self::FIRST_OPERAND + 2 * owner.index() as u32 + u32::from(is_def))
    }

    /// The pattern variable, if it is one.
    pub fn get_variable(self) -> Option<VariableId> {
        Some(VariableId(self.0.checked_sub(1)?.try_into().ok()?))
    }

    /// The instruction, if it is an operand of one.
    pub fn get_owner(self) -> Option<InstrId> {
        Some(InstrId::from_index(self.0.checked_sub(Self::FIRST_OPERAND)? as usize / 2))
    }
}

/// A register that a rule has put into an explicit operand.
#[derive(Clone, Copy, Debug)]
pub struct NamedReg {
    /// The register, with the flags that it had in the matched instruction.
    pub operand: RegOperand,
    /// How the rule named it.
    pub origin: Origin,
    /// Whether the new instruction writes it.
    pub is_def: bool,
}

/// An instruction that a rule has built but not yet emitted.
#[derive(Clone, Debug)]
pub struct PendingInstr {
    /// The instruction.
    pub instr: Instr,
    /// The instruction of which it is an edited copy.
    pub based_on: Option<InstrId>,
    /// Whether the rule spells out an `implicit-def`, and so asserts the value of that register.
    pub names_implicit_defs: bool,
    /// The registers that the rule has put in. Stable ones may be omitted.
    pub named: SmallVec<NamedReg, 4>,
}

impl From<Instr> for PendingInstr {
    #[inline]
    fn from(instr: Instr) -> Self {
        Self { instr, based_on: None, names_implicit_defs: false, named: SmallVec::new() }
    }
}

/// An explicit result of an emitted instruction.
#[derive(Clone, Copy)]
struct EmittedDef {
    reg: Reg,
    origin: Origin,
    anchor: InstrId,
}

/// The state of a rule's actions while they fill in a rewrite.
pub struct RewriteBuilder<'r> {
    /// The rewrite. Actions other than emitting an instruction set its fields directly.
    pub rewrite: &'r mut Rewrite,
    /// The position that an enclosing `before` or `after` has selected.
    pub insertion_point: Option<(InstrId, InsertPosition)>,
    has_emitted_at_root: bool,
    emitted_defs: SmallVec<EmittedDef, 4>,
}

impl<'r> RewriteBuilder<'r> {
    /// Starts on an empty `rewrite`.
    #[inline]
    pub fn new(rewrite: &'r mut Rewrite) -> Self {
        Self { rewrite, insertion_point: None, has_emitted_at_root: false, emitted_defs: SmallVec::new() }
    }

    /// Records what the match itself does to `id`: without `keep`, an instruction of the sequence is removed,
    /// and a definition is removed if it ends up unused.
    #[inline]
    pub fn add_matched(&mut self, id: InstrId, role: MatchRole, is_kept: bool) {
        match role {
            MatchRole::Sequence if !is_kept => self.rewrite.remove(id),
            MatchRole::Def if !is_kept => self.rewrite.dead_candidates.push(id),
            _ => {}
        }
    }

    /// Emits `pending`. Unless there is an `insertion_point`, it replaces `edited` if that is given, and
    /// otherwise goes to the root.
    ///
    /// `is_removed_result` tells whether a variable first occurs only as a result of a removed instruction.
    #[inline]
    pub fn emit(
        &mut self,
        function: &IndexedFunction,
        pending: PendingInstr,
        edited: Option<InstrId>,
        is_removed_result: impl Fn(VariableId) -> bool,
    ) -> Result<(), Violation> {
        let replaced = edited.filter(|&id| self.insertion_point.is_none() && function.is_present(id));
        let (anchor, position) =
            replaced.map_or_else(|| self.find_insertion_point(), |id| (id, InsertPosition::Replace));
        let mut unnamed_sources = Vec::new();
        let is_explicit = |operand: &&RegOperand| !operand.flags.contains(RegFlags::IMPLICIT);
        // SSA values cannot overlap, so most instructions before allocation skip all this.
        if function.form() != Form::Ssa
            || pending.instr.regs().filter(is_explicit).any(|operand| matches!(operand.reg, Reg::Phys(_)))
        {
            unnamed_sources = self.find_unnamed_sources(function, &pending);
            self.check_named_regs(function, &pending, anchor, is_removed_result)?;
            for def in access::writes(&pending.instr).filter(is_explicit) {
                let named = pending.named.iter().find(|named| named.is_def && named.operand.reg == def.reg);
                let origin = named.map_or(Origin::COMPUTED, |named| named.origin);
                self.emitted_defs.push(EmittedDef { reg: def.reg, origin, anchor });
            }
        }
        let PendingInstr { mut instr, based_on, names_implicit_defs, .. } = pending;
        if replaced.is_none() {
            inherit_location(&mut instr, &function[self.rewrite.root]);
        }
        let insertion = Insertion::new(instr, anchor, position);
        self.rewrite.insert(Insertion { based_on, names_implicit_defs, unnamed_sources, ..insertion });
        Ok(())
    }

    fn find_insertion_point(&mut self) -> (InstrId, InsertPosition) {
        self.insertion_point.unwrap_or_else(|| {
            let root = self.rewrite.root;
            self.has_emitted_at_root = true;
            (root, if self.rewrite.removes(root) { InsertPosition::Replace } else { InsertPosition::After })
        })
    }

    /// The value of [`Insertion::unnamed_sources`].
    fn find_unnamed_sources(
        &self,
        function: &IndexedFunction,
        pending: &PendingInstr,
    ) -> Vec<(InstrId, RegOperand)> {
        let mut sources = Vec::new();
        let explicit =
            access::reads(&pending.instr).filter(|source| !source.flags.contains(RegFlags::IMPLICIT));
        for &source in explicit.filter(|source| !function.is_stable(source.reg)) {
            let mut names = pending
                .named
                .iter()
                .filter(|named| !named.is_def && named.operand.reg == source.reg)
                .peekable();
            if names.peek().is_none() {
                sources.extend(pending.based_on.map(|owner| (owner, source)));
            }
            for named in names {
                let redefines =
                    |def: &EmittedDef| def.origin == named.origin && access::overlaps(def.reg, source.reg);
                if let Some(owner) = named.origin.get_owner()
                    && !self.emitted_defs.iter().any(redefines)
                {
                    sources.push((owner, named.operand));
                }
            }
        }
        // An edit of an edit may have operands that the original lacks.
        sources
            .retain(|&(owner, source)| function[owner].regs().any(|old| access::covers(old.reg, source.reg)));
        sources
    }

    /// Checks that each register of a pattern variable holds the value that the variable was bound to, or
    /// that the rule has since written under that name.
    fn check_named_regs(
        &self,
        function: &IndexedFunction,
        pending: &PendingInstr,
        anchor: InstrId,
        is_removed_result: impl Fn(VariableId) -> bool,
    ) -> Result<(), Violation> {
        for &NamedReg { operand, origin, is_def } in
            pending.named.iter().filter(|named| !function.is_stable(named.operand.reg))
        {
            let Some(variable) = origin.get_variable() else { continue };
            let mut earlier_defs =
                self.emitted_defs.iter().filter(|def| access::overlaps(def.reg, operand.reg)).peekable();
            let was_result = operand.flags.contains(RegFlags::DEF);
            if was_result
                && !is_def
                && earlier_defs.peek().is_none()
                && is_removed_result(variable)
                && !is_identity_copy(&pending.instr)
            {
                return Err(Violation::UndefinedSource(operand.reg));
            }
            let has_other_name = |def: &EmittedDef| {
                def.origin != origin && (def.origin.get_variable().is_some() || !(was_result || is_def))
            };
            if earlier_defs.any(|def| def.anchor == anchor && has_other_name(def)) {
                return Err(Violation::OverlappingVariables(operand.reg));
            }
        }
        Ok(())
    }

    /// Completes the rewrite after the last action.
    ///
    /// `inherits_extra_operands` is false if the root's pattern binds its remaining operands. `can_become_root`
    /// tells whether an instruction is in the matched sequence, and must be false if the root says `here`.
    #[inline]
    pub fn finish(
        self,
        function: &Function,
        inherits_extra_operands: bool,
        can_become_root: impl Fn(InstrId) -> bool,
    ) {
        let Rewrite { root, insertions, .. } = self.rewrite;
        if !self.has_emitted_at_root {
            // The other instructions of the sequence then move to the last one that is edited.
            let is_edit = |insertion: &&Insertion| {
                insertion.position == InsertPosition::Replace && can_become_root(insertion.anchor)
            };
            *root = insertions.iter().rfind(is_edit).map_or(*root, |edit| edit.anchor);
            return;
        }
        let old = &function[*root];
        // The flags mean nothing on a move, but llc keeps them when it turns an instruction into one.
        if let ([only], Form::Ssa) = (&mut insertions[..], function.form())
            && (only.instr.opcode == Opcode::COPY || only.instr.opcode.has(Property::MoveImm))
        {
            only.instr.flags |= old.flags - InstrFlags::NOCONVERGENT;
        }
        if inherits_extra_operands
            && insertions.iter().all(|insertion| insertion.based_on != Some(*root))
            && let Some(last) = insertions.iter_mut().rfind(|insertion| insertion.replaces(*root))
        {
            last.instr.operands.extend(access::extras(old).into_iter().map(|index| old.operands[index]));
        }
    }
}
