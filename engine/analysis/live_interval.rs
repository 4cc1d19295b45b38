//! The live interval of one virtual register. All masks are lane masks, with one bit per 16 bits.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ops::Range;

use smallvec::SmallVec;

use super::access;
use super::block_liveness::{BlockLiveness, BlockLivenessMap};
use super::bundle::{bundle_members, bundle_start};
use super::indexed_function::{IndexedFunction, MAX_SCAN_INSTRS};
use super::slot_indexes::{Resource, SlotIndex, SlotIndexes};
use crate::mir::{Function, InstrId, Reg, RegFlags, RegOperand, VReg};
use crate::target::{Opcode, Property};

/// Extends `mask` to whole dwords.
pub(super) fn round_to_dwords(mask: u64) -> u64 {
    ((mask | mask >> 1) & 0x5555_5555_5555_5555) * 3
}

/// What one instruction or bundle does with the register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegAccess {
    /// The instruction, or the first of the bundle.
    pub instr: InstrId,
    /// The rank of its block.
    pub rank: u32,
    /// The lanes whose previous value it reads.
    pub read: u64,
    /// The lanes that it writes.
    pub written: u64,
    /// `written`, without the lanes that only an `IMPLICIT_DEF` writes.
    pub initialized: u64,
    /// The lanes whose previous value is lost: all of them for a definition with `undef`.
    pub killed: u64,
    /// The live lanes before it.
    pub live_before: u64,
    /// The live lanes after it.
    pub live_after: u64,
}

impl RegAccess {
    /// The access of `instr` to `vreg`, with no liveness yet.
    pub(super) fn new(function: &Function, indexes: &SlotIndexes, instr: InstrId, vreg: VReg) -> Self {
        let (rank, all) = (indexes.index_of(function, instr).rank, access::lanes(function, vreg.into()));
        let mut result = Self {
            instr,
            rank,
            read: 0,
            written: 0,
            initialized: 0,
            killed: 0,
            live_before: 0,
            live_after: 0,
        };
        let members = bundle_members(function, instr).map(|id| &function[id]);
        for member in members.filter(|member| !access::is_debug(member)) {
            for operand in member.regs() {
                let mask = access::mask(operand.reg, vreg.into()) & all;
                if !operand.flags.intersects(RegFlags::DEF | RegFlags::UNDEF | RegFlags::INTERNAL) {
                    result.read |= mask;
                } else if mask != 0
                    && operand.flags.contains(RegFlags::DEF)
                    && member.opcode != Opcode::BUNDLE
                {
                    result.written |= mask;
                    result.initialized |= if member.opcode == Opcode::IMPLICIT_DEF { 0 } else { mask };
                    result.killed |= if operand.flags.contains(RegFlags::UNDEF) { all } else { mask };
                }
            }
        }
        result
    }

    fn slot_index(&self, function: &Function) -> SlotIndex {
        SlotIndex { rank: self.rank, order: function.order(self.instr) }
    }
}

/// Per-rank buffers for [`LiveInterval::propagate_liveness`]. They are all zero between calls.
pub(super) struct PropagationBuffers {
    liveness: Vec<BlockLiveness>,
    killed: Vec<u64>,
}

impl PropagationBuffers {
    pub fn new(block_count: usize) -> Self {
        Self { liveness: vec![BlockLiveness::default(); block_count], killed: vec![0; block_count] }
    }
}

/// Where each lane of a virtual register is live.
#[derive(Clone, Debug, Default)]
pub struct LiveInterval {
    /// Sorted by slot index.
    pub accesses: SmallVec<RegAccess, 2>,
    /// The blocks that the register enters or leaves live.
    pub blocks: BlockLivenessMap,
    /// For a tuple that is defined in parts, all those parts; otherwise 0.
    pub partial_defs: u64,
    /// Whether `accesses` omits the uses that don't change liveness, because there are more than
    /// [`MAX_SCAN_INSTRS`]. The interval then stays valid across most edits, but cannot be split.
    pub is_sparse: bool,
    initialized_lanes: OnceCell<Vec<u64>>,
}

