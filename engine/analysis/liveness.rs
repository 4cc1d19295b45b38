//! Liveness at one point, from a bounded scan of the block and the live-in lists of its successors.
//!
//! Results are lane masks relative to the queried register.

use super::access::{self, EXEC};
use super::indexed_function::{IndexedFunction, MAX_SCAN_INSTRS};
use super::scalar_regs::{self, ScalarRegSet};
use crate::mir::{BlockId, Form, Instr, InstrId, Reg, RegFlags, RegOperand};
use crate::target::{PhysReg, RegMask};

/// The lanes of `reg` that any of `operands` overlaps.
pub fn union_masks<'a>(operands: impl Iterator<Item = &'a RegOperand>, reg: Reg) -> u64 {
    operands.fold(0, |mask, operand| mask | access::mask(operand.reg, reg))
}

/// The dwords of `reg` that have a lane in `mask`. LLVM's masks don't specify the order of a dword's halves.
pub fn split_into_dwords(reg: PhysReg, mask: u64) -> impl Iterator<Item = PhysReg> {
    let lanes = (0..reg.halves).step_by(2).filter(move |lane| mask >> lane & 3 != 0);
    lanes.map(move |lane| PhysReg { first: reg.first + u16::from(lane), halves: reg.halves.min(2) })
}

/// The scalar dwords that one entry of a live-in list names.
pub fn get_listed_scalars((reg, mask): (PhysReg, u64)) -> ScalarRegSet {
    let all = scalar_regs::from_reg(Reg::Phys(reg));
    if all == 0 || reg.halves <= 2 || mask == u64::MAX {
        return all;
    }
    split_into_dwords(reg, mask).fold(0, |set, dword| set | scalar_regs::from_reg(Reg::Phys(dword)))
}

/// Whether `instr` may read registers that none of its operands names.
pub(super) fn has_unnamed_uses(instr: &Instr) -> bool {
    instr.opaque.is_some() || instr.opcode.returns_to_caller()
}

