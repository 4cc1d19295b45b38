//! A function's instructions: a doubly linked list per block, in one arena.

use std::ops::{Index, IndexMut};

use super::{BlockId, Function, Instr, InstrId};

/// The distance between the order keys of instructions that are appended.
const GAP: u64 = 1 << 30;

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub instr: Instr,
    /// How many bytes from its origin in the source spell it as we would; 0 if none do, as after any edit.
    pub text_length: u16,
    order: u64,
    prev: Option<InstrId>,
    next: Option<InstrId>,
    block: BlockId,
    present: bool,
}

/// The instructions of a block, from either end.
#[derive(Clone)]
struct Instrs<'a> {
    function: &'a Function,
    ends: Option<(InstrId, InstrId)>,
}

impl Iterator for Instrs<'_> {
    type Item = InstrId;

    fn next(&mut self) -> Option<InstrId> {
        let (first, last) = self.ends?;
        self.ends = self.function.next(first).filter(|_| first != last).zip(Some(last));
        Some(first)
    }
}

impl DoubleEndedIterator for Instrs<'_> {
    fn next_back(&mut self) -> Option<InstrId> {
        let (first, last) = self.ends?;
        self.ends = Some(first).zip(self.function.prev(last).filter(|_| first != last));
        Some(last)
    }
}

impl Index<InstrId> for Function {
    type Output = Instr;

    fn index(&self, id: InstrId) -> &Instr {
        &self.nodes[id.index()].instr
    }
}

impl IndexMut<InstrId> for Function {
    fn index_mut(&mut self, id: InstrId) -> &mut Instr {
        let node = &mut self.nodes[id.index()];
        node.text_length = 0;
        &mut node.instr
    }
}

impl Function {
    /// The instructions of a block, in order.
    pub fn instrs(&self, block: BlockId) -> impl DoubleEndedIterator<Item = InstrId> + Clone {
        Instrs { function: self, ends: self.first(block).zip(self.last(block)) }
    }

    /// Every instruction of the function, in layout order.
    pub fn all_instrs(&self) -> impl DoubleEndedIterator<Item = InstrId> + Clone {
        self.blocks().flat_map(|block| self.instrs(block))
    }

    /// The first instruction of a block.
    pub fn first(&self, block: BlockId) -> Option<InstrId> {
        self.block(block).first
    }

    /// The last instruction of a block.
    pub fn last(&self, block: BlockId) -> Option<InstrId> {
        self.block(block).last
    }

    /// The next instruction in the block. For a removed one, what was next when it was removed.
    pub fn next(&self, id: InstrId) -> Option<InstrId> {
        self.nodes[id.index()].next
    }

    /// The previous instruction in the block. For a removed one, what was before it when it was removed.
    pub fn prev(&self, id: InstrId) -> Option<InstrId> {
        self.nodes[id.index()].prev
    }

    /// The block that holds an instruction, or held it.
    pub fn block_of(&self, id: InstrId) -> BlockId {
        self.nodes[id.index()].block
    }

    /// False once the instruction has been removed.
    pub fn is_present(&self, id: InstrId) -> bool {
        self.nodes[id.index()].present
    }

    /// A key that grows along the block. An insertion may change keys, but never their order.
    pub fn order(&self, id: InstrId) -> u64 {
        self.nodes[id.index()].order
    }

    /// Whether `first` comes before `second`, which is in the same block.
    pub fn precedes(&self, first: InstrId, second: InstrId) -> bool {
        self.order(first) < self.order(second)
    }

    /// The number of instructions ever made; every [`InstrId`] indexes below it.
    pub fn instr_capacity(&self) -> usize {
        self.nodes.len()
    }

    /// Puts `instr` just before `place`.
    pub fn insert_before(&mut self, place: InstrId, instr: Instr) -> InstrId {
        debug_assert!(self.is_present(place));
        self.link(self.block_of(place), self.prev(place), Some(place), instr)
    }

    /// Puts `instr` just after `place`.
    pub fn insert_after(&mut self, place: InstrId, instr: Instr) -> InstrId {
        debug_assert!(self.is_present(place));
        self.link(self.block_of(place), Some(place), self.next(place), instr)
    }

    /// Puts `instr` at the end of a block.
    #[inline]
    pub fn push(&mut self, block: BlockId, instr: Instr) -> InstrId {
        self.link(block, self.last(block), None, instr)
    }

    /// Takes an instruction out of its block. It stays readable through its id.
    pub fn remove(&mut self, id: InstrId) {
        let node = &mut self.nodes[id.index()];
        if !std::mem::take(&mut node.present) {
            return;
        }
        let (block, prev, next, bundled) = (node.block, node.prev, node.next, node.instr.bundled);
        self.join(block, prev, next);
        // If it led a bundle, the next member must not join the instruction before.
        if let Some(next) = next {
            self.nodes[next.index()].instr.bundled &= bundled;
        }
    }

    #[inline]
    fn join(&mut self, block: BlockId, prev: Option<InstrId>, next: Option<InstrId>) {
        match prev {
            Some(prev) => self.nodes[prev.index()].next = next,
            None => self.blocks[block.index()].first = next,
        }
        match next {
            Some(next) => self.nodes[next.index()].prev = prev,
            None => self.blocks[block.index()].last = prev,
        }
    }

    #[inline(always)]
    fn link(
        &mut self,
        block: BlockId,
        prev: Option<InstrId>,
        next: Option<InstrId>,
        instr: Instr,
    ) -> InstrId {
        let id = InstrId::from_index(self.nodes.len());
        let base = prev.map_or(0, |prev| self.order(prev));
        self.nodes.push(Node { instr, text_length: 0, order: base + GAP, prev, next, block, present: true });
        self.join(block, prev, Some(id));
        self.join(block, Some(id), next);
        if next.is_some() {
            self.assign_order(id, base);
        }
        id
    }

    /// Dietz and Sleator's relabelling: takes in following instructions until their keys span more
    /// than the square of their count, and spreads them evenly. That is amortised O(log n).
    fn assign_order(&mut self, id: InstrId, base: u64) {
        let (mut count, mut bound) = (2, self.next(id));
        while let Some(next) = bound.filter(|&next| self.order(next) - base <= count * count) {
            (count, bound) = (count + 1, self.next(next));
        }
        let step = bound.map_or(GAP, |bound| (self.order(bound) - base) / count);
        let (mut order, mut current) = (base, Some(id));
        while let Some(id) = current.filter(|_| current != bound) {
            order += step;
            self.nodes[id.index()].order = order;
            current = self.next(id);
        }
    }
}
