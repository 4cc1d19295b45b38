//! Built-ins on live ranges and register pressure.

use smallvec::SmallVec;

use crate::analysis::{RegAccess, access, bundle_members, bundle_start, is_in_bundle};
use crate::dsl::builtins::{Lifetime, Pressure};
use crate::matcher::evaluator::Evaluator;
use crate::matcher::value::{Arguments, Value, Values};
use crate::mir::{InstrId, Operand, Reg, VReg};
use crate::target::SubReg;
use crate::transform::PendingInstr;

/// A virtual register or a part of one, with the lanes of the whole that it covers.
struct RegisterPart {
    vreg: VReg,
    first: u8,
    lanes: u64,
}

impl RegisterPart {
    /// Lanes of the whole register, counted from the start of the part.
    fn extract_lanes(&self, lanes: u64) -> Value {
        ((lanes & self.lanes) >> self.first).into()
    }
}

impl Evaluator<'_, '_> {
    /// An instruction in the function; one inside a bundle stands for the bundle.
    fn get_bundle(&self, value: Value) -> Option<InstrId> {
        let id = self.get_present_id(value)?;
        Some(bundle_start(self.function, id))
    }

    fn get_bundles(&self, list: Value) -> Option<SmallVec<InstrId, 8>> {
        self.get_elements(list)?.iter().map(|&element| self.get_bundle(element)).collect()
    }

    fn get_register_part(&self, value: Value) -> Option<RegisterPart> {
        let reg @ Reg::Virt(vreg, sub) = value.reg()? else { return None };
        Some(RegisterPart { vreg, first: sub.first, lanes: access::lanes(self.function, reg) << sub.first })
    }

    pub(super) fn call_pressure_builtin(
        &mut self,
        builtin: Pressure,
        [a, b, c, _]: Arguments,
    ) -> Option<Value> {
        match builtin {
            Pressure::Budget => return Some(self.function.limits().of(self.get_bank(a)?).into()),
            Pressure::VgprsAtNoCost => return Some(self.function.limits().vgprs_at_no_cost().into()),
            _ => {}
        }
        let (instr, bank, part) =
            (self.get_bundle(a), self.get_bank(c).or(self.get_bank(b)), self.get_register_part(b));
        let moved = self.get_bundles(b);
        let (function, limits) = (self.function, self.function.limits());
        let mut tracker = function.pressure()?;
        let elements: Values = match builtin {
            Pressure::Budget | Pressure::VgprsAtNoCost | Pressure::OverBudget => {
                tracker.banks_over_budget.iter().map(|&bank| Value::Bank(bank)).collect()
            }
            Pressure::Pressure => {
                return Some(tracker.get_pressure(function, instr?).live_count(bank?, limits).into());
            }
            Pressure::Demand => {
                return Some(tracker.get_pressure(function, instr?).allocated_count(bank?, limits).into());
            }
            Pressure::LiveAcross => {
                let vregs = tracker.find_live_through(function, instr?, bank?, c.int()?.try_into().ok()?);
                vregs.into_iter().map(|vreg| Reg::from(vreg).into()).collect()
            }
            Pressure::Held => {
                return Some(tracker.count_allocated_regs(function, instr?, part?.vreg).into());
            }
            Pressure::Relief => {
                return Some(tracker.compute_move_benefit(function, instr?, &moved?, bank?).into());
            }
        };
        drop(tracker);
        Some(self.make_list(&elements))
    }

    pub(super) fn call_lifetime_builtin(
        &mut self,
        builtin: Lifetime,
        arguments @ [a, b, c, _]: Arguments,
    ) -> Option<Value> {
        Some(match builtin {
            Lifetime::NewSlot => {
                Operand::FrameIndex(self.state.placeholders.new_spill_slot(self.function, a.reg()?)?).into()
            }
            Lifetime::BundleEnd => bundle_members(self.function, self.get_bundle(a)?).last()?.into(),
            Lifetime::Substitute => self.substitute(a, b.reg()?, c.reg()?)?,
            Lifetime::CoversLanes => {
                let (first, second) = (self.get_bundle(a)?, self.get_bundle(b)?);
                let intervals = self.function.live_intervals()?;
                (self.function.dominates(first, second) && intervals.indexes.covers_lanes(first, second))
                    .into()
            }
            Lifetime::Movable => {
                let (id, destination) = (self.get_present_id(a)?, self.get_bundle(b)?);
                self.function.live_intervals()?.check_motion(self.function, id, destination).is_ok().into()
            }
            _ => self.call_range_builtin(builtin, arguments)?,
        })
    }