impl LiveInterval {
    /// Computes the interval, in time proportional to the operands of `vreg` and the blocks where it is live.
    pub(super) fn new(
        function: &IndexedFunction,
        indexes: &SlotIndexes,
        vreg: VReg,
        buffers: &mut PropagationBuffers,
    ) -> Self {
        let mut instrs = function.users(vreg);
        instrs.extend(function.defs(vreg));
        instrs.iter_mut().for_each(|id| *id = bundle_start(function, *id));
        instrs.sort_unstable_by_key(|&id| indexes.index_of(function, id));
        instrs.dedup();
        let accesses = instrs.into_iter().map(|id| RegAccess::new(function, indexes, id, vreg));
        let accesses = accesses.filter(|access| access.read | access.written != 0).collect();
        let mut interval = Self { accesses, ..Self::default() };
        let written = interval.defs().fold(0, |mask, def| mask | def.written);
        if interval.defs().any(|def| def.killed != access::lanes(function, vreg.into())) {
            interval.partial_defs = written;
        }
        interval.propagate_liveness(function, indexes, written, buffers);
        interval
    }

    fn defs(&self) -> impl Iterator<Item = &RegAccess> + Clone {
        self.accesses.iter().filter(|access| access.written != 0)
    }

    /// The number of stored accesses and of live blocks.
    pub(super) fn entry_count(&self) -> usize {
        self.accesses.len() + self.blocks.block_count()
    }

    /// Makes the interval sparse if it has too many accesses.
    pub(super) fn sparsify(mut self) -> Self {
        self.is_sparse = self.accesses.len() > MAX_SCAN_INSTRS;
        if self.is_sparse {
            self.accesses.retain(|access| access.written != 0 || access.live_before != access.live_after);
        }
        self
    }

    /// Whether a sparse interval is still valid after edits to the sorted instructions `edited`.
    pub(super) fn is_valid_after(
        &self,
        function: &Function,
        indexes: &SlotIndexes,
        vreg: VReg,
        edited: &[InstrId],
    ) -> bool {
        let only_reads_live_lanes = |&id: &InstrId| {
            let access = RegAccess::new(function, indexes, bundle_start(function, id), vreg);
            access.written == 0 && access.read & !self.live_before(function, access.slot_index(function)) == 0
        };
        self.accesses.iter().all(|access| edited.binary_search(&access.instr).is_err())
            && edited.iter().filter(|&&id| function.is_present(id)).all(only_reads_live_lanes)
    }

    /// LLVM's main range: the lanes `all` as a single one, which a partial definition also reads.
    pub(super) fn to_main_range(
        &self,
        function: &IndexedFunction,
        indexes: &SlotIndexes,
        all: u64,
        buffers: &mut PropagationBuffers,
    ) -> Self {
        let merge_lanes = |access: &RegAccess| RegAccess {
            read: u64::from(access.read != 0 || access.killed != all),
            killed: u64::from(access.written != 0),
            ..*access
        };
        let mut interval =
            Self { accesses: self.accesses.iter().map(merge_lanes).collect(), ..Self::default() };
        interval.propagate_liveness(function, indexes, 1, buffers);
        interval
    }

    /// Propagates the upward-exposed uses of the lanes `mask` backwards to their definitions.
    fn propagate_liveness(
        &mut self,
        function: &IndexedFunction,
        indexes: &SlotIndexes,
        mask: u64,
        buffers: &mut PropagationBuffers,
    ) {
        let mut worklist = SmallVec::<(u32, u64), 8>::new();
        for accesses in self.accesses.chunk_by_mut(|first, second| first.rank == second.rank) {
            let exposed = compute_local_liveness(accesses, 0, mask);
            if exposed != 0 {
                worklist.push((accesses[0].rank, exposed));
            }
        }
        if worklist.is_empty() {
            return;
        }
        self.accesses.iter().for_each(|access| buffers.killed[access.rank as usize] |= access.killed);
        let mut live_ranks: Vec<_> = worklist.iter().map(|&(rank, _)| rank).collect();
        while let Some((rank, live)) = worklist.pop() {
            let liveness = &mut buffers.liveness[rank as usize];
            let added = live & !liveness.live_in;
            if added == 0 {
                continue;
            }
            liveness.live_in |= added;
            for predecessor in indexes.predecessor_ranks(function, rank) {
                let liveness = &mut buffers.liveness[predecessor as usize];
                if liveness.live_out == 0 {
                    live_ranks.push(predecessor);
                }
                let live_through = added & !liveness.live_out & !buffers.killed[predecessor as usize];
                liveness.live_out |= added;
                if live_through != 0 {
                    worklist.push((predecessor, live_through));
                }
            }
        }
        for accesses in self.accesses.chunk_by_mut(|first, second| first.rank == second.rank) {
            let rank = accesses[0].rank as usize;
            buffers.killed[rank] = 0;
            compute_local_liveness(accesses, buffers.liveness[rank].live_out, mask);
        }
        live_ranks.sort_unstable();
        live_ranks.dedup();
        for rank in live_ranks {
            self.blocks.push(rank, std::mem::take(&mut buffers.liveness[rank as usize]));
        }
    }

