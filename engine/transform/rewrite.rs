//! The description of one change to a function.

use smallvec::SmallVec;

use super::placeholders::Placeholders;
use crate::analysis::access;
use crate::mir::{BlockId, Function, Instr, InstrId, MemOperand, Operand, Reg, RegFlags, RegOperand, VReg};
use crate::target::{Opcode, RegClass, SubReg};

/// New classes of virtual registers. A later entry for a register overrides an earlier one.
pub type ClassUpdates = SmallVec<(VReg, RegClass), 1>;

/// Where a new instruction goes, relative to its anchor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum InsertPosition {
    Before,
    Replace,
    After,
}

/// A new instruction and its position.
#[derive(Clone, Debug)]
pub struct Insertion {
    /// The instruction.
    pub instr: Instr,
    /// The existing instruction that `position` is relative to.
    pub anchor: InstrId,
    /// Its position.
    pub position: InsertPosition,
    /// The instruction of which it is an edited copy.
    pub based_on: Option<InstrId>,
    /// Whether the rule spells out an `implicit-def`, and so asserts the value of that register.
    pub names_implicit_defs: bool,
    /// The unstable sources that no pattern variable names, each with the instruction that it was taken from.
    pub unnamed_sources: Vec<(InstrId, RegOperand)>,
    /// Derived memory operands, which replace those of `instr` at commit.
    pub(super) memory_operands: Vec<MemOperand>,
}

impl Insertion {
    /// An insertion that is based on no existing instruction.
    pub fn new(instr: Instr, anchor: InstrId, position: InsertPosition) -> Self {
        let (unnamed_sources, memory_operands) = Default::default();
        Self {
            instr,
            anchor,
            position,
            based_on: None,
            names_implicit_defs: false,
            unnamed_sources,
            memory_operands,
        }
    }

    /// Whether it replaces `id`.
    #[inline]
    pub fn replaces(&self, id: InstrId) -> bool {
        self.anchor == id && self.position == InsertPosition::Replace
    }

    /// Whether it replaces the instruction that it is based on.
    #[inline]
    pub fn is_in_place_edit(&self) -> bool {
        self.based_on.is_some_and(|original| self.replaces(original))
    }

    /// The instruction that it duplicates, or moves from another position.
    pub(super) fn moved_from(&self) -> Option<InstrId> {
        self.based_on.filter(|&original| !self.replaces(original))
    }
}

/// A change to an edge of the root's block.
#[derive(Clone, Copy, Debug)]
pub enum EdgeEdit {
    /// Bypasses the block.
    Redirect {
        /// A predecessor of the block.
        from: BlockId,
        /// The successor of the block to which `from` branches instead.
        to: BlockId,
    },
    /// Removes the edge to this successor.
    Unlink(BlockId),
}

/// A change to a function that has yet to be committed.
#[derive(Clone, Debug)]
pub struct Rewrite {
    /// The matched instruction at whose position the replacement goes.
    pub root: InstrId,
    /// The new instructions, in order.
    pub insertions: SmallVec<Insertion, 1>,
    /// The instructions that are removed or replaced.
    pub removals: SmallVec<InstrId, 4>,
    /// Virtual registers whose uses read another register instead.
    pub renames: SmallVec<(VReg, Reg), 1>,
    /// The classes that the rule sets, followed by the constraints that the check adds.
    pub classes: ClassUpdates,
    /// Matched definitions that are removed if they end up unused.
    pub dead_candidates: SmallVec<InstrId, 2>,
    /// Register allocation hints.
    pub hints: Vec<(VReg, Reg)>,
    /// Changes to the control-flow graph.
    pub edge_edits: Vec<EdgeEdit>,
    /// Virtual registers whose live range is split, spilled or rematerialised, with their value unchanged.
    pub reshaped: SmallVec<VReg, 1>,
    /// Registers that the rule declares it may overwrite.
    pub clobbered: SmallVec<Reg, 1>,
    /// The source of the placeholder registers and slots in the other fields.
    pub placeholders: Placeholders,
    /// Registers whose earlier value must stay live until an instruction, in place of a removed definition.
    pub(super) extended_ranges: SmallVec<(InstrId, Reg), 1>,
    /// If the rewrite only changes sources of one instruction, as most do: a bit for each operand index.
    pub(super) edited_sources: Option<u64>,
}

impl Rewrite {
    /// A rewrite at `root` that changes nothing yet.
    #[inline]
    pub fn new(root: InstrId) -> Self {
        Self {
            root,
            insertions: SmallVec::new(),
            removals: SmallVec::new(),
            renames: SmallVec::new(),
            classes: SmallVec::new(),
            dead_candidates: SmallVec::new(),
            hints: Vec::new(),
            edge_edits: Vec::new(),
            reshaped: SmallVec::new(),
            clobbered: SmallVec::new(),
            placeholders: Placeholders::default(),
            extended_ranges: SmallVec::new(),
            edited_sources: None,
        }
    }