    /// The built-ins that ask about one register's range, at an instruction or at instrs.
    fn call_range_builtin(&mut self, builtin: Lifetime, [a, b, c, _]: Arguments) -> Option<Value> {
        let (instr, instrs, part) = (self.get_bundle(a), self.get_bundles(a), self.get_register_part(b)?);
        let (function, vreg) = (self.function, part.vreg);
        let intervals = function.live_intervals()?;
        let (interval, indexes) = (intervals.get(function, vreg), &intervals.indexes);
        let index_of = |id| indexes.index_of(function, id);
        let accesses =
            || Some(instrs.as_ref()?.iter().filter_map(|&id| interval.access_at(function, index_of(id))));
        let to_instrs = |accesses: &[RegAccess]| {
            accesses.iter().map(|access| Value::from(access.instr)).collect::<Values>()
        };
        let elements = match builtin {
            Lifetime::LiveIn => {
                return Some(part.extract_lanes(interval.live_before(function, index_of(instr?))));
            }
            Lifetime::LiveOut => {
                return Some(part.extract_lanes(interval.live_before(function, index_of(instr?).next())));
            }
            _ if interval.is_sparse => return None,
            Lifetime::DefinedLanes => {
                intervals.consume_fuel(interval.accesses.len());
                if interval.access_at(function, index_of(instr?)).is_none()
                    || !interval.is_exact(function, indexes, vreg)
                {
                    return None;
                }
                let access_index = interval.count_before(function, index_of(instr?));
                return Some(part.extract_lanes(interval.initialized_lanes(function, indexes)[access_index]));
            }
            Lifetime::NextUseDistance => {
                return Some(intervals.next_use_distance(function, instr?, vreg)?.into());
            }
            Lifetime::Gateway => {
                return Some(intervals.find_dominating_access(function, instr?, vreg)?.into());
            }
            Lifetime::ReadLanes => {
                return Some(part.extract_lanes(
                    accesses()?.rev().fold(0, |mask, access| mask & !access.killed | access.read),
                ));
            }
            Lifetime::WrittenLanes => {
                return Some(part.extract_lanes(accesses()?.fold(0, |mask, access| mask | access.written)));
            }
            Lifetime::EarlierTouches => to_instrs(intervals.split_accesses(function, instr?, vreg).0),
            Lifetime::LaterTouches => to_instrs(intervals.split_accesses(function, instr?, vreg).1),
            Lifetime::ReachingWriters => {
                let points: SmallVec<_, 8> = instrs.as_ref()?.iter().map(|&id| index_of(id)).collect();
                let interval = intervals.get_for_traversal(function, vreg);
                interval
                    .find_reaching_defs(function, indexes, &points, part.lanes)
                    .into_iter()
                    .map(Value::from)
                    .collect()
            }
            Lifetime::Runs => {
                let max_gap = c.int()?.try_into().ok()?;
                let groups: Vec<_> =
                    intervals.group_later_accesses(function, instr?, vreg, max_gap).map(to_instrs).collect();
                drop(intervals);
                let groups: Values = groups.iter().map(|group| self.make_list(group)).collect();
                return Some(self.make_list(&groups));
            }
            _ => return None,
        };
        drop(intervals);
        Some(self.make_list(&elements))
    }

    fn substitute(&mut self, of: Value, old: Reg, new: Reg) -> Option<Value> {
        let base = of.instr().filter(|base| !base.id.is_some_and(|id| is_in_bundle(self.function, id)))?;
        let mut instr = self.get_instr(base).clone();
        let Reg::Virt(_, outer) = old else { return None };
        (self.function.bits(old) == self.function.bits(new)).then_some(())?;
        for operand in instr.operands.iter_mut().filter_map(Operand::as_reg_mut) {
            let Reg::Virt(_, sub) = operand.reg else { continue };
            if operand.reg == old {
                operand.reg = new;
            } else if access::covers(old, operand.reg) {
                operand.reg =
                    access::part(self.function, new, SubReg { first: sub.first - outer.first, ..sub })?;
            } else if access::overlaps(old, operand.reg) {
                return None;
            }
            if operand.reg == new
                && operand.flags.contains(crate::mir::RegFlags::DEF)
                && outer != SubReg::NONE
            {
                operand.flags -= crate::mir::RegFlags::UNDEF;
            }
        }
        Some(Value::Instr(
            self.state.arena.add_instr(PendingInstr { based_on: base.id, ..instr.into() }, base.id),
        ))
    }
}
