//! Whether an instruction would compute the same value at another position, in any block.

use std::ops::Range;

use super::access::{self, EXEC};
use super::bundle::{collect_vregs, is_in_bundle};
use super::indexed_function::{IndexedFunction, MAX_SCAN_INSTRS};
use super::live_interval::RegAccess;
use super::live_intervals::{LiveIntervals, get_spill_slot};
use super::slot_indexes::{Resource, SlotIndex, is_vector_instr};
use crate::mir::{InstrFlags, InstrId, Reg, RegFlags, VReg};
use crate::target::{Opcode, Property};

/// Why an instruction cannot execute at another position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MotionBlocker {
    /// It does more than compute one register, lane by lane.
    NotMovable,
    /// Neither position dominates the other.
    NoDominance,
    /// Other lanes may be active at the destination.
    ExecChanged,
    /// The instruction redefines the register between the positions.
    Redefined(Reg, InstrId),
    /// The physical source register may have another value at the destination.
    UnstableSource(Reg),
    /// It would overwrite the register where that is live.
    Clobbers(Reg),
    /// The scheduling barrier is between the positions.
    SchedulingBarrier(InstrId),
    /// Memory may change between the positions.
    MemoryChanged,
    /// The register changes in a loop with a divergent exit.
    DivergentLoop(Reg),
}

impl LiveIntervals {
    /// Checks that `id`, inserted before `destination`, would produce the same result. At a later position
    /// it may be a rematerialisation; at an earlier one it must be the only definition.
    pub fn check_motion(
        &self,
        function: &IndexedFunction,
        id: InstrId,
        destination: InstrId,
    ) -> Result<(), MotionBlocker> {
        let (instr, indexes) = (&function[id], &self.indexes);
        let result = find_only_effect(function, id).ok_or(MotionBlocker::NotMovable)?;
        let index_of = |id| indexes.index_of(function, id);
        let is_sinking = index_of(id) < index_of(destination);
        let (earlier, later) = if is_sinking { (id, destination) } else { (destination, id) };
        if !function.dominates(earlier, later) {
            return Err(MotionBlocker::NoDominance);
        }
        let (may_load, is_vector) = (instr.opcode.has(Property::MayLoad), is_vector_instr(function, instr));
        let starts_in_loop = function.loop_info().depth(function.block_of(earlier)) > 0;
        // An inactive lane has no value to lose, but it may have no valid address to load from.
        let needs_same_lanes = !is_sinking || (may_load && get_spill_slot(instr).is_none()) || starts_in_loop;
        if is_vector
            && (indexes.info(id).is_exec_widened || needs_same_lanes && !indexes.covers_lanes(earlier, later))
        {
            return Err(MotionBlocker::ExecChanged);
        }
        if let Some(barrier) = function.find_scheduling_barrier(instr.opcode, earlier, later) {
            return Err(MotionBlocker::SchedulingBarrier(barrier));
        }
        if !is_sinking && (may_load || function.unique_def(result) != Some(id)) {
            return Err(MotionBlocker::NotMovable);
        }
        let last_latch = indexes.find_last_latch(index_of(earlier).rank, index_of(later).rank);
        let span =
            index_of(earlier)..last_latch.map_or(index_of(later), |rank| SlotIndex::block_start(rank + 1));
        let exits_divergent_loop = |def| {
            let inside = [function.block_of(def), function.block_of(earlier)];
            function.loop_info().exits_divergent_loop(function, inside, function.block_of(later))
        };
        let is_modified = |resource| {
            exits_divergent_loop(earlier) || indexes.is_modified_between(function, resource, earlier, later)
        };
        self.check_phys_regs(function, id, destination, is_modified)?;
        for vreg in collect_vregs(function, id) {
            self.check_not_redefined(function, id, vreg, &span)?;
            let is_scalar_source = is_vector && starts_in_loop && access::is_scalar(function, vreg.into());
            if is_scalar_source && function.defs(vreg).iter().any(|&def| exits_divergent_loop(def)) {
                return Err(MotionBlocker::DivergentLoop(vreg.into()));
            }
        }
        let is_memory_modified = match get_spill_slot(instr).and_then(|slot| self.spills.get(&slot)) {
            Some(spills) => {
                self.consume_fuel(spills.len());
                spills.iter().any(|&spill| function.is_present(spill) && span.contains(&index_of(spill)))
            }
            None => may_load && !access::is_invariant_load(function, instr) && is_modified(Resource::Memory),
        };
        if is_memory_modified { Err(MotionBlocker::MemoryChanged) } else { Ok(()) }
    }

