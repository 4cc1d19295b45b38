//! The pressure from reserved and live physical registers, which no rewrite of virtual registers changes.

use rustc_hash::FxHashSet;

use super::access;
use super::indexed_function::IndexedFunction;
use super::limits::Limits;
use super::slot_indexes::SlotIndexes;
use crate::mir::{Function, Reg};
use crate::target::{Bank, PhysReg};

/// The banks that have a register budget.
pub const BANKS: [Bank; 3] = [Bank::Vgpr, Bank::Agpr, Bank::Sgpr];

/// The index of `bank` in [`BANKS`].
pub(super) fn get_bank_index(bank: Bank) -> Option<usize> {
    BANKS.iter().position(|&other| other == bank)
}

/// The number of reserved registers within the budget of each of [`BANKS`].
pub(super) fn count_reserved_regs(function: &Function, limits: Limits) -> [u32; 3] {
    BANKS.map(|bank| {
        let regs = (0..limits.of(bank)).filter_map(|number| PhysReg::general(bank, number, 32));
        regs.filter(|&reg| function.info().reserved(reg) && !function.info().is_above_limit(reg)).count()
            as u32
    })
}

/// For each position and each of [`BANKS`], the 16-bit units that are reserved or live.
pub(super) fn compute_phys_reg_pressure(
    function: &IndexedFunction,
    indexes: &SlotIndexes,
    limits: Limits,
) -> Vec<[u32; 3]> {
    let reserved = count_reserved_regs(function, limits).map(|count| 2 * count);
    let mut pressure = vec![reserved; indexes.position_count() as usize + 1];
    let mut live_units = FxHashSet::default();
    for block in function.blocks() {
        let mut counts = reserved;
        let mut set_live = |counts: &mut [u32; 3], reg: Reg, is_live: bool| {
            let Reg::Phys(reg) = reg else { return };
            let Some(bank_index) = get_bank_index(reg.bank()) else { return };
            if !reg.is_general() || function.info().reserved(reg) {
                return;
            }
            for unit in reg.units() {
                if is_live {
                    counts[bank_index] += u32::from(live_units.insert(unit));
                } else {
                    counts[bank_index] -= u32::from(live_units.remove(&unit));
                }
            }
        };
        let live_outs =
            function.block(block).successors.iter().flat_map(|&next| &function.block(next).live_ins);
        live_outs.for_each(|&(reg, _)| set_live(&mut counts, Reg::Phys(reg), true));
        for id in function.instrs_back_from(function.last(block)) {
            let after = counts;
            access::writes(&function[id]).for_each(|def| set_live(&mut counts, def.reg, false));
            access::reads(&function[id]).for_each(|source| set_live(&mut counts, source.reg, true));
            // The minimum, because a copy to or from a physical register needs one register, not two.
            pressure[indexes.info(id).position as usize] =
                std::array::from_fn(|index| counts[index].min(after[index]));
        }
        live_units.clear();
    }
    pressure
}
