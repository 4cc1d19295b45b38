//! A linear numbering of a function, and what happens to `$exec` along it.
//!
//! Blocks are in reverse postorder, so only a back edge leads to an earlier block. A block's *rank* is its
//! index in that order. An *original* instruction is one that existed when the numbering was computed.

use std::cell::RefCell;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::access::{self, EXEC};
use super::bundle::{bundle_members, bundle_start};
use super::indexed_function::IndexedFunction;
use crate::mir::{BlockId, Function, Instr, InstrId, Operand, Reg, RegFlags, RegOperand};
use crate::target::{Opcode, Property};

/// A totally ordered position in the function. It is valid only until the next insertion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SlotIndex {
    /// The rank of the block.
    pub rank: u32,
    /// The key within the block, from [`Function::order`].
    pub order: u64,
}

impl SlotIndex {
    /// The index before all instructions of the block of `rank`.
    pub fn block_start(rank: u32) -> Self {
        Self { rank, order: 0 }
    }

    /// The index just after this instruction.
    pub fn next(self) -> Self {
        Self { order: self.order + 1, ..self }
    }
}

/// The context of an instruction. An inserted one shares that of the next original instruction.
#[derive(Clone, Copy, Debug, Default)]
pub struct InstrInfo {
    /// The number of original instructions before it.
    pub position: u32,
    /// Instructions with equal values are in one block, with no write of `$exec` between them.
    pub exec_region: u32,
    /// Whether the block has yet to restore `$exec`.
    pub is_in_prologue: bool,
    /// Whether lanes that the program has disabled are temporarily enabled, as in whole-wave mode.
    pub is_exec_widened: bool,
}

/// Machine state other than virtual registers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Resource {
    /// Memory, and any other state that no operand names.
    Memory,
    Exec,
    PhysReg(Reg),
}

/// The ranks of the ends of a back edge, or of the first and last block of a loop nest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RankInterval {
    /// The header.
    pub header: u32,
    /// The latch.
    pub latch: u32,
}

/// The numbering of blocks and instructions.
#[derive(Default)]
pub struct SlotIndexes {
    /// By rank: the reachable blocks, then the others.
    pub blocks: Vec<BlockId>,
    ranks: Vec<u32>,
    /// Sorted.
    back_edges: Vec<RankInterval>,
    /// The unions of overlapping `back_edges`.
    loop_nests: Vec<RankInterval>,
    instrs: Vec<Option<InstrInfo>>,
    /// The context at the end of each block, by rank.
    block_ends: Vec<InstrInfo>,
    original_count: usize,
    /// Whether `$exec` shrinks only at branches and grows only at their joins. Each lane then follows a
    /// path of the control-flow graph, and is active at all vector instructions on that path.
    pub is_exec_structured: bool,
    /// Whether any instruction is a `PHI`.
    pub has_phis: bool,
    /// Whether LLVM has yet to choose what runs in whole-wave or whole-quad mode. It propagates the mode
    /// through registers, but not through memory.
    pub has_pending_wave_modes: bool,
    /// For each queried resource, the positions of the original instructions that may modify it.
    modifications: RefCell<FxHashMap<Resource, Vec<u32>>>,
}

/// Whether `instr` changes `$exec`. An extra `implicit-def` is only a scheduling constraint.
pub(super) fn changes_exec(instr: &Instr) -> bool {
    access::overwritten(instr, EXEC) != 0
        || (matches!(instr.opcode, Opcode::UNKNOWN | Opcode::INLINEASM) && access::may_write(instr, EXEC))
}

/// Whether `instr` affects only the active lanes. An SGPR spill names `$exec`, but ignores it.
pub(super) fn is_vector_instr(function: &Function, instr: &Instr) -> bool {
    access::depends_on_exec(function, instr)
        && !(instr.opcode.has(Property::Spill) && instr.opcode.has(Property::Salu))
}

/// Whether `instr` adds to `$exec` the lanes that a branch saved in a virtual register.
fn restores_saved_exec(instr: &Instr) -> bool {
    instr.opcode.rejoins_lanes() && access::reads(instr).any(|source| matches!(source.reg, Reg::Virt(..)))
}

