//! The dominator tree, by the iterative algorithm of Cooper, Harvey and Kennedy.

use smallvec::SmallVec;

use super::cfg::{Cfg, DepthFirstOrder};
use crate::mir::BlockId;

/// The dominator tree of the reachable blocks.
pub struct DominatorTree {
    /// The immediate dominator of each block. The entry block is its own.
    parents: Vec<Option<BlockId>>,
    order: DepthFirstOrder,
}

impl DominatorTree {
    /// Computes the tree of `cfg`.
    pub fn new(cfg: &Cfg) -> Self {
        let parents = compute_immediate_dominators(cfg);
        let mut children = vec![SmallVec::<BlockId, 2>::new(); parents.len()];
        for &block in cfg.order.preorder.iter().skip(1) {
            children[parents[block.index()].expect("`block` is reachable").index()].push(block);
        }
        let entry = cfg.order.preorder.first().copied();
        Self { order: DepthFirstOrder::new(parents.len(), entry, |block| &children[block.index()]), parents }
    }

    /// The immediate dominator of `block`; `None` for the entry block and for unreachable blocks.
    pub fn immediate_dominator(&self, block: BlockId) -> Option<BlockId> {
        self.parents[block.index()].filter(|&parent| parent != block)
    }

    /// Whether every path from the entry to `block` passes `dominator`.
    pub fn dominates(&self, dominator: BlockId, block: BlockId) -> bool {
        dominator == block || self.order.is_ancestor(dominator, block)
    }
}

fn compute_immediate_dominators(cfg: &Cfg) -> Vec<Option<BlockId>> {
    let mut postorder_numbers = vec![0; cfg.predecessors.len()];
    for (number, block) in cfg.order.postorder.iter().enumerate() {
        postorder_numbers[block.index()] = number;
    }
    let mut parents = vec![None; cfg.predecessors.len()];
    let Some(&entry) = cfg.order.preorder.first() else { return parents };
    parents[entry.index()] = Some(entry);
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for block in cfg.reverse_postorder().skip(1) {
            let intersect = |mut first: BlockId, mut second: BlockId| {
                while first != second {
                    if postorder_numbers[first.index()] > postorder_numbers[second.index()] {
                        std::mem::swap(&mut first, &mut second);
                    }
                    first = parents[first.index()].expect("an ancestor of a processed block is processed");
                }
                first
            };
            // Last predecessor first: in a chain of early exits each intersection then takes one step.
            let predecessors = cfg.predecessors(block).iter().rev().copied();
            let parent = predecessors.filter(|other| parents[other.index()].is_some()).reduce(intersect);
            has_changed |= std::mem::replace(&mut parents[block.index()], parent) != parent;
        }
    }
    parents
}
