//! The live intervals of all virtual registers, updated from the edit log.

use std::cell::{Cell, OnceCell, RefCell};

use rustc_hash::{FxHashMap, FxHashSet};

use super::access;
use super::edit_log::Edit;
use super::indexed_function::IndexedFunction;
use super::live_interval::{LiveInterval, PropagationBuffers, RegAccess};
use super::slot_indexes::{SlotIndexes, changes_exec};
use crate::mir::{Instr, InstrId, Operand, VReg};
use crate::target::Property;

/// A function has `BASE_FUEL`, plus `FUEL_PER_INSTR` for each instruction. A unit is a few nanoseconds.
/// Without fuel no query has an answer, which keeps time and memory linear in the size of the function.
const BASE_FUEL: usize = 20_000_000;
const FUEL_PER_INSTR: usize = 10_000;
/// The cost of computing one access or live block of an interval.
const FUEL_PER_ENTRY: usize = 48;
const ASSUMED_TRIP_COUNT: u64 = 10;
/// Deeper loops get the weight of this depth.
const MAX_LOOP_DEPTH: u32 = 6;

/// The frame index of `instr`, if it is a spill or a reload.
pub fn get_spill_slot(instr: &Instr) -> Option<i32> {
    if !instr.opcode.has(Property::Spill) {
        return None;
    }
    instr
        .operands
        .iter()
        .find_map(|operand| if let Operand::FrameIndex(slot) = *operand { Some(slot) } else { None })
}

/// A cache of intervals. An edit invalidates those of the registers whose operands it changes.
pub struct LiveIntervals {
    /// The numbering that the intervals refer to.
    pub indexes: SlotIndexes,
    intervals: Vec<OnceCell<LiveInterval>>,
    /// The interval of a placeholder register.
    empty: LiveInterval,
    buffers: RefCell<PropagationBuffers>,
    /// The inserted spills, by frame index.
    pub(super) spills: FxHashMap<i32, Vec<InstrId>>,
    applied_edit_count: usize,
    fuel: Cell<usize>,
}

impl LiveIntervals {
    pub(super) fn new(function: &IndexedFunction) -> Self {
        function.indexes.edit_log.records_vregs.set(true);
        Self {
            indexes: SlotIndexes::new(function),
            intervals: vec![OnceCell::new(); function.vreg_count()],
            empty: LiveInterval::default(),
            buffers: PropagationBuffers::new(function.block_count()).into(),
            spills: FxHashMap::default(),
            applied_edit_count: function.edits().len(),
            fuel: (BASE_FUEL + FUEL_PER_INSTR * function.instr_capacity()).into(),
        }
    }

    pub(super) fn is_up_to_date(&self, function: &IndexedFunction) -> bool {
        (self.applied_edit_count, self.intervals.len()) == (function.edits().len(), function.vreg_count())
    }

    /// Applies the new edits. Returns the registers whose intervals they have invalidated.
    pub(super) fn apply_edits(&mut self, function: &IndexedFunction) -> Vec<VReg> {
        self.intervals.resize(function.vreg_count(), OnceCell::new());
        let (mut vregs, mut instrs) = (Vec::new(), Vec::new());
        for &edit in &function.edits()[self.applied_edit_count..] {
            match edit {
                Edit::Instr { id, .. } => instrs.push(id),
                Edit::VReg(vreg) => vregs.push(vreg),
                // The ranks are now stale.
                Edit::Edge(_) => self.fuel.set(0),
            }
        }
        self.applied_edit_count = function.edits().len();
        instrs.sort_unstable();
        instrs.dedup();
        for id in instrs.iter().copied().filter(|&id| function.is_present(id)) {
            let instr = &function[id];
            self.indexes.insert_instr(function, id);
            if let Some(slot) = get_spill_slot(instr) {
                if instr.opcode.has(Property::MayStore) {
                    self.spills.entry(slot).or_default().push(id);
                }
            } else if !self.indexes.is_original(id)
                && (changes_exec(instr) || access::has_effects(function, instr))
            {
                // `SlotIndexes` tracks these effects for original instructions only.
                self.fuel.set(0);
            }
        }
        vregs.sort_unstable();
        vregs.dedup();
        vregs.retain(|&vreg| match self.intervals[vreg.index()].get() {
            Some(interval) if interval.is_sparse => {
                self.consume_fuel(interval.accesses.len());
                !interval.is_valid_after(function, &self.indexes, vreg, &instrs)
            }
            _ => true,
        });
        vregs.iter().for_each(|vreg| self.intervals[vreg.index()] = OnceCell::new());
        vregs
    }

    /// Charges `amount` to the function's fuel.
    pub fn consume_fuel(&self, amount: usize) {
        self.fuel.set(self.fuel.get().saturating_sub(amount));
    }

    /// Whether the function's fuel is used up.
    pub fn is_out_of_fuel(&self) -> bool {
        self.fuel.get() == 0
    }

    /// The interval of `vreg`, which may be sparse.
    #[inline]
    pub fn get(&self, function: &IndexedFunction, vreg: VReg) -> &LiveInterval {
        let Some(cell) = self.intervals.get(vreg.index()) else { return &self.empty };
        cell.get_or_init(|| self.compute(function, vreg).sparsify())
    }

    /// [`Self::get`], with the fuel for a traversal of the whole interval.
    pub fn get_for_traversal(&self, function: &IndexedFunction, vreg: VReg) -> &LiveInterval {
        let interval = self.get(function, vreg);
        self.consume_fuel(interval.entry_count());
        interval
    }

    /// The access of the instruction or bundle `id` to `vreg`.
    pub fn get_access(&self, function: &IndexedFunction, id: InstrId, vreg: VReg) -> Option<&RegAccess> {
        self.get(function, vreg).access_at(function, self.indexes.index_of(function, id))
    }

