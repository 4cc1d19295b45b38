//! Register pressure along a function, from its live intervals.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::bundle::{bundle_members, collect_vregs};
use super::indexed_function::IndexedFunction;
use super::limits::Limits;
use super::live_interval::{LiveInterval, round_to_dwords};
use super::live_intervals::LiveIntervals;
use super::phys_reg_pressure::{BANKS, compute_phys_reg_pressure, get_bank_index};
use super::pressure_upper_bound::upper_bound_fits;
use crate::mir::{BlockId, Function, InstrId, RegFlags, VReg};
use crate::target::Bank;

/// The pressure set of the classes that take a VGPR or an AGPR. The lower sets are those of [`BANKS`].
const AV_SET: usize = BANKS.len();
/// The fuel for each register that [`RegPressureTracker::find_live_through`] returns.
const FUEL_PER_CANDIDATE: usize = 50;
/// The fuel for computing and sorting one next-use distance.
const FUEL_PER_DISTANCE: usize = 5;

/// The number of 16-bit units in each pressure set.
type UnitCounts = [u32; AV_SET + 1];

/// The registers in use at one point.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegPressure {
    live: UnitCounts,
    /// `live`, plus the units that partly defined tuples reserve for their other parts.
    allocated: UnitCounts,
}

/// The contribution of one virtual register to a [`RegPressure`].
#[derive(Clone, Copy, Default)]
struct RegWeight {
    pressure_set: u8,
    live: u8,
    allocated: u8,
}

impl RegWeight {
    fn new(function: &Function, vreg: VReg, interval: &LiveInterval, live_mask: u64) -> Self {
        let (Some(class), 1..) = (function.vreg(vreg).class, live_mask) else { return Self::default() };
        let count_units =
            |mask| if class.bits() == 16 { 1 } else { round_to_dwords(mask).count_ones() as u8 };
        let pressure_set = class.bank().and_then(get_bank_index).unwrap_or(AV_SET) as u8;
        Self {
            pressure_set,
            live: count_units(live_mask),
            allocated: count_units(live_mask | interval.partial_defs),
        }
    }

    fn counts_in(self, bank: Bank) -> bool {
        let pressure_set = usize::from(self.pressure_set);
        get_bank_index(bank) == Some(pressure_set) || (pressure_set == AV_SET && bank == Bank::Vgpr)
    }
}

impl RegPressure {
    fn replace_weight(&mut self, old: RegWeight, new: RegWeight) {
        self.live[usize::from(new.pressure_set)] += u32::from(new.live);
        self.allocated[usize::from(new.pressure_set)] += u32::from(new.allocated);
        self.live[usize::from(old.pressure_set)] -= u32::from(old.live);
        self.allocated[usize::from(old.pressure_set)] -= u32::from(old.allocated);
    }

    fn zip_with(self, other: Self, operation: fn(u32, u32) -> u32) -> Self {
        let zip =
            |left: UnitCounts, right: UnitCounts| std::array::from_fn(|set| operation(left[set], right[set]));
        Self { live: zip(self.live, other.live), allocated: zip(self.allocated, other.allocated) }
    }

    /// The registers of `AV_SET` fill the free AGPRs first.
    fn count_regs(units: UnitCounts, bank: Bank, limits: Limits) -> u32 {
        let in_bank = |bank| get_bank_index(bank).map_or(0, |set| units[set]);
        let free_agpr_units = (2 * limits.of(Bank::Agpr)).saturating_sub(in_bank(Bank::Agpr));
        let flexible = match bank {
            Bank::Vgpr => units[AV_SET].saturating_sub(free_agpr_units),
            Bank::Agpr => units[AV_SET].min(free_agpr_units),
            _ => 0,
        };
        (in_bank(bank) + flexible).div_ceil(2)
    }

    /// The number of registers of `bank` that are live or reserved.
    pub fn live_count(self, bank: Bank, limits: Limits) -> u32 {
        Self::count_regs(self.live, bank, limits)
    }

    /// [`Self::live_count`], plus the registers that partly defined tuples reserve for their other parts.
    pub fn allocated_count(self, bank: Bank, limits: Limits) -> u32 {
        Self::count_regs(self.allocated, bank, limits)
    }
}

/// The live virtual registers just before one instruction.
#[derive(Default)]
struct LiveRegSet {
    position: Option<InstrId>,
    pressure: RegPressure,
    weights: Vec<RegWeight>,
    /// A superset of the registers with a nonzero weight, possibly with duplicates.
    members: Vec<VReg>,
}

impl LiveRegSet {
    fn set_weight(&mut self, vreg: VReg, weight: RegWeight) {
        let old = std::mem::replace(&mut self.weights[vreg.index()], weight);
        self.pressure.replace_weight(old, weight);
        if old.allocated == 0 && weight.allocated != 0 {
            self.members.push(vreg);
        }
    }
}

