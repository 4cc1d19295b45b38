//! The demand-driven, incremental solver of the scalar value analysis.
//!
//! Blocks are solved in reverse postorder, only as far as a query needs, and an edit invalidates only the
//! states after it. So a pass in that order takes linear time. There is no fixed-point iteration: a loop
//! header invalidates the registers that its loop writes, except `$exec` if every iteration restores it.
//!
//! A block's *rank* is its index in reverse postorder. A function that returns `None` has run out of fuel.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::bdd::BddManager;
use super::state::ScalarState;
use super::transfer::{Dwords, Transfer};
use crate::analysis::access::EXEC;
use crate::analysis::edit_log::Edit;
use crate::analysis::indexed_function::IndexedFunction;
use crate::analysis::loop_info::LoopInfo;
use crate::analysis::scalar_regs::{self, ScalarRegSet};
use crate::mir::{BlockId, InstrId, Reg};

/// The fuel of a pass is `BASE_FUEL`, plus `FUEL_PER_INSTR` for each instruction and block.
const BASE_FUEL: usize = 1 << 20;
const FUEL_PER_INSTR: usize = 16;
/// How often the assumption that loops restore `$exec` is refined before it is dropped for all loops.
const MAX_EXEC_REFINEMENTS: usize = 4;

/// A position between instructions.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum ProgramPoint {
    BlockStart(BlockId),
    Before(InstrId),
    After(InstrId),
    BlockEnd(BlockId),
}

/// The states in the solved prefix of a block.
#[derive(Clone)]
struct BlockStates {
    entry: ScalarState,
    /// The state after each instruction that writes a scalar register.
    snapshots: Vec<(InstrId, ScalarState)>,
    last_solved: Option<InstrId>,
}

impl BlockStates {
    fn last(&self) -> &ScalarState {
        self.snapshots.last().map_or(&self.entry, |(_, state)| state)
    }
}

/// The effect of one loop.
#[derive(Clone)]
struct LoopSummary {
    /// The dwords that may differ between iterations.
    variant: ScalarRegSet,
    latch_ranks: Vec<usize>,
    is_reducible: bool,
}

/// The scalar values of one function. Each query first applies the new entries of the edit log.
#[derive(Clone, Default)]
pub struct ScalarValueAnalysis {
    /// The nodes of the values that queries return.
    pub bdds: BddManager,
    /// The reachable blocks in reverse postorder; empty if everything must be recomputed.
    blocks: Vec<BlockId>,
    ranks: Vec<Option<usize>>,
    /// The states of a prefix of `blocks`. All but the last are completely solved.
    states: Vec<BlockStates>,
    /// The loops that `loops` summarises.
    loop_info: Option<Arc<LoopInfo>>,
    /// By the rank of the header.
    loops: BTreeMap<usize, LoopSummary>,
    /// A cache of the dwords that each block writes.
    written_by_block: Vec<Option<ScalarRegSet>>,
    /// For each instruction, whether it has ever had a snapshot.
    had_snapshot: Vec<bool>,
    applied_edit_count: usize,
    /// The fuel consumed so far, which also serves as the timestamp of definitions.
    clock: u32,
    clock_limit: usize,
}

impl ScalarValueAnalysis {
    pub(in crate::analysis) fn new(function: &IndexedFunction) -> Self {
        let mut analysis = Self { applied_edit_count: function.edits().len(), ..Self::default() };
        analysis.reset_fuel(function);
        analysis
    }

    pub(in crate::analysis) fn reset_fuel(&mut self, function: &IndexedFunction) {
        let size = function.instr_capacity() + function.block_count();
        self.clock_limit = self.clock as usize + BASE_FUEL + FUEL_PER_INSTR * size;
    }

    /// Returns the new timestamp.
    fn consume_fuel(&mut self, amount: usize) -> Option<u32> {
        if self.clock as usize >= self.clock_limit {
            return None;
        }
        self.clock = self.clock.checked_add(u32::try_from(amount).ok()?)?;
        Some(self.clock)
    }