    /// The number of accesses before `index`.
    pub fn count_before(&self, function: &Function, index: SlotIndex) -> usize {
        self.accesses.partition_point(|access| access.slot_index(function) < index)
    }

    /// The live lanes just before `index`.
    pub fn live_before(&self, function: &Function, index: SlotIndex) -> u64 {
        match self.accesses.get(self.count_before(function, index)) {
            Some(next) if next.rank == index.rank => next.live_before,
            _ => self.blocks.get(index.rank).live_out,
        }
    }

    /// The access of the instruction at `index`.
    pub fn access_at(&self, function: &Function, index: SlotIndex) -> Option<&RegAccess> {
        self.accesses
            .get(self.count_before(function, index))
            .filter(|access| access.slot_index(function) == index)
    }

    /// The range of `accesses` in the block of `rank`.
    pub fn accesses_in_block(&self, rank: u32) -> Range<usize> {
        let start = self.accesses.partition_point(|access| access.rank < rank);
        start..self.accesses.partition_point(|access| access.rank <= rank)
    }

    /// The lowest index that the value at `index` can flow to: `index` itself, or a loop header.
    pub(super) fn find_earliest_reachable(
        &self,
        function: &IndexedFunction,
        indexes: &SlotIndexes,
        index: SlotIndex,
    ) -> SlotIndex {
        let Some(outermost) = indexes.outermost_header(index.rank) else { return index };
        let mut earliest = index;
        for ranks in self.blocks.live_in_ranks().rev().take_while(|ranks| ranks.end > outermost) {
            for rank in (ranks.start.max(outermost)..ranks.end.min(index.rank + 1)).rev() {
                if indexes.predecessor_ranks(function, rank).any(|latch| latch >= earliest.rank) {
                    earliest = SlotIndex::block_start(rank);
                }
            }
        }
        earliest
    }

    /// The definitions whose value of the lanes `mask` is live at one of `points`, in order.
    pub fn find_reaching_defs(
        &self,
        function: &IndexedFunction,
        indexes: &SlotIndexes,
        points: &[SlotIndex],
        mask: u64,
    ) -> Vec<InstrId> {
        if let Some(defs) = self.find_dominating_defs(function, indexes, points, mask) {
            return defs;
        }
        let start = |&point: &SlotIndex| {
            (point.rank, self.count_before(function, point), mask & self.live_before(function, point))
        };
        let mut worklist: Vec<_> = points.iter().map(start).collect();
        let (mut found, mut visited) = (BTreeSet::new(), vec![0; self.blocks.block_count()]);
        while let Some((rank, end, mut unresolved)) = worklist.pop() {
            for (index, access) in self.accesses[..end].iter().enumerate().rev() {
                if access.rank != rank || unresolved == 0 {
                    break;
                }
                if access.written & unresolved != 0 {
                    found.insert(index);
                }
                unresolved &= !access.killed;
            }
            for predecessor in indexes.predecessor_ranks(function, rank) {
                if let Some(index) = self.blocks.index_of(predecessor)
                    && unresolved & !visited[index] != 0
                {
                    worklist.push((
                        predecessor,
                        self.accesses_in_block(predecessor).end,
                        unresolved & !visited[index],
                    ));
                    visited[index] |= unresolved;
                }
            }
        }
        found.into_iter().map(|index| self.accesses[index].instr).collect()
    }

    /// The fast path of [`Self::find_reaching_defs`]: each lane has one definition, which dominates its `points`.
    fn find_dominating_defs(
        &self,
        function: &IndexedFunction,
        indexes: &SlotIndexes,
        points: &[SlotIndex],
        mask: u64,
    ) -> Option<Vec<InstrId>> {
        if !self.has_disjoint_defs() {
            return None;
        }
        let mut defs = Vec::new();
        for def in self.defs().filter(|def| def.written & mask != 0) {
            let mut is_reaching = false;
            for &point in
                points.iter().filter(|&&point| def.written & mask & self.live_before(function, point) != 0)
            {
                let dominates =
                    function.dominators().dominates(indexes.block(def.rank), indexes.block(point.rank));
                if !dominates || def.slot_index(function) >= point {
                    return None;
                }
                is_reaching = true;
            }
            if is_reaching {
                defs.push(def.instr);
            }
        }
        Some(defs)
    }