    /// The interval of `vreg` with all its accesses, bypassing the cache.
    pub fn compute(&self, function: &IndexedFunction, vreg: VReg) -> LiveInterval {
        let interval = LiveInterval::new(function, &self.indexes, vreg, &mut self.buffers.borrow_mut());
        self.consume_fuel(FUEL_PER_ENTRY * interval.entry_count());
        interval
    }

    /// LLVM's main range of `vreg`, in which all lanes count as one.
    pub fn compute_main_range(&self, function: &IndexedFunction, vreg: VReg) -> LiveInterval {
        let (interval, all) = (self.compute(function, vreg), access::lanes(function, vreg.into()));
        interval.to_main_range(function, &self.indexes, all, &mut self.buffers.borrow_mut())
    }

    /// The accesses to `vreg` that its value at `point` cannot flow to, and those that it can.
    pub fn split_accesses(
        &self,
        function: &IndexedFunction,
        point: InstrId,
        vreg: VReg,
    ) -> (&[RegAccess], &[RegAccess]) {
        let (interval, index) = (self.get(function, vreg), self.indexes.index_of(function, point));
        self.consume_fuel(interval.accesses.len());
        let earliest = interval.find_earliest_reachable(function, &self.indexes, index);
        interval.accesses.split_at(interval.count_before(function, earliest))
    }

    /// The access after `point` that dominates all other later ones, covers their lanes, and executes only once.
    pub fn find_dominating_access(
        &self,
        function: &IndexedFunction,
        point: InstrId,
        vreg: VReg,
    ) -> Option<InstrId> {
        let (first, others) = self.split_accesses(function, point, vreg).1.split_first()?;
        let index = self.indexes.index_of(function, first.instr);
        let is_dominated = |other: &RegAccess| {
            function.dominates(first.instr, other.instr)
                && self.indexes.covers_lanes(first.instr, other.instr)
        };
        let executes_once =
            self.get(function, vreg).find_earliest_reachable(function, &self.indexes, index) == index;
        (executes_once && others.iter().all(is_dominated)).then_some(first.instr)
    }

    /// The accesses after `point`, in groups that one reload can serve. A group is in one `$exec` region,
    /// on one side of `point`, and has at most `max_gap` original instructions between neighbours.
    pub fn group_later_accesses(
        &self,
        function: &IndexedFunction,
        point: InstrId,
        vreg: VReg,
        max_gap: u32,
    ) -> impl Iterator<Item = &[RegAccess]> {
        let is_before_point =
            move |id| self.indexes.index_of(function, id) < self.indexes.index_of(function, point);
        self.split_accesses(function, point, vreg).1.chunk_by(move |first, second| {
            let (first_info, second_info) = (self.indexes.info(first.instr), self.indexes.info(second.instr));
            first_info.exec_region == second_info.exec_region
                && second_info.position - first_info.position <= max_gap.saturating_add(1)
                && is_before_point(first.instr) == is_before_point(second.instr)
        })
    }

    /// The number of instructions from `point` to the next access to `vreg`, multiplied by
    /// `ASSUMED_TRIP_COUNT` for each loop that is exited on the way, and divided by it for each that is entered.
    pub fn next_use_distance(&self, function: &IndexedFunction, point: InstrId, vreg: VReg) -> Option<u64> {
        let (interval, indexes) = (self.get(function, vreg), &self.indexes);
        if interval.is_sparse {
            return None;
        }
        let index = indexes.index_of(function, point);
        let position = |id| u64::from(indexes.info(id).position);
        let frequency = |rank| {
            ASSUMED_TRIP_COUNT.pow(function.loop_info().depth(indexes.block(rank)).min(MAX_LOOP_DEPTH))
        };
        let weight = |distance: u64, access: &RegAccess| {
            (distance + 1) * frequency(index.rank) / frequency(access.rank)
        };
        let (earlier, later) = interval.accesses.split_at(interval.count_before(function, index));
        let forward = later.first().map(|access| weight(position(access.instr) - position(point), access));
        if frequency(index.rank) == 1 {
            return forward;
        }
        let header = interval.find_earliest_reachable(function, indexes, index);
        let through_back_edge = earlier.get(interval.count_before(function, header)).and_then(|access| {
            let latch = indexes.find_last_latch(header.rank.saturating_sub(1), index.rank)?;
            let loop_length = u64::from(indexes.positions(latch).end - indexes.positions(header.rank).start);
            Some(weight(loop_length - (position(point) - position(access.instr)), access))
        });
        forward.into_iter().chain(through_back_edge).min()
    }

    /// Panics if a cached interval that no pending edit invalidates differs from a recomputed one.
    /// Consumes no fuel, and returns the number of entries that it has compared.
    pub(super) fn verify(&self, function: &IndexedFunction) -> usize {
        let pending = function.edits()[self.applied_edit_count..].iter();
        let invalidated: FxHashSet<_> =
            pending.filter_map(|edit| if let Edit::VReg(vreg) = *edit { Some(vreg) } else { None }).collect();
        let mut entry_count = 0;
        for (index, cell) in self.intervals.iter().enumerate() {
            let vreg = VReg::from_index(index);
            let Some(actual) = cell.get().filter(|_| !invalidated.contains(&vreg)) else { continue };
            let expected = LiveInterval::new(function, &self.indexes, vreg, &mut self.buffers.borrow_mut());
            // A sparse interval may stay longer than necessary after a use is removed.
            if !actual.is_sparse {
                assert_eq!(actual.accesses, expected.accesses, "stale accesses of {vreg:?}");
                assert_eq!(actual.blocks, expected.blocks, "stale live blocks of {vreg:?}");
            }
            entry_count += expected.entry_count();
        }
        entry_count
    }
}
