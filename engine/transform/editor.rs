//! The primitive edits of a function. Each keeps the analyses consistent and appends to the edit log.

use std::ops::Deref;

use rustc_hash::FxHashMap;

use super::placeholders::SpillSlotKind;
use crate::analysis::{Edit, FunctionAnalyses, access};
use crate::mir::{BlockId, Function, Instr, InstrId, Operand, Reg, RegFlags, RegOperand, VReg};

/// Exclusive access to a function. Dereferences to its [`FunctionAnalyses`]; only this module's siblings edit it.
pub struct Editor<'f> {
    pub(super) analyses: FunctionAnalyses<'f>,
    /// The spill slots that the current pass has created, by frame index.
    pub(super) new_spill_slots: FxHashMap<i32, SpillSlotKind>,
}

impl<'f> Deref for Editor<'f> {
    type Target = FunctionAnalyses<'f>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.analyses
    }
}

impl<'f> Editor<'f> {
    /// Starts editing `function`. `max_vgprs` overrides the VGPR budget that LLVM derives.
    pub fn new(function: &'f mut Function, max_vgprs: Option<u32>) -> Self {
        Self { analyses: FunctionAnalyses::new(function, max_vgprs), new_spill_slots: FxHashMap::default() }
    }

    /// The function, for changes that no analysis indexes: classes, hints, live-in lists, stack objects and strings.
    pub(super) fn unindexed_mut(&mut self) -> &mut Function {
        self.analyses.split_for_edit().0
    }

    /// Creates a virtual register with the class, bank and type of `template`, which may be a placeholder.
    pub(super) fn clone_vreg(&mut self, template: VReg) -> VReg {
        let (function, indexes) = self.analyses.split_for_edit();
        let vreg = function.clone_vreg(template);
        indexes.use_def.grow(function.vreg_count());
        vreg
    }

    pub(super) fn insert_before(&mut self, anchor: InstrId, instr: Instr) -> InstrId {
        self.insert_with(|function| function.insert_before(anchor, instr))
    }

    pub(super) fn insert_after(&mut self, anchor: InstrId, instr: Instr) -> InstrId {
        self.insert_with(|function| function.insert_after(anchor, instr))
    }

    pub(super) fn append(&mut self, block: BlockId, instr: Instr) -> InstrId {
        self.insert_with(|function| function.push(block, instr))
    }

    fn insert_with(&mut self, insert: impl FnOnce(&mut Function) -> InstrId) -> InstrId {
        let (function, indexes) = self.analyses.split_for_edit();
        let id = insert(function);
        indexes.use_def.add_instr(id, &function[id]);
        if let Some(usage) = indexes.usage.get_mut() {
            usage.add_instr(id, &function[id]);
        }
        indexes.edit_log.record_instr(function, id);
        id
    }

    /// Replaces the instruction `id`, which keeps its id. Returns the old instruction.
    pub(super) fn replace(&mut self, id: InstrId, instr: Instr) -> Instr {
        let (function, indexes) = self.analyses.split_for_edit();
        indexes.use_def.replace_instr(id, &(*function)[id], &instr);
        if let Some(usage) = indexes.usage.get_mut() {
            usage.add_instr(id, &instr);
        }
        let old = std::mem::replace(&mut function[id], instr);
        indexes.edit_log.record_replacement(function, id, &old);
        old
    }

    pub(super) fn remove(&mut self, id: InstrId) {
        let (function, indexes) = self.analyses.split_for_edit();
        indexes.edit_log.record_instr(function, id);
        indexes.use_def.remove_instr(id, &(*function)[id]);
        function.remove(id);
    }

    /// Sets the successors of `block`. The caller updates its branches.
    pub(super) fn set_successors(&mut self, block: BlockId, successors: Vec<BlockId>) {
        let (function, indexes) = self.analyses.split_for_edit();
        let old = &function.block(block).successors;
        for (targets, others) in [(old, &successors), (&successors, old)] {
            let changed = targets.iter().filter(|target| !others.contains(target));
            indexes.edit_log.edits.extend(changed.map(|&target| Edit::Edge(target)));
        }
        indexes.control_flow = Default::default();
        function.block_mut(block).successors = successors;
    }

    /// Clears `flag`, which is `KILLED` or `DEAD`, on the operands of `id` that overlap `reg`.
    pub(super) fn clear_flag(&mut self, id: InstrId, reg: Reg, flag: RegFlags) {
        let has_flag =
            |operand: &RegOperand| operand.flags.intersects(flag) && access::overlaps(operand.reg, reg);
        // Mutable access discards the source text of the instruction, from which it is otherwise printed.
        if self[id].regs().any(has_flag) {
            let operands = self.unindexed_mut()[id].operands.iter_mut().filter_map(Operand::as_reg_mut);
            operands.filter(|operand| has_flag(operand)).for_each(|operand| operand.flags -= flag);
        }
    }

    /// Clears `killed` and `dead` on all operands of `vreg`.
    pub(super) fn clear_kill_flags(&mut self, vreg: VReg) {
        if self.analyses.split_for_edit().1.use_def.take_kill_flag(vreg) {
            self.users(vreg).into_iter().for_each(|id| self.clear_flag(id, vreg.into(), RegFlags::KILLED));
        }
        for index in 0..self.defs(vreg).len() {
            self.clear_flag(self.defs(vreg)[index], vreg.into(), RegFlags::DEAD);
        }
    }
}