    /// Whether no definition kills a lane that an earlier one wrote.
    fn has_disjoint_defs(&self) -> bool {
        let mut written = 0;
        self.defs().all(|def| {
            let is_disjoint = written & def.killed == 0;
            written |= def.written;
            is_disjoint
        })
    }

    /// For each access, the lanes that are live before it and initialised on some path.
    pub fn initialized_lanes(&self, function: &Function, indexes: &SlotIndexes) -> &[u64] {
        self.initialized_lanes.get_or_init(|| {
            let (mut result, mut at_entry) =
                (vec![0; self.accesses.len()], vec![0; self.blocks.block_count()]);
            let mut worklist: BTreeSet<u32> = self.accesses.iter().map(|access| access.rank).collect();
            while let Some(rank) = worklist.pop_first() {
                let mut initialized = self.blocks.index_of(rank).map_or(0, |index| at_entry[index]);
                for index in self.accesses_in_block(rank) {
                    let access = &self.accesses[index];
                    result[index] = initialized & access.live_before;
                    initialized = initialized & !access.killed | access.initialized;
                }
                for successor in
                    function.block(indexes.block(rank)).successors.iter().map(|&block| indexes.rank(block))
                {
                    let Some(index) = self.blocks.index_of(successor) else { continue };
                    let added = initialized & self.blocks.get(successor).live_in & !at_entry[index];
                    if added != 0 {
                        at_entry[index] |= added;
                        worklist.insert(successor);
                    }
                }
            }
            result
        })
    }

    /// Whether each definition kills the previous value in every thread that could read it, as the interval
    /// assumes. If `$exec` is not structured, a second definition may write only some threads.
    pub fn is_exact(&self, function: &IndexedFunction, indexes: &SlotIndexes, vreg: VReg) -> bool {
        let is_implicit_def =
            |def: &RegOperand| def.flags.contains(RegFlags::IMPLICIT) && def.reg.as_vreg() == Some(vreg);
        let is_fully_described = |id: InstrId| {
            let instr = &function[id];
            function.cfg().is_reachable(function.block_of(id))
                && instr.opaque.is_none()
                && (instr.opcode == Opcode::BUNDLE || !access::writes(instr).any(is_implicit_def))
        };
        let exec_regions = self.defs().map(|def| indexes.info(def.instr).exec_region);
        function.vreg(vreg).class.is_some()
            && self.instrs(function).all(is_fully_described)
            && (indexes.is_exec_structured
                || access::is_scalar(function, Reg::from(vreg))
                || self.has_disjoint_defs()
                || exec_regions.clone().min() == exec_regions.max())
    }

    /// Whether copying whole dwords of the active threads preserves everything that the accesses observe.
    /// A cross-lane instruction also observes inactive threads, unless `$exec` is constant over the interval.
    pub fn is_copyable(&self, function: &Function, indexes: &SlotIndexes) -> bool {
        let (Some(first), Some(last)) = (self.accesses.first(), self.accesses.last()) else { return true };
        let has_property = |property| self.instrs(function).any(|id| function[id].opcode.has(property));
        let has_constant_exec = || {
            !indexes.has_pending_wave_modes
                && self
                    .blocks
                    .first_rank()
                    .is_none_or(|rank| rank == first.rank && self.blocks.get(rank).live_in == 0)
                && !indexes.is_modified_between(function, Resource::Exec, first.instr, last.instr)
        };
        let is_plain = |access: &RegAccess| {
            round_to_dwords(access.written) == access.written && !indexes.info(access.instr).is_exec_widened
        };
        self.accesses.iter().all(is_plain)
            && !self.instrs(function).any(|id| function[id].opcode == Opcode::INLINEASM)
            && !has_property(Property::WriteLane)
            && (!(has_property(Property::CrossLane) || has_property(Property::Wqm)) || has_constant_exec())
    }

    fn instrs(&self, function: &Function) -> impl Iterator<Item = InstrId> {
        self.accesses.iter().flat_map(|access| bundle_members(function, access.instr))
    }
}

/// Sets the liveness of one block's `accesses` from its live-out lanes `live`. Returns its live-in lanes.
fn compute_local_liveness(accesses: &mut [RegAccess], mut live: u64, mask: u64) -> u64 {
    for access in accesses.iter_mut().rev() {
        access.live_after = live;
        live = live & !access.killed | access.read & mask;
        access.live_before = live;
    }
    live
}
