//! The registers that LLVM reserves, as `SIRegisterInfo::getReservedRegs` defines them.
//!
//! A reserved register appears in no live-in list, yet may carry a value, so it is always live.

use super::{Function, Reg, RegFlags, RegisterLimits};
use crate::target::{Budget, Feature, PhysReg, PhysRegSet, STACK_ALIGNMENT};

impl Function {
    /// Forgets the registers that the text names or shows to be reserved.
    pub(crate) fn clear_reserved_registers(&mut self) {
        self.info.reserved = Default::default();
    }

    /// The register budget that LLVM derives from the cpu and the attributes.
    pub fn get_budget(&self) -> Budget {
        let lds_bytes = self.info.field("ldsSize").and_then(|size| size.parse().ok()).unwrap_or(0);
        let budget =
            Budget::new(&self.subtarget, &self.calling_convention, lds_bytes, |key| self.attribute(key));
        match self.compiler_facts().and_then(|facts| facts.register_limits) {
            Some(RegisterLimits { sgprs, vgprs, agprs }) => Budget { sgprs, vgprs, agprs, ..budget },
            None => budget,
        }
    }

    /// Adds the reserved registers that `machineFunctionInfo` does not name. `max_alignment` is the frame's.
    pub(super) fn derive_reserved_registers(&mut self, max_alignment: u64) {
        let Budget { sgprs, mut vgprs, agprs, .. } = self.get_budget();
        // The budget leaves out the last VGPR for copies between AGPRs, unless the function names another.
        let copies_through_vgpr =
            self.subtarget.has(Feature::MAI_INSTS) && !self.subtarget.has(Feature::GFX90A_INSTS);
        if copies_through_vgpr && self.info.field("vgprForAGPRCopy").is_some_and(|name| !name.is_empty()) {
            vgprs += 1;
        }
        self.info.register_limits = Some(RegisterLimits { sgprs, vgprs, agprs });
        if self.has_base_pointer(max_alignment) {
            self.info.reserved.insert(PhysReg::base_pointer());
        }
        if self.tracks_liveness {
            self.reserve_untracked_registers();
        }
    }

    fn has_base_pointer(&self, max_alignment: u64) -> bool {
        let is_bottom_of_stack = self.info.is_entry || self.info.field("isChainFunction") == Some("true");
        let is_forced = ["stackrealign", "alignstack"].into_iter().any(|key| self.attribute(key).is_some())
            && self.attribute("no-realign-stack").is_none();
        !is_bottom_of_stack && (is_forced || max_alignment > STACK_ALIGNMENT)
    }

    /// Reserves each register that a block reads with no definition and no live-in entry. LLVM's verifier allows
    /// that only for reserved registers, and MIR omits some of those, such as the AGPRs that hold spilled VGPRs.
    fn reserve_untracked_registers(&mut self) {
        let mut untracked = Vec::new();
        for block in self.blocks().skip(1) {
            let mut defined = PhysRegSet::from_iter(self.block(block).live_ins.iter().map(|&(reg, _)| reg));
            for instr in self.instrs(block).map(|id| &self[id]) {
                // In reverse, because results come first and are written last.
                for operand in instr.operands.iter().rev().filter_map(super::Operand::as_reg) {
                    let Reg::Phys(reg) = operand.reg else { continue };
                    if operand.flags.contains(RegFlags::DEF) {
                        defined.insert(reg);
                    } else if !defined.overlaps(reg)
                        && reg.is_general()
                        && !operand.flags.intersects(RegFlags::UNDEF | RegFlags::INTERNAL)
                        && !instr.opcode.has(crate::target::Property::Debug)
                    {
                        untracked.push(reg);
                    }
                }
            }
        }
        self.info.reserved.extend(untracked);
    }
}