impl IndexedFunction<'_> {
    /// The lanes of `reg` that may be read after `id`, if the `ignored` instructions were removed.
    pub fn live_after(&self, id: InstrId, reg: Reg, ignored: &[InstrId]) -> u64 {
        self.scan_liveness(self.next(id), self.block_of(id), reg, ignored)
    }

    /// The lanes of `reg` that `id` or a later instruction may read, if the `ignored` instructions were removed.
    pub fn live_before(&self, id: InstrId, reg: Reg, ignored: &[InstrId]) -> u64 {
        self.scan_liveness(Some(id), self.block_of(id), reg, ignored)
    }

    /// Whether no result of `id` is read.
    pub fn is_unused(&self, id: InstrId) -> bool {
        access::writes(&self[id]).all(|def| match def.reg {
            Reg::Phys(reg) if def.flags.contains(RegFlags::DEAD) => !self.info().reserved(reg),
            // A PHI may read its own result.
            Reg::Virt(..) if self.is_stable(def.reg) => self.live_after(id, def.reg, &[id]) == 0,
            reg => self.live_after(id, reg, &[]) == 0,
        })
    }

    fn scan_liveness(&self, start: Option<InstrId>, block: BlockId, reg: Reg, ignored: &[InstrId]) -> u64 {
        match reg {
            Reg::None => return 0,
            Reg::Phys(phys_reg) if phys_reg.is_constant() => return 0,
            // Wave32 doesn't use the high half, though opcodes name all of `$exec`.
            Reg::Phys(PhysReg::EXEC) => return access::mask(Reg::Phys(self.subtarget().exec()), reg),
            Reg::Phys(phys_reg) if self.info().reserved(phys_reg) => return access::lanes(self, reg),
            Reg::Phys(phys_reg) if !self.is_ever_read(phys_reg) => {
                return self.live_out(block, reg, None, ignored);
            }
            Reg::Phys(_) => {}
            Reg::Virt(vreg, _) => {
                let is_use = |operand: &&RegOperand| {
                    operand.reg.as_vreg() == Some(vreg) && !operand.flags.contains(RegFlags::DEF)
                };
                let ignored_uses: usize =
                    ignored.iter().map(|&id| self[id].regs().filter(is_use).count()).sum();
                if self.use_count(vreg) <= ignored_uses {
                    return 0;
                }
                if self.is_stable(reg) {
                    return access::lanes(self, reg);
                }
            }
        }
        let (mut unresolved, mut live) = (access::lanes(self, reg), 0);
        // Once `$exec` changes, a vector write no longer covers every thread that holds the value.
        let (is_vector, mut has_same_exec) = (!access::is_scalar(self, reg), true);
        for (count, id) in self.instrs_from(start).filter(|id| !ignored.contains(id)).enumerate() {
            let instr = &self[id];
            if count == MAX_SCAN_INSTRS || instr.opaque.is_some() {
                return live | unresolved;
            }
            live |= unresolved & union_masks(access::reads(instr), reg);
            unresolved &= !live;
            if has_same_exec {
                unresolved &= !access::overwritten(instr, reg);
                has_same_exec = !(is_vector && access::may_write(instr, EXEC));
            }
            if unresolved == 0 {
                return live;
            }
        }
        live | unresolved & self.live_out(block, reg, start, ignored)
    }

    /// The lanes that a successor of `block` may read. The caller has handled the uses from `scanned_from` on.
    fn live_out(&self, block: BlockId, reg: Reg, scanned_from: Option<InstrId>, ignored: &[InstrId]) -> u64 {
        let (successors, all) = (&self.block(block).successors, access::lanes(self, reg));
        if successors.is_empty() {
            // A return doesn't name the callee-saved registers.
            let returns = self.last(block).is_some_and(|last| self[last].opcode.returns_to_caller());
            return if returns && self.form() == Form::Allocated { self.callee_saved_lanes(reg) } else { 0 };
        }
        match reg {
            Reg::Phys(_) if self.tracks_liveness() => {
                successors.iter().fold(0, |mask, &successor| mask | self.live_in(successor, reg))
            }
            Reg::Phys(phys_reg) if self.is_ever_read(phys_reg) => all,
            Reg::Phys(_) | Reg::None => 0,
            Reg::Virt(vreg, _) if self.use_count(vreg) > MAX_SCAN_INSTRS => all,
            Reg::Virt(vreg, _) => {
                let is_in_loop = self.loop_info().depth(block) > 0;
                let may_execute_later = |id| {
                    self.block_of(id) != block
                        || is_in_loop && scanned_from.is_none_or(|start| self.precedes(id, start))
                };
                let users = self.non_debug_users(vreg).into_iter();
                let users = users.filter(|&id| may_execute_later(id) && !ignored.contains(&id));
                all & union_masks(users.flat_map(|id| access::reads(&self[id])), reg)
            }
        }
    }

    /// Whether any of the lanes `mask` of the physical register `reg` may be defined just before `id`.
    pub fn is_defined_before(&self, id: InstrId, reg: Reg, mut mask: u64) -> bool {
        let ends_value = |operand: &&RegOperand| operand.flags.intersects(RegFlags::DEAD | RegFlags::KILLED);
        if mask & union_masks(access::reads(&self[id]), reg) != 0 {
            return true;
        }
        for (count, instr) in self.preceding(id).map(|id| &self[id]).enumerate() {
            mask &= !union_masks(access::writes(instr).filter(ends_value), reg);
            if mask & union_masks(access::writes(instr), reg) != 0 || count == MAX_SCAN_INSTRS {
                return mask != 0;
            }
            mask &= !union_masks(access::reads(instr).filter(ends_value), reg);
        }
        mask & self.live_in(self.block_of(id), reg) != 0
    }

    /// The lanes of `reg` in the live-in list of `block`.
    pub fn live_in(&self, block: BlockId, reg: Reg) -> u64 {
        let entries = self
            .block(block)
            .live_ins
            .iter()
            .filter(|&&(listed, _)| access::overlaps(Reg::Phys(listed), reg));
        let dwords = entries.flat_map(|&(listed, mask)| split_into_dwords(listed, mask));
        dwords.fold(0, |mask, dword| mask | access::mask(Reg::Phys(dword), reg))
    }

    /// The lanes of `reg` that the function must preserve for its caller.
    pub fn callee_saved_lanes(&self, reg: Reg) -> u64 {
        let (Reg::Phys(reg), false) = (reg, self.info().is_entry) else { return 0 };
        let Some(preserved) = RegMask::of_calling_convention(self.calling_convention()) else { return 0 };
        let halves = reg.units().map(|unit| PhysReg { first: unit as u16, halves: 1 }).enumerate();
        halves.fold(0, |mask, (lane, half)| mask | u64::from(preserved.preserves(half)) << lane)
    }
}