impl SlotIndexes {
    /// Numbers `function`.
    pub fn new(function: &IndexedFunction) -> Self {
        let cfg = function.cfg();
        let unreachable = function.blocks().filter(|&block| !cfg.is_reachable(block));
        let blocks: Vec<_> = cfg.reverse_postorder().chain(unreachable).collect();
        let mut ranks = vec![0; blocks.len()];
        blocks.iter().zip(0..).for_each(|(block, rank)| ranks[block.index()] = rank);
        let edges = function.loop_info().back_edges().iter();
        let mut back_edges: Vec<_> = edges
            .map(|edge| RankInterval { header: ranks[edge.header.index()], latch: ranks[edge.latch.index()] })
            .collect();
        back_edges.sort_unstable();
        let mut loop_nests = Vec::<RankInterval>::new();
        for &edge in &back_edges {
            match loop_nests.last_mut() {
                Some(nest) if edge.header <= nest.latch => nest.latch = nest.latch.max(edge.latch),
                _ => loop_nests.push(edge),
            }
        }
        let mut indexes = Self { blocks, ranks, back_edges, loop_nests, ..Self::default() };
        (indexes.original_count, indexes.is_exec_structured) = (function.instr_capacity(), true);
        indexes.instrs.resize(function.instr_capacity(), None);
        for rank in 0..indexes.blocks.len() {
            indexes.number_block(function, indexes.blocks[rank]);
        }
        // A pixel shader has entered whole-quad mode only once it changes `$exec` outside a branch.
        indexes.has_pending_wave_modes |= indexes.is_exec_structured
            && function.calling_convention() == "amdgpu_ps"
            && function.all_instrs().any(|id| function[id].opcode.has(Property::Wqm));
        indexes
    }

    fn number_block(&mut self, function: &IndexedFunction, block: BlockId) {
        let mut info = self.block_ends.last().copied().unwrap_or_default();
        (info.exec_region, info.is_exec_widened) = (info.exec_region + 1, false);
        let (mut precedes_vector_instrs, is_branch) = (true, function.block(block).successors.len() > 1);
        let mut after_prologue = function.first(block);
        for id in function.instrs_from(function.first(block)) {
            let instr = &function[id];
            self.instrs[id.index()] = Some(info);
            self.has_phis |= instr.opcode == Opcode::PHI;
            self.has_pending_wave_modes |= instr.opcode.asks_for_mode();
            info.position += 1;
            if !changes_exec(instr) {
                precedes_vector_instrs = precedes_vector_instrs && !is_vector_instr(function, instr);
                continue;
            }
            let (is_terminator, is_join) =
                (instr.opcode.has(Property::Terminator), restores_saved_exec(instr));
            // At the start of the entry block, a shader only initialises `$exec`.
            let is_initialization = precedes_vector_instrs && self.block_ends.is_empty();
            info.exec_region += 1;
            info.is_exec_widened = instr.opcode.enters_strict_mode()
                || (instr
                    .operands
                    .iter()
                    .any(|it| matches!(it, Operand::Imm(-1) | Operand::Symbolic(_, -1)))
                    && !is_initialization);
            self.is_exec_structured &= (is_terminator && is_branch) || (precedes_vector_instrs && is_join);
            if precedes_vector_instrs && (!is_terminator || is_join) {
                for member in
                    function.instrs_from(after_prologue).take_while(|&other| !function.precedes(id, other))
                {
                    self.instrs[member.index()].iter_mut().for_each(|info| info.is_in_prologue = true);
                }
                after_prologue = function.next(id);
            }
        }
        self.block_ends.push(info);
    }

    /// Numbers an inserted instruction and the inserted ones that directly follow it.
    pub(super) fn insert_instr(&mut self, function: &IndexedFunction, id: InstrId) {
        self.instrs.resize(function.instr_capacity(), None);
        let block_end = self.block_ends[self.index_of(function, id).rank as usize];
        let info = function.instrs_from(Some(id)).find_map(|id| self.instrs[id.index()]).unwrap_or(block_end);
        for id in function.instrs_from(Some(id)) {
            if self.instrs[id.index()].is_some() {
                break;
            }
            self.instrs[id.index()] = Some(info);
        }
    }

    /// The context of `id`.
    pub fn info(&self, id: InstrId) -> InstrInfo {
        self.instrs.get(id.index()).copied().flatten().unwrap_or_default()
    }

    /// Whether `id` existed when the numbering was computed.
    pub fn is_original(&self, id: InstrId) -> bool {
        id.index() < self.original_count
    }

    /// The rank of `block`.
    #[inline]
    pub fn rank(&self, block: BlockId) -> u32 {
        self.ranks[block.index()]
    }

    /// The block of `rank`.
    #[inline]
    pub fn block(&self, rank: u32) -> BlockId {
        self.blocks[rank as usize]
    }