    /// Adds an instruction. One that replaces its anchor also removes that.
    #[inline]
    pub fn insert(&mut self, insertion: Insertion) {
        if insertion.position == InsertPosition::Replace {
            self.remove(insertion.anchor);
        }
        self.insertions.push(insertion);
    }

    /// Removes `id`.
    #[inline]
    pub fn remove(&mut self, id: InstrId) {
        if !self.removes(id) {
            self.removals.push(id);
        }
    }

    /// Whether `id` is removed or replaced.
    #[inline]
    pub fn removes(&self, id: InstrId) -> bool {
        self.removals.contains(&id)
    }

    /// Whether it changes an instruction, a class or an edge, rather than only hints.
    #[inline]
    pub fn changes_code(&self) -> bool {
        self.insertions.len()
            + self.removals.len()
            + self.renames.len()
            + self.classes.len()
            + self.edge_edits.len()
            > 0
    }

    /// The insertions that replace `id`.
    pub(super) fn replacements(&self, id: InstrId) -> impl Iterator<Item = &Insertion> + Clone {
        self.insertions.iter().filter(move |insertion| insertion.replaces(id))
    }

    /// Whether any new instruction may write part of `reg`.
    pub(super) fn may_write(&self, reg: Reg) -> bool {
        self.insertions.iter().any(|insertion| access::may_write(&insertion.instr, reg))
    }

    /// The insertion, if the rewrite's only change to instructions is to edit one in place.
    #[inline]
    pub(super) fn as_single_edit(&self) -> Option<&Insertion> {
        match (&self.insertions[..], &self.removals[..]) {
            ([edit], &[removed]) if edit.anchor == removed && edit.is_in_place_edit() => Some(edit),
            _ => None,
        }
    }

    /// The indexes of the operands of the new instruction `instr` that may have changed.
    #[inline]
    pub(super) fn changed_indexes(&self, instr: &Instr) -> impl Iterator<Item = usize> + use<> {
        let (mut edited, mut all) = (self.edited_sources, 0..instr.operands.len());
        std::iter::from_fn(move || match &mut edited {
            Some(0) => None,
            Some(bits) => Some(std::mem::replace(bits, *bits & (*bits - 1)).trailing_zeros() as usize),
            None => all.next(),
        })
    }

    /// Calls `visit` with each occurrence of a virtual register.
    pub(super) fn for_each_vreg(&mut self, mut visit: impl FnMut(&mut VReg)) {
        let operands = self.insertions.iter_mut().flat_map(|insertion| &mut insertion.instr.operands);
        let regs = operands.filter_map(Operand::as_reg_mut).map(|operand| &mut operand.reg);
        let regs = regs.chain(&mut self.clobbered).chain(self.extended_ranges.iter_mut().map(|(_, reg)| reg));
        let mut visit_reg = |reg: &mut Reg| {
            if let Reg::Virt(vreg, _) = reg {
                visit(vreg);
            }
        };
        regs.for_each(&mut visit_reg);
        self.renames.iter_mut().chain(&mut self.hints).for_each(|(_, reg)| visit_reg(reg));
        self.renames.iter_mut().chain(&mut self.hints).for_each(|(vreg, _)| visit(vreg));
        self.classes.iter_mut().map(|(vreg, _)| vreg).chain(&mut self.reshaped).for_each(visit);
    }

    /// The lanes of `reg` that may hold any value afterwards.
    pub(super) fn clobbered_lanes(&self, reg: Reg) -> u64 {
        self.clobbered.iter().fold(0, |mask, &clobbered| mask | access::mask(clobbered, reg))
    }
}

/// Gives the new instruction `instr` the source location of `original`, and none of the attributes that
/// identify a single instruction.
pub fn inherit_location(instr: &mut Instr, original: &Instr) {
    (instr.origin, instr.debug_location) = (original.origin, original.debug_location);
    (instr.bundled, instr.attributes) = (false, None);
}

/// Whether `instr` is `x = COPY x`. In a replacement it asserts that `x` already holds the result.
#[inline]
pub fn is_identity_copy(instr: &Instr) -> bool {
    let (Opcode::COPY, [Operand::Reg(result), Operand::Reg(source), rest @ ..]) =
        (instr.opcode, &instr.operands[..])
    else {
        return false;
    };
    result.reg == source.reg
        && !source.flags.contains(RegFlags::UNDEF)
        && rest.iter().all(|operand| operand.is(RegFlags::IMPLICIT) && !operand.is(RegFlags::DEF))
}

/// A copy of `instr` that reads `new` wherever it read `old`; `None` if a subregister of `new` has no name.
pub fn rename_uses(function: &Function, instr: &Instr, old: VReg, new: Reg) -> Option<Instr> {
    let mut instr = instr.clone();
    for operand in instr.operands.iter_mut().filter_map(Operand::as_reg_mut) {
        if let Reg::Virt(vreg, sub) = operand.reg
            && vreg == old
            && !operand.flags.contains(RegFlags::DEF)
        {
            operand.reg = if sub == SubReg::NONE { new } else { access::part(function, new, sub)? };
            operand.flags -= RegFlags::KILLED;
        }
    }
    Some(instr)
}