    pub(super) fn solved_blocks(&self) -> &[BlockId] {
        &self.blocks[..self.states.len().min(self.blocks.len())]
    }

    /// The state at `point`; also `None` if that is unreachable.
    pub(super) fn get_state(
        &mut self,
        function: &IndexedFunction,
        point: ProgramPoint,
    ) -> Option<&ScalarState> {
        self.apply_edits(function)?;
        let (block, last) = match point {
            ProgramPoint::BlockStart(block) => (block, None),
            ProgramPoint::Before(id) => (function.block_of(id), function.prev(id)),
            ProgramPoint::After(id) => (function.block_of(id), Some(id)),
            ProgramPoint::BlockEnd(block) => (block, function.last(block)),
        };
        let rank = self.ranks[block.index()]?;
        self.solve_through(function, rank, last)?;
        let BlockStates { entry, snapshots, .. } = &self.states[rank];
        let count =
            snapshots.partition_point(|&(id, _)| last.is_some_and(|last| !function.precedes(last, id)));
        Some(snapshots[..count].last().map_or(entry, |(_, state)| state))
    }

    fn apply_edits(&mut self, function: &IndexedFunction) -> Option<()> {
        self.consume_fuel(0)?;
        self.had_snapshot.resize(function.instr_capacity(), false);
        self.written_by_block.resize(function.block_count(), None);
        let edits = &function.edits()[self.applied_edit_count..];
        self.applied_edit_count += edits.len();
        for edit in edits {
            if let Edit::Instr { block, .. } = edit {
                self.written_by_block[block.index()] = None;
            }
        }
        // Each edit may update every loop, so after many edits it is cheaper to restart.
        if edits.len() * self.loops.len() > function.instr_capacity() {
            self.blocks.clear();
        }
        if !self.blocks.is_empty() && !edits.iter().any(|edit| matches!(edit, Edit::Edge(_))) {
            self.invalidate_instrs(function, edits);
            return Some(());
        }
        let result = self.apply_edge_edits(function, edits);
        if result.is_none() {
            self.blocks.clear();
        }
        result
    }

    /// Recomputes the block order, and keeps the states of the blocks before the first difference.
    fn apply_edge_edits(&mut self, function: &IndexedFunction, edits: &[Edit]) -> Option<()> {
        let old_blocks = std::mem::replace(&mut self.blocks, function.cfg().reverse_postorder().collect());
        self.ranks = compute_ranks(function, &self.blocks);
        self.states.truncate(old_blocks.iter().zip(&self.blocks).take_while(|(old, new)| old == new).count());
        for edit in edits {
            if let Edit::Edge(target) = edit
                && let Some(rank) = self.ranks[target.index()]
            {
                self.states.truncate(rank);
            }
        }
        self.consume_fuel(function.block_count())?;
        let has_new_loop = self.summarize_loops(function, &compute_ranks(function, &old_blocks))?;
        if !self.states.is_empty() {
            self.invalidate_instrs(function, edits);
        }
        if has_new_loop {
            self.refine_exec_invariance(function)?;
        }
        Some(())
    }

    /// Drops the states from each edited instruction on.
    fn invalidate_instrs(&mut self, function: &IndexedFunction, edits: &[Edit]) {
        for &edit in edits {
            let Edit::Instr { id, block, previous } = edit else { continue };
            let Some(rank) = self.ranks[block.index()] else { continue };
            if function.is_present(id) {
                let written = scalar_regs::written_by(&function[id]);
                if written == 0 && !self.had_snapshot[id.index()] {
                    continue;
                }
                self.add_loop_writes(function, block, written);
            }
            // If `previous` has been removed too, its own edit invalidates from an earlier point.
            if rank >= self.states.len() || previous.is_some_and(|previous| !function.is_present(previous)) {
                continue;
            }
            self.states.truncate(rank + 1);
            let is_stale =
                |id| !function.is_present(id) || previous.is_none_or(|last| function.precedes(last, id));
            let states = &mut self.states[rank];
            while states.snapshots.pop_if(|(id, _)| is_stale(*id)).is_some() {}
            if states.last_solved.is_some_and(is_stale) {
                states.last_solved = previous;
            }
        }
    }

