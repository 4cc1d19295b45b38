//! The control-flow graph and its depth-first orders. No algorithm here recurses.

use std::ops::Range;

use smallvec::SmallVec;

use crate::mir::{BlockId, Function};

/// A depth-first traversal of a graph of blocks. Preorder intervals answer ancestor queries in constant time.
pub(super) struct DepthFirstOrder {
    pub preorder: Vec<BlockId>,
    pub postorder: Vec<BlockId>,
    /// For each block, the range of `preorder` that holds its subtree; empty if it was not reached.
    subtrees: Vec<Range<u32>>,
}

impl DepthFirstOrder {
    pub fn new<'a>(
        block_count: usize,
        roots: impl IntoIterator<Item = BlockId>,
        children: impl Fn(BlockId) -> &'a [BlockId],
    ) -> Self {
        let (mut preorder, mut postorder) = (Vec::new(), Vec::new());
        let mut subtrees = vec![u32::MAX..u32::MAX; block_count];
        let mut stack: Vec<_> = roots.into_iter().map(|root| (root, 0)).collect();
        while let Some((block, child_index)) = stack.pop() {
            if child_index == 0 {
                subtrees[block.index()].start = preorder.len() as u32;
                preorder.push(block);
            }
            let Some(&child) = children(block).get(child_index) else {
                subtrees[block.index()].end = preorder.len() as u32;
                postorder.push(block);
                continue;
            };
            stack.push((block, child_index + 1));
            if subtrees[child.index()].start == u32::MAX {
                stack.push((child, 0));
            }
        }
        Self { preorder, postorder, subtrees }
    }

    /// The traversal of `function` from its entry block.
    fn from_entry(function: &Function) -> Self {
        let successors = |block| function.block(block).successors.as_slice();
        Self::new(function.block_count(), function.blocks().next(), successors)
    }

    /// Whether `block` is in the subtree of `ancestor`, which includes `ancestor`.
    pub fn is_ancestor(&self, ancestor: BlockId, block: BlockId) -> bool {
        self.subtrees[ancestor.index()].contains(&self.subtrees[block.index()].start)
    }

    /// The subtree of `root` in preorder. `root` must have been reached.
    pub fn subtree(&self, root: BlockId) -> &[BlockId] {
        let range = &self.subtrees[root.index()];
        &self.preorder[range.start as usize..range.end as usize]
    }
}

/// The predecessors and depth-first orders of a function's blocks.
pub struct Cfg {
    pub(super) predecessors: Vec<SmallVec<BlockId, 2>>,
    pub(super) order: DepthFirstOrder,
}

impl Cfg {
    /// Builds the graph from the successor lists of `function`.
    pub fn new(function: &Function) -> Self {
        let mut predecessors = vec![SmallVec::new(); function.block_count()];
        for block in function.blocks() {
            for successor in &function.block(block).successors {
                predecessors[successor.index()].push(block);
            }
        }
        Self { predecessors, order: DepthFirstOrder::from_entry(function) }
    }

    /// The reachable blocks in depth-first preorder, without building the predecessor lists.
    pub fn compute_preorder(function: &Function) -> Vec<BlockId> {
        DepthFirstOrder::from_entry(function).preorder
    }

    /// The predecessors of `block`, unreachable ones included.
    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.predecessors[block.index()]
    }

    /// The reachable blocks, each before its successors except along a back edge.
    pub fn reverse_postorder(&self) -> impl DoubleEndedIterator<Item = BlockId> {
        self.order.postorder.iter().rev().copied()
    }

    /// Whether a path leads from the entry block to `block`.
    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.order.is_ancestor(block, block)
    }
}
