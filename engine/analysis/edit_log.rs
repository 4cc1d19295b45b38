//! The log of edits from which the incremental analyses update themselves.

use std::cell::Cell;

use crate::mir::{BlockId, Function, Instr, InstrId, RegOperand, VReg};

/// One entry of the [`EditLog`].
#[derive(Clone, Copy, Debug)]
pub enum Edit {
    /// An instruction was inserted, replaced or removed.
    Instr {
        /// The instruction.
        id: InstrId,
        /// Its block.
        block: BlockId,
        /// Its predecessor in the block at the time of the edit.
        previous: Option<InstrId>,
    },
    /// An edge to the block was added or removed.
    Edge(BlockId),
    /// An operand with the register was added or removed. Only recorded while live intervals exist.
    VReg(VReg),
}

/// An append-only list of edits. Each consumer stores the length up to which it has applied them.
#[derive(Default)]
pub(crate) struct EditLog {
    pub edits: Vec<Edit>,
    pub records_vregs: Cell<bool>,
}

impl EditLog {
    /// Records that `id` has been inserted, or is about to be removed.
    #[inline]
    pub fn record_instr(&mut self, function: &Function, id: InstrId) {
        self.record_position(function, id);
        if self.records_vregs.get() {
            self.record_operands(function[id].regs());
        }
    }

    /// Records that the instruction at `id` has replaced `old`.
    #[inline]
    pub fn record_replacement(&mut self, function: &Function, id: InstrId, old: &Instr) {
        self.record_position(function, id);
        if !self.records_vregs.get() {
            return;
        }
        let new = &function[id];
        let is_same_kind = (old.opcode, old.bundled) == (new.opcode, new.bundled);
        for (instr, other) in [(old, new), (new, old)] {
            let is_unchanged = |operand| is_same_kind && other.regs().any(|candidate| candidate == operand);
            self.record_operands(instr.regs().filter(|&operand| !is_unchanged(operand)));
        }
    }

    #[inline]
    fn record_position(&mut self, function: &Function, id: InstrId) {
        self.edits.push(Edit::Instr { id, block: function.block_of(id), previous: function.prev(id) });
    }

    fn record_operands<'a>(&mut self, operands: impl Iterator<Item = &'a RegOperand>) {
        self.edits.extend(operands.filter_map(|operand| operand.reg.as_vreg()).map(Edit::VReg));
    }
}
