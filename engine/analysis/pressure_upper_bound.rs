//! A one-pass upper bound on register pressure. Most functions fit it, and so need no live intervals.

use super::indexed_function::IndexedFunction;
use super::limits::Limits;
use super::phys_reg_pressure::{BANKS, count_reserved_regs, get_bank_index};
use super::slot_indexes::SlotIndexes;
use crate::mir::{Reg, RegFlags, VReg};
use crate::target::{Bank, PhysReg};

#[derive(Clone, Copy)]
struct Location {
    rank: u32,
    position: u32,
}

/// The first and last operand that names one dword.
#[derive(Clone, Copy, Default)]
struct OperandSpan {
    ends: Option<[Location; 2]>,
    /// Whether the dword is redefined, or read before its definition, and so may be live on a back edge.
    may_be_loop_carried: bool,
}

impl OperandSpan {
    fn add_operand(&mut self, location: Location, is_def: bool) {
        self.may_be_loop_carried |= is_def == self.ends.is_some();
        self.ends = Some([self.ends.map_or(location, |[first, _]| first), location]);
    }

    /// The first and last position at which the dword may be live.
    fn live_positions(self, indexes: &SlotIndexes) -> Option<(u32, u32)> {
        let [first, last] = self.ends?;
        let end = |from| {
            indexes.find_last_latch(from, last.rank).map_or(last.position, |rank| indexes.positions(rank).end)
        };
        Some(match indexes.outermost_header(first.rank) {
            Some(header) if self.may_be_loop_carried => {
                (indexes.positions(header).start, end(header.saturating_sub(1)))
            }
            _ => (first.position, end(first.rank)),
        })
    }
}

/// Whether `function` is within `limits` even if each dword is live from its first operand to its last.
pub(super) fn upper_bound_fits(function: &IndexedFunction, indexes: &SlotIndexes, limits: Limits) -> bool {
    // Dwords are numbered densely: the physical ones, then those of each virtual register.
    let phys_dwords = (0..PhysReg::UNITS as u16).step_by(2).map(|first| PhysReg { first, halves: 2 });
    let mut banks: Vec<_> = phys_dwords.map(|reg| reg.is_general().then(|| reg.bank())).collect();
    let mut vreg_starts = vec![banks.len()];
    for index in 0..function.vreg_count() {
        if let Some(class) = function.vreg(VReg::from_index(index)).class {
            let bank = class.bank().unwrap_or(Bank::Vgpr);
            banks.extend(std::iter::repeat_n(Some(bank), class.bits().div_ceil(32) as usize));
        }
        vreg_starts.push(banks.len());
    }
    let mut spans = vec![OperandSpan::default(); banks.len()];
    for (&block, rank) in indexes.blocks.iter().zip(0..) {
        let mut add_operand = |reg, position, is_def| {
            let dwords = |first: usize, halves: u8| first / 2..(first + usize::from(halves)).div_ceil(2);
            let named = match reg {
                Reg::None => None,
                Reg::Phys(reg) => spans.get_mut(dwords(reg.first.into(), reg.halves)),
                Reg::Virt(vreg, sub) => {
                    let whole = &mut spans[vreg_starts[vreg.index()]..vreg_starts[vreg.index() + 1]];
                    if sub.halves == 0 {
                        Some(whole)
                    } else {
                        whole.get_mut(dwords(sub.first.into(), sub.halves))
                    }
                }
            };
            named
                .into_iter()
                .flatten()
                .for_each(|span| span.add_operand(Location { rank, position }, is_def));
        };
        for &(reg, _) in &function.block(block).live_ins {
            add_operand(Reg::Phys(reg), indexes.positions(rank).start, true);
        }
        for (id, position) in function.instrs_from(function.first(block)).zip(indexes.positions(rank)) {
            for operand in function[id].regs() {
                add_operand(operand.reg, position, operand.flags.contains(RegFlags::DEF));
            }
        }
    }
    let mut deltas = vec![[0_i32; 3]; indexes.position_count() as usize + 2];
    for (span, bank) in spans.into_iter().zip(banks) {
        if let Some((first, last)) = span.live_positions(indexes)
            && let Some(bank_index) = bank.and_then(get_bank_index)
        {
            deltas[first as usize][bank_index] += 1;
            deltas[last as usize + 1][bank_index] -= 1;
        }
    }
    let mut used = count_reserved_regs(function, limits).map(|count| count as i32);
    deltas.into_iter().all(|delta| {
        used = std::array::from_fn(|index| used[index] + delta[index]);
        used.iter().zip(BANKS).all(|(&count, bank)| count <= limits.of(bank) as i32)
    })
}
