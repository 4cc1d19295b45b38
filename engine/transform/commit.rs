//! Applying a checked rewrite.

use smallvec::SmallVec;

use super::bundle::replace_in_bundle;
use super::cfg_edit::apply_edge_edits;
use super::editor::Editor;
use super::flag_repair::{extend_live_range, repair_flags};
use super::live_range_edit::{PendingRepairs, begin_reshape, finish_reshape};
use super::placeholders::PlaceholderMap;
use super::rewrite::{InsertPosition, Insertion, Rewrite, rename_uses};
use super::spill_slots::{add_spill_memory_operand, color_spill_slots};
use crate::analysis::{IndexedFunction, access, is_in_bundle};
use crate::mir::{Function, Instr, InstrId, Operand, Reg, VReg};
use crate::target::Opcode;

/// An instruction that a commit has inserted or changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WrittenInstr {
    /// Its id. A repair in the same commit may have removed it again.
    pub id: InstrId,
    /// The anchor of its [`Insertion`]; `None` for a user of a renamed register and for an added branch.
    pub anchor: Option<InstrId>,
}

/// What a commit has done.
#[derive(Debug, Default)]
pub struct RewriteDelta {
    /// The non-debug instructions that it has inserted or changed, in order.
    pub written: SmallVec<WrittenInstr, 4>,
    /// The registers and slots that it has allocated.
    pub allocated: PlaceholderMap,
    /// The instructions that it has removed or changed, with the old contents if the id has been reused.
    removed: SmallVec<(InstrId, Option<Instr>), 2>,
}

impl RewriteDelta {
    /// The instructions that the commit has removed, and the old contents of those that it has changed.
    pub fn removed_instrs<'a>(&'a self, function: &'a Function) -> impl Iterator<Item = &'a Instr> {
        self.removed.iter().map(|(id, old)| old.as_ref().unwrap_or(&function[*id]))
    }

    fn remove(&mut self, editor: &mut Editor, id: InstrId) {
        self.removed.push((id, None));
        editor.remove(id);
    }
}

/// Applies `rewrite`, and moves its new instructions out of it. The first instruction that replaces another
/// takes over its id. A removed instruction keeps its links, so a cursor can follow them to a present one.
#[inline]
pub fn commit(editor: &mut Editor, rewrite: &mut Rewrite) -> RewriteDelta {
    commit_and_sweep(editor, rewrite, &[])
}

/// [`commit`], which also removes each instruction that it leaves unused and that `is_removable` marks by index.
pub fn commit_and_sweep(editor: &mut Editor, rewrite: &mut Rewrite, is_removable: &[bool]) -> RewriteDelta {
    let mut delta = RewriteDelta::default();
    if !rewrite.placeholders.is_empty() {
        delta.allocated = allocate_placeholders(editor, rewrite);
    }
    rewrite.classes.iter().for_each(|&(vreg, class)| editor.unindexed_mut().set_class(vreg, class));
    let repairs: Option<PendingRepairs> =
        (!rewrite.reshaped.is_empty()).then(|| begin_reshape(editor, rewrite));
    repair_flags(editor, rewrite);
    let is_marked = |id: &InstrId| is_removable.get(id.index()) == Some(&true);
    let mut dead_candidates = SmallVec::<InstrId, 4>::from(rewrite.dead_candidates.as_slice());
    if !is_removable.is_empty() {
        dead_candidates
            .extend(rewrite.removals.iter().flat_map(|&id| operand_defs(editor, id)).filter(is_marked));
    }
    splice_instrs(editor, rewrite, &mut delta);
    if let Some(repairs) = repairs {
        delta.removed.extend(finish_reshape(editor, repairs).into_iter().map(|(id, old)| (id, Some(old))));
    }
    for &(old, new) in &rewrite.renames {
        rename_register(editor, old, new, &mut delta);
    }
    if !rewrite.edge_edits.is_empty() {
        let cfg_delta = apply_edge_edits(editor, editor.block_of(rewrite.root), &rewrite.edge_edits);
        delta.written.extend(cfg_delta.new_branches.into_iter().map(|id| WrittenInstr { id, anchor: None }));
        for id in cfg_delta.unreachable_instrs {
            if editor.is_present(id) {
                delta.remove(editor, id);
            }
        }
    }
    while let Some(id) = dead_candidates.pop() {
        if editor.is_present(id)
            && editor.is_unused(id)
            && access::is_pure(editor, &editor[id])
            && !is_in_bundle(editor, id)
        {
            let is_candidate = |def: &InstrId| is_marked(def) || rewrite.dead_candidates.contains(def);
            dead_candidates.extend(operand_defs(editor, id).filter(is_candidate));
            delta.remove(editor, id);
        }
    }
    rewrite.hints.iter().for_each(|&(vreg, reg)| editor.unindexed_mut().set_hint(vreg, reg));
    if cfg!(debug_assertions) {
        editor.verify_after_commit();
    }
    delta
}