    /// Solves the blocks before `rank`, and the block at `rank` up to and including `last`.
    fn solve_through(
        &mut self,
        function: &IndexedFunction,
        rank: usize,
        last: Option<InstrId>,
    ) -> Option<()> {
        while self.states.len() <= rank {
            if let Some(current) = self.states.len().checked_sub(1) {
                self.solve_block(function, current, function.last(self.blocks[current]))?;
            }
            let entry = self.compute_entry_state(function, self.states.len())?;
            self.states.push(BlockStates { entry, snapshots: Vec::new(), last_solved: None });
        }
        self.solve_block(function, rank, last)
    }

    fn solve_block(&mut self, function: &IndexedFunction, rank: usize, last: Option<InstrId>) -> Option<()> {
        let Some(last) = last else { return Some(()) };
        while self.states[rank].last_solved.is_none_or(|id| function.precedes(id, last)) {
            let timestamp = self.consume_fuel(1)?;
            let states = &mut self.states[rank];
            let id = states.last_solved.map_or(function.first(self.blocks[rank]), |id| function.next(id))?;
            states.last_solved = Some(id);
            let written = scalar_regs::written_by(&function[id]);
            if written != 0 {
                let mut state = states.last().clone();
                Transfer {
                    state: &mut state,
                    bdds: &mut self.bdds,
                    subtarget: function.subtarget(),
                    timestamp,
                }
                .apply_instr(&function[id], written);
                states.snapshots.push((id, state));
                self.had_snapshot[id.index()] = true;
            }
        }
        Some(())
    }

    fn compute_entry_state(&mut self, function: &IndexedFunction, rank: usize) -> Option<ScalarState> {
        let (block, timestamp, subtarget) = (self.blocks[rank], self.consume_fuel(1)?, function.subtarget());
        let predecessors =
            function.cfg().predecessors(block).iter().filter_map(|from| self.ranks[from.index()]);
        let mut incoming = predecessors.filter(|&from| from < rank).map(|from| self.states[from].last());
        let mut state = incoming.next().cloned().unwrap_or_default();
        let live_ins = function.block(block).live_ins.iter().map(|&(reg, _)| reg).chain([subtarget.exec()]);
        let live = live_ins.fold(0, |set, reg| set | scalar_regs::from_reg(Reg::Phys(reg)));
        incoming.for_each(|other| state.join(other, live, &mut self.bdds, timestamp));
        state.invalidate(self.loops.get(&rank).map_or(0, |summary| summary.variant));
        Transfer { state: &mut state, bdds: &mut self.bdds, subtarget, timestamp }.read_reg(subtarget.exec());
        Some(state)
    }

