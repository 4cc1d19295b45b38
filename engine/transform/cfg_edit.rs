//! Applying `redirect` and `unlink`, which change the control-flow graph after register allocation.

use smallvec::SmallVec;

use super::editor::Editor;
use super::rewrite::EdgeEdit;
use crate::analysis::IndexedFunction;
use crate::mir::{BlockId, Instr, InstrId, Operand};
use crate::target::{Opcode, Property};

/// The instructions that edge edits have affected.
#[derive(Default)]
pub(super) struct CfgDelta {
    pub new_branches: Vec<InstrId>,
    /// For the caller to remove. It may have duplicates.
    pub unreachable_instrs: Vec<InstrId>,
}

/// The terminators of `block`, last first.
pub(super) fn collect_terminators(function: &IndexedFunction, block: BlockId) -> SmallVec<InstrId, 4> {
    let instrs = function.instrs_back_from(function.last(block));
    instrs.take_while(|&id| function[id].opcode.has(Property::Terminator)).collect()
}

/// Applies `edits` to the edges of `block`.
pub(super) fn apply_edge_edits(editor: &mut Editor, block: BlockId, edits: &[EdgeEdit]) -> CfgDelta {
    let (mut delta, mut maybe_unreachable) = (CfgDelta::default(), Vec::new());
    for &edit in edits {
        match edit {
            EdgeEdit::Redirect { from, to } => {
                delta.new_branches.extend(retarget_edge(editor, from, block, to));
                maybe_unreachable.push(block);
            }
            EdgeEdit::Unlink(target) => {
                let barrier = editor.instrs(block).find(|&id| editor[id].opcode.has(Property::Barrier));
                let is_after_barrier =
                    |&id: &InstrId| barrier.is_some_and(|barrier| editor.precedes(barrier, id));
                delta.unreachable_instrs.extend(editor.instrs(block).filter(is_after_barrier));
                let mut executed = editor.instrs(block).filter(|id| !is_after_barrier(id));
                let branches_to_target =
                    executed.any(|id| editor[id].operands.contains(&Operand::Block(target)));
                drop(executed);
                if !branches_to_target && (barrier.is_some() || target.index() != block.index() + 1) {
                    let others =
                        editor.block(block).successors.iter().copied().filter(|&other| other != target);
                    editor.set_successors(block, others.collect());
                    maybe_unreachable.push(target);
                }
            }
        }
    }
    // An unreachable block stays in the layout, empty, for llc to delete.
    while let Some(candidate) = maybe_unreachable.pop() {
        if candidate.index() > 0 && editor.cfg().predecessors(candidate).is_empty() {
            delta.unreachable_instrs.extend(editor.instrs(candidate));
            maybe_unreachable.extend(&editor.block(candidate).successors);
            editor.set_successors(candidate, Vec::new());
        }
    }
    delta
}

/// Replaces the edge from `block` to `old` by one to `new`. Returns the branch that replaces a fallthrough.
fn retarget_edge(editor: &mut Editor, block: BlockId, old: BlockId, new: BlockId) -> Option<InstrId> {
    for id in collect_terminators(editor, block) {
        let mut branch = editor[id].clone();
        for target in branch.operands.iter_mut().filter(|operand| **operand == Operand::Block(old)) {
            *target = Operand::Block(new);
        }
        editor.replace(id, branch);
    }
    let mut successors = editor.block(block).successors.clone();
    if successors.contains(&new) {
        successors.retain(|&successor| successor != old);
    }
    successors.iter_mut().filter(|successor| **successor == old).for_each(|successor| *successor = new);
    editor.set_successors(block, successors);
    if old.index() != block.index() + 1 || editor.falls_through(block) != Some(true) {
        return None;
    }
    Some(editor.append(block, Instr::new(Opcode::jump(), vec![Operand::Block(new)])))
}
