//! The loop nesting forest, by Havlak's algorithm. It includes irreducible loops.
//!
//! A loop is identified by its header, the target of a back edge of the depth-first traversal.

use std::sync::OnceLock;

use smallvec::SmallVec;

use super::access::{self, EXEC};
use super::cfg::{Cfg, DepthFirstOrder};
use crate::mir::{BlockId, Function};
use crate::target::Property;

/// An edge to an ancestor in the depth-first traversal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BackEdge {
    /// The target.
    pub header: BlockId,
    /// The source.
    pub latch: BlockId,
}

/// The loops of a function.
pub struct LoopInfo {
    /// Grouped by header, in reverse postorder of the headers.
    back_edges: Vec<BackEdge>,
    is_header: Vec<bool>,
    /// For each block, the header of the innermost loop that contains it and that it doesn't head.
    parents: Vec<Option<BlockId>>,
    depths: Vec<u32>,
    /// The traversal of the forest that `parents` defines.
    forest: DepthFirstOrder,
    /// For each header, whether lanes may exit its loop in different iterations.
    is_divergent: OnceLock<Vec<bool>>,
}

impl LoopInfo {
    /// Finds the loops of `cfg`.
    pub fn new(cfg: &Cfg) -> Self {
        let block_count = cfg.predecessors.len();
        let (mut back_edges, mut is_header) = (Vec::new(), vec![false; block_count]);
        for header in cfg.reverse_postorder() {
            for &latch in cfg.predecessors(header).iter().filter(|&&from| cfg.order.is_ancestor(header, from))
            {
                back_edges.push(BackEdge { header, latch });
                is_header[header.index()] = true;
            }
        }
        let parents = compute_parents(cfg, &is_header);
        let (mut depths, mut roots) = (vec![0; block_count], Vec::new());
        let mut children = vec![SmallVec::<BlockId, 2>::new(); block_count];
        for &block in &cfg.order.preorder {
            let (parent, heads_loop) = (parents[block.index()], is_header[block.index()]);
            depths[block.index()] = parent.map_or(0, |parent| depths[parent.index()]) + u32::from(heads_loop);
            match parent {
                Some(parent) => children[parent.index()].push(block),
                None if heads_loop => roots.push(block),
                None => {}
            }
        }
        let forest = DepthFirstOrder::new(block_count, roots, |block| &children[block.index()]);
        Self { back_edges, is_header, parents, depths, forest, is_divergent: OnceLock::new() }
    }

    /// The back edges, grouped by header, in reverse postorder of the headers.
    pub fn back_edges(&self) -> &[BackEdge] {
        &self.back_edges
    }

    /// The number of loops that contain `block`.
    pub fn depth(&self, block: BlockId) -> u32 {
        self.depths[block.index()]
    }

    /// The headers of the loops that contain `block`, innermost first.
    pub fn enclosing_headers(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        let innermost = if self.is_header[block.index()] { Some(block) } else { self.parents[block.index()] };
        std::iter::successors(innermost, |header| self.parents[header.index()])
    }

    /// Whether the loop of `header` contains `block`.
    pub fn contains(&self, header: BlockId, block: BlockId) -> bool {
        self.forest.is_ancestor(header, block)
    }

    /// The blocks of the loop of `header`, those of nested loops included.
    pub fn blocks(&self, header: BlockId) -> &[BlockId] {
        self.forest.subtree(header)
    }

    /// Whether a loop contains both `inside` blocks but not `outside`, and has a divergent exit.
    pub fn exits_divergent_loop(&self, function: &Function, inside: [BlockId; 2], outside: BlockId) -> bool {
        self.exited_headers(inside[0], outside).any(|header| {
            let is_divergent = self.is_divergent.get_or_init(|| self.find_divergent_loops(function));
            is_divergent[header.index()] && self.contains(header, inside[1])
        })
    }

    /// The headers of the loops that contain `from` but not `to`.
    fn exited_headers(&self, from: BlockId, to: BlockId) -> impl Iterator<Item = BlockId> {
        self.enclosing_headers(from).take_while(move |&header| !self.contains(header, to))
    }

    fn find_divergent_loops(&self, function: &Function) -> Vec<bool> {
        let mut is_divergent = vec![false; function.block_count()];
        for block in function.blocks() {
            let instrs = function.instrs(block).rev().map(|id| &function[id]);
            let branches_on_exec = instrs
                .filter(|instr| !access::is_debug(instr))
                .take_while(|instr| instr.opcode.has(Property::Terminator) || instr.opaque.is_some())
                .any(|instr| access::may_read(function, instr, EXEC) || access::may_write(instr, EXEC));
            if !branches_on_exec {
                continue;
            }
            for &successor in &function.block(block).successors {
                self.exited_headers(block, successor).for_each(|header| is_divergent[header.index()] = true);
            }
        }
        is_divergent
    }
}

/// Collapses loops from the innermost outwards. A collapsed loop is represented by its header in a
/// union-find structure, and its predecessors are the sources of the edges that enter it.
fn compute_parents(cfg: &Cfg, is_header: &[bool]) -> Vec<Option<BlockId>> {
    let mut parents = vec![None; is_header.len()];
    if !is_header.contains(&true) {
        return parents;
    }
    let mut representatives: Vec<_> = (0..is_header.len()).map(BlockId::from_index).collect();
    let mut predecessors = cfg.predecessors.clone();
    for &header in cfg.order.preorder.iter().rev().filter(|block| is_header[block.index()]) {
        let mut worklist = std::mem::take(&mut predecessors[header.index()]);
        while let Some(mut block) = worklist.pop() {
            if !cfg.order.is_ancestor(header, block) {
                predecessors[header.index()].push(block);
                continue;
            }
            while representatives[block.index()] != block {
                representatives[block.index()] = representatives[representatives[block.index()].index()];
                block = representatives[block.index()];
            }
            if block != header {
                representatives[block.index()] = header;
                parents[block.index()] = Some(header);
                worklist.append(&mut predecessors[block.index()]);
            }
        }
    }
    parents
}