/// A superset of the live-in registers of each block, as a segment tree over block ranks. A run of
/// consecutive blocks takes logarithmic space. The leaves are the upper half of `nodes`.
#[derive(Default)]
struct LiveInTree {
    nodes: Vec<Vec<VReg>>,
}

impl LiveInTree {
    fn insert(&mut self, ranks: Range<u32>, vreg: VReg) {
        let [mut start, mut end] = [ranks.start, ranks.end].map(|rank| self.nodes.len() / 2 + rank as usize);
        while start < end {
            if start % 2 == 1 {
                self.nodes[start].push(vreg);
            }
            if end % 2 == 1 {
                self.nodes[end - 1].push(vreg);
            }
            (start, end) = (start.div_ceil(2), end / 2);
        }
    }

    fn get(&self, rank: u32) -> impl Iterator<Item = VReg> {
        let leaf = self.nodes.len() / 2 + rank as usize;
        (0..=leaf.ilog2()).flat_map(move |height| &self.nodes[leaf >> height]).copied()
    }
}

/// Live intervals and their pressure. Queries in program order take linear time in total.
pub struct RegPressureTracker {
    /// The live intervals.
    pub intervals: LiveIntervals,
    /// The register budget.
    pub limits: Limits,
    /// The banks whose pressure exceeded `limits` when the tracker was created.
    pub banks_over_budget: SmallVec<Bank, 3>,
    /// Empty until the first query, like `phys_reg_pressure`.
    live_ins: LiveInTree,
    phys_reg_pressure: Vec<[u32; 3]>,
    live_regs: LiveRegSet,
    cached_pressure: Option<(InstrId, RegPressure)>,
    cached_live_through: Option<(InstrId, Bank, Vec<VReg>)>,
}

/// The non-debug instructions and bundles from `first` to the end of its block.
fn bundles_from(function: &IndexedFunction, first: Option<InstrId>) -> impl Iterator<Item = InstrId> {
    function.instrs_from(first).filter(|&id| !function[id].bundled)
}

impl RegPressureTracker {
    /// `None` if `function` has a `PHI`, or if its intervals exceed the fuel.
    pub(super) fn new(function: &IndexedFunction, limits: Limits) -> Option<Self> {
        let mut tracker = Self {
            intervals: LiveIntervals::new(function),
            limits,
            banks_over_budget: SmallVec::new(),
            live_ins: LiveInTree::default(),
            phys_reg_pressure: Vec::new(),
            live_regs: LiveRegSet {
                weights: vec![RegWeight::default(); function.vreg_count()],
                ..Default::default()
            },
            cached_pressure: None,
            cached_live_through: None,
        };
        if tracker.intervals.indexes.has_phis {
            return None;
        }
        if upper_bound_fits(function, &tracker.intervals.indexes, limits) {
            return Some(tracker);
        }
        let mut peaks = [0; 3];
        tracker.for_each_pressure(function, |_, pressure| {
            peaks = std::array::from_fn(|index| pressure.live_count(BANKS[index], limits).max(peaks[index]));
        })?;
        let over_budget = BANKS.into_iter().zip(peaks).filter(|&(bank, peak)| peak > limits.of(bank));
        tracker.banks_over_budget = over_budget.map(|(bank, _)| bank).collect();
        (!tracker.intervals.is_out_of_fuel()).then_some(tracker)
    }

    /// Computes all intervals on the first call, as far as the fuel allows.
    fn initialize(&mut self, function: &IndexedFunction) {
        if !self.phys_reg_pressure.is_empty() {
            return;
        }
        self.live_ins.nodes.resize(2 * function.block_count(), Vec::new());
        self.phys_reg_pressure = compute_phys_reg_pressure(function, &self.intervals.indexes, self.limits);
        for vreg in (0..function.vreg_count()).map(VReg::from_index) {
            if self.intervals.is_out_of_fuel() {
                return;
            }
            self.record_live_ins(function, vreg);
        }
    }

    fn record_live_ins(&mut self, function: &IndexedFunction, vreg: VReg) {
        self.intervals
            .get(function, vreg)
            .blocks
            .live_in_ranks()
            .for_each(|ranks| self.live_ins.insert(ranks, vreg));
    }

    pub(super) fn apply_edits(&mut self, function: &IndexedFunction) {
        let invalidated = self.intervals.apply_edits(function);
        self.live_regs.weights.resize(function.vreg_count(), RegWeight::default());
        self.live_regs.position.take_if(|id| !function.is_present(*id));
        (self.cached_pressure, self.cached_live_through) = (None, None);
        if self.phys_reg_pressure.is_empty() {
            return;
        }
        for vreg in invalidated {
            self.record_live_ins(function, vreg);
            if let Some(position) = self.live_regs.position {
                self.live_regs.set_weight(vreg, self.weight_before(function, position, vreg));
            }
        }
    }

