//! The values of the physical scalar registers at each program point: constants, copies and lane masks.
//!
//! Two values are comparable if they come from one point, or if the point of one dominates that of the other.

mod bdd;
mod solver;
mod state;
mod transfer;

pub use bdd::Bdd;
pub use solver::{ProgramPoint, ScalarValueAnalysis};
pub use transfer::{Dwords, materialized_constant};

use super::indexed_function::IndexedFunction;
use super::scalar_regs::{self, ScalarRegSet};
use crate::mir::{BlockId, InstrId, Operand};
use crate::target::{Bank, PhysReg, Property};

/// The most dominators that [`ScalarValueAnalysis::has_active_lane`] examines.
const MAX_DOMINATORS: usize = 256;

impl ScalarValueAnalysis {
    /// The value of `reg` at `point`, if each of its dwords has one.
    pub fn get_value(
        &mut self,
        function: &IndexedFunction,
        point: ProgramPoint,
        reg: PhysReg,
    ) -> Option<Dwords> {
        scalar_regs::dword_indexes(reg)?;
        self.get_state(function, point)?.get_dwords(reg).map(|value| Some(value?.bdd)).collect()
    }

    /// The unreserved SGPR or tuple that has held `value` for longest at `point`.
    pub fn find_reg_with_value(
        &mut self,
        function: &IndexedFunction,
        point: ProgramPoint,
        value: &[Bdd],
    ) -> Option<PhysReg> {
        let (state, bits) = (self.get_state(function, point)?, 32 * value.len() as u32);
        let (class, &first_dword) = (function.subtarget().class_for(Bank::Sgpr, bits)?, value.first()?);
        let with_timestamp = |reg| {
            let timestamp = state.get_dwords(reg).zip(value).try_fold(0, |latest, (actual, &expected)| {
                Some(actual.filter(|actual| actual.bdd == expected)?.timestamp.max(latest))
            });
            Some((timestamp?, reg))
        };
        let candidates = state
            .iter(scalar_regs::SGPRS)
            .filter(|(_, dword)| dword.bdd == first_dword)
            .filter_map(|(index, _)| PhysReg::general(Bank::Sgpr, index.into(), bits))
            .filter(|&reg| class.contains(reg) && !function.info().reserved(reg));
        candidates.filter_map(with_timestamp).min().map(|(_, reg)| reg)
    }

    /// Whether `$exec` is provably nonzero before `id`: it includes the lanes at the entry of a kernel, or
    /// those of a dominator that is only entered with a nonzero `$exec`.
    pub fn has_active_lane(&mut self, function: &IndexedFunction, id: InstrId) -> Option<bool> {
        let exec = function.subtarget().exec();
        let current = self.get_value(function, ProgramPoint::Before(id), exec)?;
        let parent = |&block: &BlockId| function.dominators().immediate_dominator(block);
        let dominators = std::iter::successors(Some(function.block_of(id)), parent).take(MAX_DOMINATORS);
        for block in dominators.filter(|&block| is_entered_with_active_lane(function, block)) {
            let nonzero = self.get_value(function, ProgramPoint::BlockStart(block), exec)?;
            if nonzero.iter().zip(&current).all(|(&subset, &superset)| self.bdds.is_subset(subset, superset))
            {
                return Some(true);
            }
        }
        Some(false)
    }

    /// Panics if a constant at the end of a solved block differs from that of a recomputed analysis.
    pub(super) fn verify(&self, function: &IndexedFunction) {
        // The queries run on a clone, so that debug and release builds consume the same fuel.
        let (mut actual, mut expected) = (self.clone(), Self::new(function));
        for &block in self.solved_blocks() {
            let point = ProgramPoint::BlockEnd(block);
            let Some(actual_state) = actual.get_state(function, point).cloned() else { continue };
            let Some(expected_state) = expected.get_state(function, point).cloned() else { continue };
            for (index, value) in actual_state.iter(ScalarRegSet::MAX) {
                let Some(constant) = actual.bdds.as_constant(value.bdd) else { continue };
                let recomputed =
                    expected_state.get(index).and_then(|value| expected.bdds.as_constant(value.bdd));
                assert_eq!(Some(constant), recomputed, "stale value of scalar dword {index} after {block:?}");
            }
        }
    }
}

/// Whether the only edge into `block` is taken only if `$exec` is nonzero.
fn is_entered_with_active_lane(function: &IndexedFunction, block: BlockId) -> bool {
    let predecessor = match (block.index(), function.cfg().predecessors(block)) {
        (0, []) => return function.calling_convention() == "amdgpu_kernel",
        (1.., &[only]) if function.block(only).successors.len() == 2 => only,
        _ => return false,
    };
    let instrs = function.instrs_back_from(function.last(predecessor)).map(|id| &function[id]);
    let branches: Vec<_> = instrs.take_while(|instr| instr.opcode.has(Property::Branch)).collect();
    let Some((conditional, later)) = branches.split_last() else { return false };
    let is_target = conditional.operands.first() == Some(&Operand::Block(block));
    later.iter().all(|branch| branch.opcode.has(Property::Barrier))
        && function.subtarget().branch_test(conditional.opcode)
            == Some((function.subtarget().exec(), !is_target))
}