/// Ends a pass: merges its new spill slots where possible, drops its live intervals and resets the fuel.
pub fn finish_pass(editor: &mut Editor) {
    editor.analyses.reset_pass_state();
    color_spill_slots(editor);
}

/// Allocates the placeholders that `rewrite` names, in the order of their creation, and substitutes them.
fn allocate_placeholders(editor: &mut Editor, rewrite: &mut Rewrite) -> PlaceholderMap {
    let placeholders = std::mem::take(&mut rewrite.placeholders);
    let (mut vregs, mut map) = (SmallVec::<VReg, 8>::new(), PlaceholderMap::default());
    rewrite.for_each_vreg(|vreg| vregs.extend(Some(*vreg).filter(|vreg| vreg.is_placeholder())));
    vregs.sort_unstable();
    vregs.dedup();
    map.vregs.extend(vregs.into_iter().map(|placeholder| (placeholder, editor.clone_vreg(placeholder))));
    rewrite.for_each_vreg(|vreg| map.resolve_vreg(vreg));
    for operand in rewrite.insertions.iter_mut().flat_map(|insertion| &mut insertion.instr.operands) {
        let Operand::FrameIndex(placeholder) = *operand else { continue };
        if let Some(kind) = placeholders.get_spill_slot(placeholder)
            && let Err(index) = map.spill_slots.binary_search_by_key(&placeholder, |&(other, _)| other)
        {
            let slot = editor.unindexed_mut().new_spill_slot(kind.bytes, kind.is_scalar);
            editor.new_spill_slots.insert(slot, kind);
            map.spill_slots.insert(index, (placeholder, slot));
        }
        map.resolve_operand(operand);
    }
    map
}

/// The unique definitions of the virtual registers in the operands of `id`, other than `id`.
fn operand_defs(function: &IndexedFunction, id: InstrId) -> impl Iterator<Item = InstrId> {
    let defs = function[id].regs().filter_map(|operand| function.unique_def(operand.reg.as_vreg()?));
    defs.filter(move |&def| def != id)
}

/// Inserts the new instructions and removes the old ones. Instructions other than a `PHI` go after the block's PHIs.
fn splice_instrs(editor: &mut Editor, rewrite: &mut Rewrite, delta: &mut RewriteDelta) {
    rewrite.removals.iter().for_each(|&id| delta.removed.push((id, None)));
    // For each anchor, the last instruction that was inserted at or after it.
    let mut tails = SmallVec::<(InstrId, InstrId), 4>::new();
    if rewrite.insertions.len() > 1 {
        rewrite.insertions.sort_by_key(|insertion| insertion.position == InsertPosition::After);
    }
    for Insertion { mut instr, anchor, position, memory_operands, .. } in rewrite.insertions.drain(..) {
        if !memory_operands.is_empty() {
            instr.memory = editor.unindexed_mut().intern_memory_operands(&memory_operands);
        }
        add_spill_memory_operand(editor, &mut instr);
        let tail = tails.iter().rfind(|&&(other, _)| other == anchor).map(|&(_, tail)| tail);
        let following = std::iter::successors(Some(tail.unwrap_or(anchor)), |&id| editor.next(id));
        let last_phi = following
            .take_while(|&id| editor[id].opcode == Opcode::PHI && instr.opcode != Opcode::PHI)
            .last();
        let id = match (position, last_phi.or(tail)) {
            (InsertPosition::Before, _) if last_phi.is_none() => editor.insert_before(anchor, instr),
            (_, Some(tail)) => editor.insert_after(tail, instr),
            (InsertPosition::Replace, None) => {
                instr.bundled = editor[anchor].bundled;
                let old = replace_in_bundle(editor, anchor, instr);
                if let Some((_, contents)) = delta.removed.iter_mut().find(|(id, _)| *id == anchor) {
                    *contents = Some(old);
                }
                anchor
            }
            _ => editor.insert_after(anchor, instr),
        };
        if position != InsertPosition::Before || last_phi.is_some() {
            tails.push((anchor, id));
        }
        delta.written.push(WrittenInstr { id, anchor: Some(anchor) });
    }
    delta.removed.iter().filter(|(_, old)| old.is_none()).for_each(|&(id, _)| editor.remove(id));
}

fn rename_register(editor: &mut Editor, old: VReg, new: Reg, delta: &mut RewriteDelta) {
    let inserted_count = delta.written.iter().take_while(|written| written.anchor.is_some()).count();
    for id in editor.users(old) {
        let Some(instr) = rename_uses(editor, &editor[id], old, new) else { continue };
        extend_live_range(editor, id, new);
        let old_instr = replace_in_bundle(editor, id, instr);
        if !access::is_debug(&old_instr)
            && delta.written[..inserted_count].iter().all(|written| written.id != id)
        {
            delta.removed.push((id, Some(old_instr)));
            delta.written.push(WrittenInstr { id, anchor: None });
        }
    }
}
