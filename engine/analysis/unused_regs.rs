//! The SGPRs that an allocated function doesn't use, and the effect of using one on occupancy.

use super::indexed_function::IndexedFunction;
use crate::mir::{Form, Reg};
use crate::target::{Bank, PhysReg, RegClass};

/// The SGPRs at the top of the budget that llc may still need, for frame set-up and long branches.
const LLC_SCRATCH_SGPRS: u32 = 4;
const MAX_REGS_PER_BANK: u32 = 256;

impl IndexedFunction<'_> {
    fn is_phys_reg_used(&self, reg: PhysReg) -> bool {
        let mut arguments = self.blocks().take(1).flat_map(|entry| &self.block(entry).live_ins);
        self.is_ever_read(reg)
            || self.usage().is_defined(reg)
            || arguments.any(|(live_in, _)| live_in.overlaps(reg))
    }

    /// The lowest SGPR or tuple of `class` that a rule may use anywhere in the function. Only an allocated
    /// entry function has one, since the caller of any other may use all of them.
    pub fn find_unused_sgpr(&self, class: RegClass) -> Option<PhysReg> {
        if self.form() != Form::Allocated || !self.info().is_entry {
            return None;
        }
        let last_number = self.get_budget().sgprs.checked_sub(LLC_SCRATCH_SGPRS + class.bits() / 32)?;
        (0..=last_number).filter_map(|number| PhysReg::general(Bank::Sgpr, number, class.bits())).find(
            |&reg| {
                class.contains(reg)
                    && !self.is_phys_reg_used(reg)
                    && self.is_stable(Reg::Phys(reg))
                    && !self.info().reserved(reg)
            },
        )
    }

    /// The most waves per execution unit that using `reg` could cost. `None` unless the function is
    /// allocated and `reg` is an SGPR or a tuple of them.
    pub fn compute_occupancy_loss(&self, reg: PhysReg) -> Option<u32> {
        if self.form() != Form::Allocated || !reg.is_general() || reg.bank() != Bank::Sgpr {
            return None;
        }
        let [vgprs, agprs, sgprs] = [Bank::Vgpr, Bank::Agpr, Bank::Sgpr].map(|bank| {
            let mut regs =
                (0..MAX_REGS_PER_BANK).rev().filter_map(|number| PhysReg::general(bank, number, 32));
            regs.find(|&reg| self.is_phys_reg_used(reg)).map_or(0, |reg| reg.number() + 1)
        });
        let (budget, end) = (self.get_budget(), reg.number() + reg.bits().div_ceil(32));
        if end <= sgprs {
            return Some(0);
        }
        let get_occupancy = |sgprs| budget.occupancy(self.subtarget(), vgprs, agprs, sgprs);
        // llc may add fewer SGPRs than the budget reserves, so the current occupancy assumes that it adds none.
        Some(get_occupancy(sgprs.saturating_sub(budget.reserved_sgprs)).saturating_sub(get_occupancy(end)))
    }
}
