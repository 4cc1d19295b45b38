//! The successors and branch probabilities that llc assumes when none are written.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::{BlockId, Function, Instr, Operand};
use crate::target::{Opcode, Property};

/// The probability of a certain event.
const ONE: u64 = 1 << 31;

/// Scales weights so that they sum to one, rounding as llc does.
pub(super) fn normalise(weights: &mut [(BlockId, u32)]) {
    let (count, sum) = (weights.len() as u64, weights.iter().map(|&(_, weight)| u64::from(weight)).sum());
    for (_, weight) in weights {
        let (part, whole) = if sum == 0 { (1, count) } else { (u64::from(*weight), sum) };
        *weight = ((part * ONE + whole / 2) / whole) as u32;
    }
}

/// The probability of each of `count` successors when nothing is known.
pub(super) fn even_share(count: usize) -> u32 {
    (ONE / count.max(1) as u64) as u32
}

impl Function {
    /// The blocks that `block`'s instructions name, then the next one if control can fall into it.
    pub fn implied_successors(&self, block: BlockId) -> Vec<BlockId> {
        let heads = self.instrs(block).map(|id| &self[id]).filter(|instr| !instr.bundled);
        let operands = heads
            .filter(|instr| !matches!(instr.opcode.name(), "PHI" | "G_PHI"))
            .flat_map(|instr| &instr.operands);
        let named = operands.filter_map(|operand| match operand {
            Operand::Block(target) => Some(*target),
            _ => None,
        });
        let next = self.blocks().nth(block.index() + 1).filter(|_| self.falls_through(block) != Some(false));
        let mut seen = FxHashSet::default();
        named.chain(next).filter(|&target| seen.insert(target)).collect()
    }

    /// Whether control can run off the end of `block`; `None` if it ends in an unknown opcode.
    pub fn falls_through(&self, block: BlockId) -> Option<bool> {
        for instr in self.instrs(block).rev().map(|id| &self[id]) {
            let opcode = self.written_opcode(instr)?;
            if opcode.has(Property::Barrier) {
                return Some(false);
            }
            if !instr.bundled && !opcode.has(Property::Debug) {
                break;
            }
        }
        Some(true)
    }

    /// The opcode, even of an instruction that is opaque only for its operands.
    pub(super) fn written_opcode(&self, instr: &Instr) -> Option<Opcode> {
        instr.opaque.map_or(Some(instr.opcode), |name| Opcode::from_name(self.text(name)))
    }

    /// `block`'s successors, each with its probability out of 2^31.
    pub fn edges(&self, block: BlockId) -> SmallVec<(BlockId, u32), 2> {
        let block = self.block(block);
        if block.probabilities.iter().map(|(target, _)| target).eq(&block.successors) {
            return block.probabilities.clone();
        }
        // An edge that was redirected takes over what is left of the written probabilities.
        let written = |target| block.probabilities.iter().find(|edge| edge.0 == target).map(|edge| edge.1);
        let known: u64 = block.successors.iter().filter_map(|&target| written(target)).map(u64::from).sum();
        let unknown = block.successors.iter().filter(|&&target| written(target).is_none()).count();
        let share = (ONE.saturating_sub(known) / unknown.max(1) as u64) as u32;
        let mut edges: SmallVec<_, _> =
            block.successors.iter().map(|&target| (target, written(target).unwrap_or(share))).collect();
        if unknown == 0 {
            normalise(&mut edges);
        }
        edges
    }
}
