//! How many registers of each bank a function may use.

use crate::mir::Function;
use crate::target::{Bank, Budget};

/// A function's register budget.
#[derive(Clone, Copy, Debug)]
pub struct Limits(pub(super) Budget);

impl Limits {
    /// The budget that LLVM derives, with `max_vgprs` in place of its VGPRs if given.
    pub fn new(function: &Function, max_vgprs: Option<u32>) -> Self {
        let budget = function.get_budget();
        Self(Budget { vgprs: max_vgprs.unwrap_or(budget.vgprs), ..budget })
    }

    /// The VGPRs of the budget that cost no waves with the least favourable size of work group.
    pub fn vgprs_at_no_cost(self) -> u32 {
        self.0.free_vgprs.min(self.0.vgprs)
    }

    /// The allocator uses the bank's registers below this number.
    pub fn of(self, bank: Bank) -> u32 {
        match bank {
            Bank::Sgpr => self.0.sgprs,
            Bank::Vgpr => self.0.vgprs,
            Bank::Agpr => self.0.agprs,
            Bank::Special => 0,
        }
    }
}
