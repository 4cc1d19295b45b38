//! Repair of a virtual register after a `reshape` has split, spilled or rematerialised it.
//!
//! LLVM requires `undef` wherever a lane has no value, and a separate register for each connected component
//! of a live range.

use smallvec::SmallVec;

use super::editor::Editor;
use super::rewrite::{InsertPosition, Insertion, Rewrite};
use crate::analysis::{FunctionAnalyses, LiveInterval, LiveIntervals, access, bundle_members};
use crate::mir::{Instr, InstrId, Operand, Reg, RegFlags, RegOperand, VReg};
use crate::target::Opcode;

/// The virtual registers that `instr` defines.
pub(super) fn defined_vregs(instr: &Instr) -> impl Iterator<Item = VReg> {
    access::writes(instr).filter_map(|def| def.reg.as_vreg())
}

/// The first virtual register that `id` defines and that is live afterwards.
pub(super) fn find_live_def(
    function: &FunctionAnalyses,
    intervals: &LiveIntervals,
    id: InstrId,
) -> Option<VReg> {
    defined_vregs(&function[id]).find(|&vreg| {
        intervals.get_access(function, id, vreg).is_some_and(|def| def.written & def.live_after != 0)
    })
}

/// What must be repaired once the instructions of a `reshape` are in place.
pub(super) struct PendingRepairs {
    vregs: SmallVec<VReg, 4>,
    /// The instructions that were copied to another position.
    originals: SmallVec<InstrId, 4>,
}

/// Takes the function out of SSA, and collects the repairs that `rewrite` will need.
pub(super) fn begin_reshape(editor: &mut Editor, rewrite: &Rewrite) -> PendingRepairs {
    editor.unindexed_mut().leave_ssa();
    let mut vregs = SmallVec::from(rewrite.reshaped.as_slice());
    for Insertion { instr, anchor, position, .. } in &rewrite.insertions {
        access::reads(instr)
            .filter_map(|source| source.reg.as_vreg())
            .for_each(|vreg| editor.clear_kill_flags(vreg));
        let was_defined = |vreg| {
            *position == InsertPosition::Replace && defined_vregs(&editor[*anchor]).any(|old| old == vreg)
        };
        vregs.extend(defined_vregs(instr).filter(|&vreg| !was_defined(vreg)));
    }
    vregs.sort_unstable();
    vregs.dedup();
    let mut originals: SmallVec<_, _> = rewrite.insertions.iter().filter_map(Insertion::moved_from).collect();
    originals.sort_unstable();
    originals.dedup();
    PendingRepairs { vregs, originals }
}

/// Removes the copied instructions whose results are now dead, and returns them. Then adds `undef` flags,
/// removes each unneeded `IMPLICIT_DEF`, and renames the connected components of each register.
pub(super) fn finish_reshape(editor: &mut Editor, mut repairs: PendingRepairs) -> Vec<(InstrId, Instr)> {
    repairs.originals.retain(|&id| {
        let intervals = editor.live_intervals_for_repair();
        editor.is_present(id)
            && intervals.is_some_and(|intervals| find_live_def(editor, &intervals, id).is_none())
    });
    let mut removed = Vec::new();
    for id in repairs.originals {
        // Later definitions of other lanes may depend on its `undef` flag, so an `IMPLICIT_DEF` replaces it.
        let implicit_def = Instr::new(Opcode::IMPLICIT_DEF, editor[id].operands[..1].to_vec());
        removed.push((id, editor.replace(id, Instr { origin: editor[id].origin, ..implicit_def })));
    }
    for vreg in repairs.vregs {
        editor.clear_kill_flags(vreg);
        add_undef_flags(editor, vreg);
        split_components(editor, vreg);
    }
    removed
}

/// Applies `update` to the operands of `id` that name `vreg`.
fn update_operands(editor: &mut Editor, id: InstrId, vreg: VReg, update: impl FnMut(&mut RegOperand)) {
    let mut instr = editor[id].clone();
    let operands = instr.operands.iter_mut().filter_map(Operand::as_reg_mut);
    operands.filter(|operand| operand.reg.as_vreg() == Some(vreg)).for_each(update);
    if instr != editor[id] {
        editor.replace(id, instr);
    }
}