    /// Recomputes `loops`. Returns whether any of them has yet to be checked for restoring `$exec`.
    ///
    /// A loop that lies within an old loop with the same header inherits that result. Edge edits only skip
    /// code, so each new iteration is a sequence of old iterations.
    fn summarize_loops(&mut self, function: &IndexedFunction, old_ranks: &[Option<usize>]) -> Option<bool> {
        let (loop_info, exec) = (function.loop_info(), scalar_regs::from_reg(EXEC));
        let (old_loops, old_info) =
            (std::mem::take(&mut self.loops), self.loop_info.replace(Arc::clone(loop_info)));
        let mut has_new_loop = false;
        for edges in loop_info.back_edges().chunk_by(|first, second| first.header == second.header) {
            let header = edges[0].header;
            let (rank, blocks) = (self.ranks[header.index()]?, loop_info.blocks(header));
            // Nothing is known at the header of a loop that has other entries.
            let is_reducible = edges.iter().all(|edge| function.dominators().dominates(header, edge.latch));
            let mut variant = ScalarRegSet::MAX;
            if is_reducible {
                self.consume_fuel(blocks.len())?;
                variant =
                    blocks.iter().fold(0, |set, &block| set | self.get_block_writes(function, block)) & !exec;
                let was_member = |&block| old_info.as_ref().is_some_and(|info| info.contains(header, block));
                match old_ranks[header.index()].and_then(|old_rank| old_loops.get(&old_rank)) {
                    Some(old) if old.is_reducible && blocks.iter().all(was_member) => {
                        variant |= old.variant & exec
                    }
                    _ => has_new_loop = true,
                }
            }
            if old_loops.get(&rank).is_none_or(|old| old.variant != variant) {
                self.states.truncate(rank);
            }
            let latch_ranks = edges.iter().filter_map(|edge| self.ranks[edge.latch.index()]).collect();
            self.loops.insert(rank, LoopSummary { variant, latch_ranks, is_reducible });
        }
        Some(has_new_loop)
    }

    fn get_block_writes(&mut self, function: &IndexedFunction, block: BlockId) -> ScalarRegSet {
        let compute =
            || function.instrs(block).fold(0, |set, id| set | scalar_regs::written_by(&function[id]));
        *self.written_by_block[block.index()].get_or_insert_with(compute)
    }

    /// Assumes that each loop restores `$exec`, and checks that on its back edges. The result stays valid
    /// across edits, because a rewrite preserves the lanes that start an iteration.
    fn refine_exec_invariance(&mut self, function: &IndexedFunction) -> Option<()> {
        let latch_ranks = self.loops.values().flat_map(|summary| &summary.latch_ranks);
        let Some(&last_latch) = latch_ranks.max() else { return Some(()) };
        let (exec, exec_set) = (function.subtarget().exec(), scalar_regs::from_reg(EXEC));
        let get_exec =
            |state: &ScalarState| state.get_dwords(exec).flatten().map(|value| value.bdd).collect::<Dwords>();
        for refinement in 0..=MAX_EXEC_REFINEMENTS {
            self.solve_through(function, last_latch, function.last(self.blocks[last_latch]))?;
            let mut first_refuted = None;
            for (&rank, summary) in
                self.loops.iter_mut().filter(|(_, summary)| summary.variant & exec_set == 0)
            {
                let entry_exec = get_exec(&self.states[rank].entry);
                let changes_exec = |&latch: &usize| get_exec(self.states[latch].last()) != entry_exec;
                if refinement == MAX_EXEC_REFINEMENTS || summary.latch_ranks.iter().any(changes_exec) {
                    summary.variant |= exec_set;
                    first_refuted.get_or_insert(rank);
                }
            }
            let Some(rank) = first_refuted else { break };
            self.states.truncate(rank);
        }
        Some(())
    }

    /// Adds `written` to the variant dwords of the loops that contain `block`.
    fn add_loop_writes(&mut self, function: &IndexedFunction, block: BlockId, written: ScalarRegSet) {
        let written = written & !scalar_regs::from_reg(EXEC);
        for header in function.loop_info().enclosing_headers(block) {
            let Some(rank) = self.ranks[header.index()] else { continue };
            let Some(summary) = self.loops.get_mut(&rank) else { continue };
            self.clock = self.clock.saturating_add(1);
            if written & !summary.variant != 0 {
                summary.variant |= written;
                self.states.truncate(rank);
            }
        }
    }
}

fn compute_ranks(function: &IndexedFunction, blocks: &[BlockId]) -> Vec<Option<usize>> {
    let mut ranks = vec![None; function.block_count()];
    blocks.iter().enumerate().for_each(|(rank, block)| ranks[block.index()] = Some(rank));
    ranks
}