    fn check_phys_regs(
        &self,
        function: &IndexedFunction,
        id: InstrId,
        destination: InstrId,
        is_modified: impl Fn(Resource) -> bool,
    ) -> Result<(), MotionBlocker> {
        for operand in function[id].regs() {
            let reg @ Reg::Phys(phys_reg) = operand.reg else { continue };
            if operand.flags.contains(RegFlags::DEF) {
                self.consume_fuel(MAX_SCAN_INSTRS);
                let is_dead =
                    operand.flags.contains(RegFlags::DEAD) || function.live_after(id, reg, &[]) == 0;
                if !is_dead || function.live_before(destination, reg, &[]) != 0 {
                    return Err(MotionBlocker::Clobbers(reg));
                }
            } else if !access::overlaps(reg, EXEC) && get_spill_slot(&function[id]).is_none() {
                // Extending the live range of an allocatable register would not reduce pressure.
                let is_reserved = function.info().reserved(phys_reg);
                if !is_reserved || (!function.is_stable(reg) && is_modified(Resource::PhysReg(reg))) {
                    return Err(MotionBlocker::UnstableSource(reg));
                }
            }
        }
        Ok(())
    }

    /// Checks that nothing in `span` defines the lanes of `vreg` that `id` reads or writes.
    fn check_not_redefined(
        &self,
        function: &IndexedFunction,
        id: InstrId,
        vreg: VReg,
        span: &Range<SlotIndex>,
    ) -> Result<(), MotionBlocker> {
        let (interval, moved) = (self.get(function, vreg), RegAccess::new(function, &self.indexes, id, vreg));
        let accesses = &interval.accesses
            [interval.count_before(function, span.start)..interval.count_before(function, span.end)];
        self.consume_fuel(accesses.len());
        for access in accesses {
            let needed = if access.instr == id { moved.read } else { moved.read | moved.written };
            if access.killed & needed != 0 {
                return Err(MotionBlocker::Redefined(vreg.into(), access.instr));
            }
        }
        if !self.indexes.is_exec_structured
            && !self.get_for_traversal(function, vreg).is_exact(function, &self.indexes, vreg)
        {
            return Err(MotionBlocker::ExecChanged);
        }
        Ok(())
    }
}

/// The register that `id` defines, if it has no other observable effect.
fn find_only_effect(function: &IndexedFunction, id: InstrId) -> Option<VReg> {
    let instr = &function[id];
    if instr.opcode.has(Property::CrossLane)
        || instr.opcode.has(Property::Wqm)
        || (instr.opcode.has(Property::Convergent) && !instr.flags.contains(InstrFlags::NOCONVERGENT))
        || (instr.opcode.has(Property::CopyLike) && instr.opcode != Opcode::COPY)
        || is_in_bundle(function, id)
    {
        return None;
    }
    let mut defs = access::writes(instr).map(|def| def.reg);
    let first_def @ Reg::Virt(result, _) = defs.next()? else { return None };
    if defs.filter_map(Reg::as_vreg).any(|vreg| vreg == result || function.use_count(vreg) > 0) {
        return None;
    }
    // A compare's result has zeros for the inactive lanes, and a scalar may be computed from `$exec` itself.
    let reads_exec_as_data = access::reads(instr).any(|source| {
        access::overlaps(source.reg, EXEC)
            && (!source.flags.contains(RegFlags::IMPLICIT) || access::is_scalar(function, first_def))
    });
    let is_reload = get_spill_slot(instr).is_some() && !instr.opcode.has(Property::MayStore);
    (is_reload || (!reads_exec_as_data && access::is_pure(function, instr))).then_some(result)
}