    fn weight_before(&self, function: &IndexedFunction, id: InstrId, vreg: VReg) -> RegWeight {
        let (interval, index) =
            (self.intervals.get(function, vreg), self.intervals.indexes.index_of(function, id));
        RegWeight::new(function, vreg, interval, interval.live_before(function, index))
    }

    /// Calls `visit` with the pressure at each instruction and bundle, in order. `None` if out of fuel.
    pub fn for_each_pressure(
        &mut self,
        function: &IndexedFunction,
        mut visit: impl FnMut(InstrId, RegPressure),
    ) -> Option<()> {
        self.initialize(function);
        for rank in 0..function.block_count() as u32 {
            if self.intervals.is_out_of_fuel() {
                return None;
            }
            let block = self.intervals.indexes.block(rank);
            self.seek_block_start(function, block);
            let mut pressure = self.live_regs.pressure;
            for id in bundles_from(function, function.first(block)) {
                visit(id, self.step_over(function, id, &mut pressure));
            }
        }
        Some(())
    }

    fn seek_block_start(&mut self, function: &IndexedFunction, block: BlockId) {
        let (live_regs, rank) = (&mut self.live_regs, self.intervals.indexes.rank(block));
        live_regs.members.drain(..).for_each(|vreg| live_regs.weights[vreg.index()] = RegWeight::default());
        live_regs.position = bundles_from(function, function.first(block)).next();
        live_regs.pressure = RegPressure::default();
        for vreg in self.live_ins.get(rank) {
            self.intervals.consume_fuel(1);
            let interval = self.intervals.get(function, vreg);
            live_regs.set_weight(
                vreg,
                RegWeight::new(function, vreg, interval, interval.blocks.get(rank).live_in),
            );
        }
    }

    fn seek(&mut self, function: &IndexedFunction, target: InstrId) {
        self.initialize(function);
        if !self.live_regs.position.is_some_and(|id| id == target || function.precedes_in_block(id, target)) {
            self.seek_block_start(function, function.block_of(target));
        }
        for id in
            bundles_from(function, self.live_regs.position).take_while(|&id| function.precedes(id, target))
        {
            self.intervals.consume_fuel(1);
            for vreg in collect_vregs(function, id) {
                let Some(access) = self.intervals.get_access(function, id, vreg) else { continue };
                let weight =
                    RegWeight::new(function, vreg, self.intervals.get(function, vreg), access.live_after);
                self.live_regs.set_weight(vreg, weight);
            }
        }
        self.live_regs.position = Some(target);
    }

    /// Advances `pressure` over the instruction or bundle `id`. Returns the maximum during its execution.
    fn step_over(&self, function: &IndexedFunction, id: InstrId, pressure: &mut RegPressure) -> RegPressure {
        let mut operands = bundle_members(function, id).flat_map(|member| function[member].regs());
        let has_early_clobber = operands.any(|operand| operand.flags.contains(RegFlags::EARLY_CLOBBER));
        let (before, mut during) = (*pressure, *pressure);
        for vreg in collect_vregs(function, id) {
            let Some(access) = self.intervals.get_access(function, id, vreg) else { continue };
            let weight = |mask| RegWeight::new(function, vreg, self.intervals.get(function, vreg), mask);
            let (old, still_read) =
                (weight(access.live_before), if has_early_clobber { access.live_before } else { 0 });
            pressure.replace_weight(old, weight(access.live_after));
            during.replace_weight(old, weight(access.live_after | access.written | still_read));
        }
        let [vgprs, agprs, sgprs] = self.phys_reg_pressure[self.intervals.indexes.info(id).position as usize];
        let fixed = [vgprs, agprs, sgprs, 0];
        before
            .zip_with(during, u32::max)
            .zip_with(RegPressure { live: fixed, allocated: fixed }, u32::wrapping_add)
    }

    /// The instructions from `first` whose pressure can only be reduced together: inserted ones up to the
    /// original instruction that they serve, and the bundles that directly follow.
    fn collect_group(&self, function: &IndexedFunction, first: InstrId) -> SmallVec<InstrId, 4> {
        let (mut group, mut has_original) = (SmallVec::new(), false);
        for id in bundles_from(function, Some(first)) {
            let is_original = self.intervals.indexes.is_original(id);
            if has_original && !(is_original && bundle_members(function, id).nth(1).is_some()) {
                break;
            }
            has_original |= is_original;
            group.push(id);
        }
        self.intervals.consume_fuel(group.len());
        group
    }

