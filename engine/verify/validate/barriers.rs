//! Computations that cross a scheduling barrier. No value shows them, so the instructions are compared.

use super::changes::Changes;
use super::compare::Difference;
use crate::analysis::access;
use crate::mir::{BlockId, Function, Instr, InstrId, Reg, RegFlags};
use crate::target::Opcode;

/// The instructions of `block`, and the positions of the barriers among them.
fn list_instructions(function: &Function, block: BlockId) -> (Vec<InstrId>, Vec<usize>) {
    let (instrs, barrier) = (Vec::from_iter(function.instrs(block)), Opcode::scheduling_barrier());
    let positions =
        (0..instrs.len()).filter(|&position| function[instrs[position]].opcode == barrier).collect();
    (instrs, positions)
}

fn list_sources(instr: &Instr) -> impl Iterator<Item = Reg> {
    access::reads(instr).filter(|source| !source.flags.contains(RegFlags::IMPLICIT)).map(|source| source.reg)
}

/// Finds an operation that has left one side of a barrier, while a new one on the other side reads its source.
pub fn find_barrier_crossing(before: &Function, after: &Function, changes: &Changes) -> Option<Difference> {
    for (block, _) in before.blocks().zip(after.blocks()) {
        let ((old, old_barriers), (new, new_barriers)) =
            (list_instructions(before, block), list_instructions(after, block));
        if old_barriers.len() != new_barriers.len() {
            continue;
        }
        for (old_position, new_position) in old_barriers.into_iter().zip(new_barriers) {
            let mask = before[old[old_position]].get_immediate(0).unwrap_or(0);
            let is_confined =
                |function: &Function, id: InstrId| !function[id].opcode.may_cross_scheduling_barrier(mask);
            let (old_sides, new_sides) =
                (<[_; 2]>::from(old.split_at(old_position)), <[_; 2]>::from(new.split_at(new_position)));
            for (from, to) in [(0, 1), (1, 0)] {
                let count = |function: &Function, side: &[InstrId], opcode: Opcode| {
                    side.iter().filter(|&&id| function[id].opcode == opcode).count()
                };
                let get_growth = |side: usize, opcode| {
                    count(after, new_sides[side], opcode).cmp(&count(before, old_sides[side], opcode))
                };
                let added =
                    new_sides[to].iter().filter(|&&id| changes.after[id.index()] && is_confined(after, id));
                for &arrival in added.filter(|&&id| get_growth(to, after[id].opcode).is_gt()) {
                    let was_read_here = |reg: Reg| {
                        old_sides[to]
                            .iter()
                            .any(|&id| list_sources(&before[id]).any(|other| access::overlaps(reg, other)))
                    };
                    let sources: Vec<_> =
                        list_sources(&after[arrival]).filter(|&reg| !was_read_here(reg)).collect();
                    // Only an operation whose source has no reader left on its side can have moved.
                    let is_still_read = |reg: Reg| {
                        new_sides[from].iter().any(|&id| list_sources(&after[id]).any(|other| other == reg))
                    };
                    let is_departure = |id: InstrId| {
                        let is_removed = changes.before[id.index()]
                            && is_confined(before, id)
                            && get_growth(from, before[id].opcode).is_lt();
                        is_removed
                            && list_sources(&before[id])
                                .any(|reg| sources.contains(&reg) && !is_still_read(reg))
                    };
                    if let Some(&departure) = old_sides[from].iter().find(|&&id| is_departure(id)) {
                        return Some(Difference {
                            summary: "a computation crosses a scheduling barrier".to_owned(),
                            sides: [
                                before.display(&before[departure]).to_string(),
                                after.display(&after[arrival]).to_string(),
                            ],
                            inputs: "any".to_owned(),
                            steered: false,
                            missing_semantics: None,
                        });
                    }
                }
            }
        }
    }
    None
}