    /// The ranks of the predecessors of the block of `rank`.
    pub fn predecessor_ranks(&self, function: &IndexedFunction, rank: u32) -> impl Iterator<Item = u32> {
        function.cfg().predecessors(self.block(rank)).iter().map(|&block| self.rank(block))
    }

    /// The slot index of `id`.
    #[inline]
    pub fn index_of(&self, function: &Function, id: InstrId) -> SlotIndex {
        SlotIndex { rank: self.rank(function.block_of(id)), order: function.order(id) }
    }

    /// The positions of the instructions in the block of `rank`.
    pub fn positions(&self, rank: u32) -> Range<u32> {
        let start = rank.checked_sub(1).map_or(0, |previous| self.block_ends[previous as usize].position);
        start..self.block_ends[rank as usize].position
    }

    /// The number of original non-debug instructions.
    pub fn position_count(&self) -> u32 {
        self.block_ends.last().map_or(0, |end| end.position)
    }

    /// The back edges whose header has at least `min_rank`, sorted.
    pub fn back_edges_from(&self, min_rank: u32) -> &[RankInterval] {
        &self.back_edges[self.back_edges.partition_point(|edge| edge.header < min_rank)..]
    }

    /// The rank of the first block of the loop nest that spans `rank`.
    pub fn outermost_header(&self, rank: u32) -> Option<u32> {
        let nest = self.loop_nests[..self.loop_nests.partition_point(|nest| nest.header <= rank)].last()?;
        (rank <= nest.latch).then_some(nest.header)
    }

    /// The highest rank from which a path leads back to the rank `to` through ranks above `from` only.
    pub fn find_last_latch(&self, from: u32, to: u32) -> Option<u32> {
        let mut last_latch = None;
        for edge in self.back_edges_from(self.outermost_header(to)?.max(from + 1)) {
            let end = last_latch.unwrap_or(to);
            if edge.header > end {
                break;
            }
            if edge.latch >= end {
                last_latch = Some(edge.latch);
            }
        }
        last_latch
    }

    /// Whether every lane that is active at `later` was active at `earlier`, which dominates it.
    pub fn covers_lanes(&self, earlier: InstrId, later: InstrId) -> bool {
        self.is_exec_structured || self.info(earlier).exec_region == self.info(later).exec_region
    }

    /// Whether an original instruction may modify `resource` on a path from `earlier` to `later`.
    pub(super) fn is_modified_between(
        &self,
        function: &Function,
        resource: Resource,
        earlier: InstrId,
        later: InstrId,
    ) -> bool {
        let modifies_resource = |&id: &InstrId| match resource {
            _ if !self.is_original(id) || access::is_debug(&function[id]) => false,
            Resource::Memory => access::has_effects(function, &function[id]),
            Resource::Exec => changes_exec(&function[id]),
            Resource::PhysReg(reg) => access::may_write(&function[id], reg),
        };
        let mut modifications = self.modifications.borrow_mut();
        let positions = modifications.entry(resource).or_insert_with(|| {
            let instrs = self.blocks.iter().flat_map(|&block| function.instrs(block));
            instrs.filter(modifies_resource).map(|id| self.info(id).position).collect()
        });
        let [from, to] = [earlier, later].map(|id| self.index_of(function, id).rank);
        let end =
            self.find_last_latch(from, to).map_or(self.info(later).position, |rank| self.positions(rank).end);
        let first = positions.partition_point(|&position| position < self.info(earlier).position);
        positions.get(first).is_some_and(|&position| position < end)
    }

    /// Whether `instr`, inserted next to `anchor`, would execute in exactly the lanes whose path passes there.
    pub fn has_exact_exec(
        &self,
        function: &Function,
        instr: &Instr,
        anchor: InstrId,
        is_after: bool,
    ) -> bool {
        if !is_vector_instr(function, instr) {
            return true;
        }
        if self.info(anchor).is_exec_widened
            || (is_after && access::may_write(&function[anchor], EXEC))
            || (self.has_pending_wave_modes && instr.opcode.has(Property::Spill))
        {
            return false;
        }
        // At a purely scalar instruction, `$exec` may not be restored until a later block.
        let is_vector_use = |operand: &RegOperand| {
            matches!(operand.reg, Reg::Virt(..))
                && !operand.flags.intersects(RegFlags::UNDEF | RegFlags::DEF)
                && !access::is_scalar(function, operand.reg)
        };
        let mut members = bundle_members(function, bundle_start(function, anchor)).map(|id| &function[id]);
        members.any(|member| is_vector_instr(function, member) || member.regs().any(is_vector_use))
    }
}