fn add_undef_flags(editor: &mut Editor, vreg: VReg) {
    let Some(intervals) = editor.live_intervals_for_repair() else { return };
    let (interval, whole) = (intervals.compute(editor, vreg), Reg::from(vreg));
    let initialized_lanes = interval.initialized_lanes(editor, &intervals.indexes);
    drop(intervals);
    for (index, (access, &initialized)) in interval.accesses.iter().zip(initialized_lanes).enumerate() {
        let mut starts_value = index == 0 || initialized & access.live_after & !access.written == 0;
        for id in SmallVec::<_, 4>::from_iter(bundle_members(editor, access.instr)) {
            let is_header = editor[id].opcode == Opcode::BUNDLE;
            update_operands(editor, id, vreg, |operand| {
                let mut is_undefined = initialized & access::mask(operand.reg, whole) == 0;
                if operand.flags.contains(RegFlags::DEF) {
                    is_undefined = starts_value && operand.reg != whole;
                    // A bundle header repeats the first definition, so both need the flag.
                    starts_value &= is_header;
                }
                if is_undefined && !operand.flags.contains(RegFlags::INTERNAL) {
                    operand.flags |= RegFlags::UNDEF;
                }
            });
        }
    }
}

/// Union-find over the accesses of a live range, followed by its live blocks.
struct Components<'a> {
    range: &'a LiveInterval,
    parents: Vec<usize>,
}

impl Components<'_> {
    fn find(&mut self, mut node: usize) -> usize {
        while self.parents[node] != node {
            self.parents[node] = self.parents[self.parents[node]];
            node = self.parents[node];
        }
        node
    }

    fn union(&mut self, first: Option<usize>, second: Option<usize>) {
        let (Some(first), Some(second)) = (first, second) else { return };
        let (first, second) = (self.find(first), self.find(second));
        self.parents[first.max(second)] = first.min(second);
    }

    fn block_node(&self, rank: u32) -> Option<usize> {
        Some(self.range.accesses.len() + self.range.blocks.index_of(rank)?)
    }

    /// The node of the value before the access at `access_index`, in the block of `rank`.
    fn node_before(&self, rank: u32, access_index: usize) -> Option<usize> {
        let previous = access_index.checked_sub(1).filter(|&index| self.range.accesses[index].rank == rank);
        previous.or_else(|| self.block_node(rank))
    }
}

fn split_components(editor: &mut Editor, vreg: VReg) {
    let (Some(intervals), Some(_)) = (editor.live_intervals_for_repair(), editor.vreg(vreg).class) else {
        return;
    };
    let (range, indexes) = (intervals.compute_main_range(editor, vreg), &intervals.indexes);
    let node_count = range.accesses.len() + range.blocks.block_count();
    let mut components = Components { range: &range, parents: (0..node_count).collect() };
    for (index, access) in range.accesses.iter().enumerate().filter(|(_, access)| access.live_before != 0) {
        components.union(Some(index), components.node_before(access.rank, index));
    }
    for rank in range.blocks.live_in_ranks().flatten() {
        for predecessor in indexes.predecessor_ranks(editor, rank) {
            let live_out = components.node_before(predecessor, range.accesses_in_block(predecessor).end);
            components.union(components.block_node(rank), live_out);
        }
    }
    let mut nodes: Vec<_> =
        range.accesses.iter().enumerate().map(|(node, access)| (access.instr, node)).collect();
    // A debug instruction belongs to the component that is live at its position.
    for id in editor.users(vreg).into_iter().filter(|&id| access::is_debug(&editor[id])) {
        let index = indexes.index_of(editor, id);
        if range.live_before(editor, index) != 0 {
            nodes.extend(
                components.node_before(index.rank, range.count_before(editor, index)).map(|node| (id, node)),
            );
        }
    }
    drop(intervals);
    let (mut component_vregs, mut unassigned) = (vec![None; node_count], Some(vreg));
    for (first, node) in nodes {
        let members = SmallVec::<_, 4>::from_iter(bundle_members(editor, first));
        let instr = &editor[first];
        if (instr.opcode, instr.operands.len(), members.len()) == (Opcode::IMPLICIT_DEF, 1, 1)
            && range.accesses[node].live_before | range.accesses[node].live_after == 0
        {
            editor.remove(first);
            continue;
        }
        let new_vreg = *component_vregs[components.find(node)]
            .get_or_insert_with(|| unassigned.take().unwrap_or_else(|| editor.clone_vreg(vreg)));
        if new_vreg == vreg {
            continue;
        }
        for id in members {
            update_operands(editor, id, vreg, |operand| {
                if let Reg::Virt(operand_vreg, _) = &mut operand.reg {
                    *operand_vreg = new_vreg;
                }
            });
        }
    }
}
