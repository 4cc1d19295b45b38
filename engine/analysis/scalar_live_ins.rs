//! The scalar registers of each live-in list that are still live, by backward dataflow.

use super::access;
use super::edit_log::Edit;
use super::indexed_function::IndexedFunction;
use super::liveness::{get_listed_scalars, has_unnamed_uses};
use super::scalar_regs::{self, ScalarRegSet};
use crate::mir::BlockId;

/// The most iterations of the dataflow. Only loops nested about as deep need more.
const MAX_ITERATIONS: usize = 32;

/// The transfer function of one block.
#[derive(Clone, Copy, Default)]
struct GenKill {
    /// The dwords that it reads before it writes them.
    read: ScalarRegSet,
    overwritten: ScalarRegSet,
}

impl GenKill {
    fn new(function: &IndexedFunction, block: BlockId) -> Self {
        let mut result = Self::default();
        for instr in function.instrs_from(function.first(block)).map(|id| &function[id]) {
            let named = access::reads(instr).fold(0, |set, source| set | scalar_regs::from_reg(source.reg));
            result.read |=
                !result.overwritten & if has_unnamed_uses(instr) { ScalarRegSet::MAX } else { named };
            for def in access::writes(instr) {
                let (dwords, all) = (scalar_regs::from_reg(def.reg), || access::lanes(function, def.reg));
                if dwords != 0 && all() > 1 && access::overwritten(instr, def.reg) == all() {
                    result.overwritten |= dwords;
                }
            }
        }
        result
    }
}

/// A cache of the transfer functions. An edit invalidates that of its block.
#[derive(Default)]
pub(super) struct ScalarLiveInAnalysis {
    transfers: Vec<Option<GenKill>>,
    applied_edit_count: usize,
}

impl ScalarLiveInAnalysis {
    /// The live dwords by block; `None` if the dataflow doesn't converge within `MAX_ITERATIONS`.
    pub fn solve(&mut self, function: &IndexedFunction) -> Option<Vec<ScalarRegSet>> {
        self.transfers.resize(function.block_count(), None);
        for edit in &function.edits()[self.applied_edit_count..] {
            if let Edit::Instr { block, .. } = edit {
                self.transfers[block.index()] = None;
            }
        }
        self.applied_edit_count = function.edits().len();
        let summarize = |block: BlockId| {
            let transfer =
                *self.transfers[block.index()].get_or_insert_with(|| GenKill::new(function, block));
            let listed =
                function.block(block).live_ins.iter().fold(0, |set, &entry| set | get_listed_scalars(entry));
            (block, transfer, listed)
        };
        let postorder: Vec<_> = function.cfg().reverse_postorder().rev().map(summarize).collect();
        let mut live_ins = vec![0; function.block_count()];
        for _ in 0..MAX_ITERATIONS {
            let mut has_changed = false;
            for &(block, transfer, listed) in &postorder {
                let live_out =
                    function.block(block).successors.iter().fold(0, |set, next| set | live_ins[next.index()]);
                let live_in: ScalarRegSet = listed & (transfer.read | live_out & !transfer.overwritten);
                has_changed |= std::mem::replace(&mut live_ins[block.index()], live_in) != live_in;
            }
            if !has_changed {
                return Some(live_ins);
            }
        }
        None
    }
}