    /// The maximum pressure in the group of instructions that starts at `point`.
    pub fn get_pressure(&mut self, function: &IndexedFunction, point: InstrId) -> RegPressure {
        if let Some((_, pressure)) = self.cached_pressure.filter(|&(id, _)| id == point) {
            return pressure;
        }
        self.seek(function, point);
        let (mut pressure, mut maximum) = (self.live_regs.pressure, RegPressure::default());
        for id in self.collect_group(function, point) {
            maximum = maximum.zip_with(self.step_over(function, id, &mut pressure), u32::max);
        }
        self.cached_pressure = Some((point, maximum));
        maximum
    }

    /// Up to `max_count` registers of `bank` that are live through the group at `point` without being its
    /// operands, by descending next-use distance.
    pub fn find_live_through(
        &mut self,
        function: &IndexedFunction,
        point: InstrId,
        bank: Bank,
        max_count: usize,
    ) -> Vec<VReg> {
        let vregs = match self.cached_live_through.take() {
            Some((id, cached_bank, vregs)) if (id, cached_bank) == (point, bank) => vregs,
            _ => self.compute_live_through(function, point, bank),
        };
        let selected = vregs[..max_count.min(vregs.len())].to_vec();
        self.intervals.consume_fuel(FUEL_PER_CANDIDATE * selected.len());
        self.cached_live_through = Some((point, bank, vregs));
        selected
    }

    fn compute_live_through(&mut self, function: &IndexedFunction, point: InstrId, bank: Bank) -> Vec<VReg> {
        self.seek(function, point);
        let group = self.collect_group(function, point);
        let operands: FxHashSet<VReg> =
            group.into_iter().flat_map(|id| collect_vregs(function, id)).collect();
        let LiveRegSet { members, weights, .. } = &mut self.live_regs;
        members.retain(|vreg| weights[vreg.index()].allocated != 0);
        members.sort_unstable();
        members.dedup();
        self.intervals.consume_fuel(FUEL_PER_DISTANCE * members.len());
        let is_live_through = |vreg: &VReg| weights[vreg.index()].counts_in(bank) && !operands.contains(vreg);
        let mut vregs: Vec<_> = members.iter().copied().filter(is_live_through).collect();
        vregs.sort_by_cached_key(|&vreg| Reverse(self.intervals.next_use_distance(function, point, vreg)));
        vregs
    }

    /// The number of registers that `vreg` occupies just before `point`.
    pub fn count_allocated_regs(&self, function: &IndexedFunction, point: InstrId, vreg: VReg) -> u32 {
        u32::from(self.weight_before(function, point, vreg).allocated).div_ceil(2)
    }

    /// The decrease of the allocated registers of `bank` at `point`, if `moved` were on its other side.
    pub fn compute_move_benefit(
        &self,
        function: &IndexedFunction,
        point: InstrId,
        moved: &[InstrId],
        bank: Bank,
    ) -> i64 {
        let index_of = |id| self.intervals.indexes.index_of(function, id);
        let mut vregs: SmallVec<VReg, 8> = moved.iter().flat_map(|&id| collect_vregs(function, id)).collect();
        vregs.sort_unstable();
        vregs.dedup();
        let mut saved_units = 0;
        for vreg in vregs {
            let interval = self.intervals.get(function, vreg);
            let old_mask = interval.live_before(function, index_of(point));
            let mut new_mask = old_mask;
            for access in moved.iter().rev().filter_map(|&id| interval.access_at(function, index_of(id))) {
                if index_of(access.instr) < index_of(point) {
                    new_mask = new_mask & !access.written | access.read;
                    continue;
                }
                let later = self.intervals.split_accesses(function, point, vreg).1.iter();
                let still_read = later
                    .filter(|other| !moved.contains(&other.instr))
                    .fold(0, |mask, other| mask | other.read);
                new_mask = new_mask & (still_read | !access.read) | access.written & access.live_after;
            }
            let count_units = |mask| {
                let weight = RegWeight::new(function, vreg, interval, mask);
                if weight.counts_in(bank) { i64::from(weight.allocated) } else { 0 }
            };
            saved_units += count_units(old_mask) - count_units(new_mask);
        }
        saved_units / 2
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn live_in_tree_returns_each_range_that_contains_the_rank() {
        for block_count in 1..12 {
            let ranges: Vec<_> =
                (0..block_count).flat_map(|start| (start..=block_count).map(move |end| start..end)).collect();
            let mut tree = LiveInTree { nodes: vec![Vec::new(); 2 * block_count as usize] };
            ranges
                .iter()
                .enumerate()
                .for_each(|(index, ranks)| tree.insert(ranks.clone(), VReg::from_index(index)));
            for rank in 0..block_count {
                let mut actual: Vec<_> = tree.get(rank).map(VReg::index).collect();
                actual.sort_unstable();
                let expected: Vec<_> =
                    (0..ranges.len()).filter(|&index| ranges[index].contains(&rank)).collect();
                assert_eq!(actual, expected);
            }
        }
    }
}
