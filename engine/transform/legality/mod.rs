//! The guarantees: what the engine checks of every rewrite, whatever its rule says.
//!
//! A rule treats its matched instructions as adjacent and its variables as distinct. These checks reject a
//! match for which that assumption changes the result.

mod checker;
mod encoding;
mod late_passes;
mod memory_operands;
mod motion;
mod overlap;
mod partial_defs;
mod relocation;
mod reshape;
mod results;
mod ssa;
mod structure;
mod types;

pub use checker::{Match, MatchRole, MatchedInstr, RegBinding, SymbolicConstants, VariableId};
pub use encoding::Encoder;

use self::checker::Checker;
use super::rewrite::Rewrite;
use super::violation::{LegalityError, Violation};
use crate::analysis::FunctionAnalyses;
use crate::mir::{Function, Operand, RegFlags};
use crate::target::Opcode;

/// Checks `rewrite`, and adds the class constraints, memory operands and repairs that it needs.
pub fn check_rewrite(
    function: &FunctionAnalyses,
    matched: &Match,
    rewrite: &mut Rewrite,
) -> Result<(), LegalityError> {
    let checker = Checker { function, matched: matched.instrs, bindings: matched.bindings };
    rewrite.edited_sources = find_edited_sources(function, rewrite);
    if rewrite.edited_sources.is_none() {
        partial_defs::legalize_partial_defs(function, rewrite)?;
    }
    types::check_types(function, matched.symbols, rewrite)?;
    if !matched.allows_no_change && changes_nothing(function, rewrite) {
        return Err(Violation::Unchanged.into());
    }
    if !matched.assumed_mode.is_empty() {
        let anchors = rewrite.insertions.iter().map(|insertion| insertion.anchor);
        let mut positions = matched.instrs.iter().map(|instr| instr.id).chain(anchors);
        if let Some(id) =
            positions.find(|&id| function.get_changed_mode_settings(id).intersects(matched.assumed_mode))
        {
            return Err(Violation::ModeChanged.at(id));
        }
    }
    structure::check_structure(checker, rewrite)?;
    encoding::check_encodings(checker, Encoder { function, symbols: matched.symbols }, rewrite)?;
    if !rewrite.reshaped.is_empty() {
        return reshape::check_reshape(function, rewrite);
    }
    memory_operands::derive_memory_operands(checker, rewrite)?;
    motion::check_motion(checker, rewrite)?;
    if rewrite.edited_sources.is_none() {
        relocation::check_relocations(checker, rewrite)?;
    }
    ssa::check_dominance(checker, rewrite)?;
    overlap::check_overlaps(checker, rewrite)?;
    results::check_results(checker, rewrite)?;
    late_passes::check_late_passes(checker, rewrite)
}

/// The value of [`Rewrite::edited_sources`].
fn find_edited_sources(function: &Function, rewrite: &Rewrite) -> Option<u64> {
    let edit = rewrite.as_single_edit()?;
    let (old, new) = (&function[edit.anchor], &edit.instr);
    // A PHI may read its own result, which the checks of results must see.
    if (new.opcode, new.operands.len()) != (old.opcode, old.operands.len())
        || old.operands.len() > 64
        || old.opcode == Opcode::PHI
    {
        return None;
    }
    let mut edited = 0;
    for (index, (new, old)) in
        new.operands.iter().zip(&old.operands).enumerate().filter(|(_, (new, old))| new != old)
    {
        if new.is(RegFlags::DEF) || old.is(RegFlags::DEF) {
            return None;
        }
        edited |= 1 << index;
    }
    Some(edited)
}

fn changes_nothing(function: &Function, rewrite: &Rewrite) -> bool {
    let without_kill = |operand: Operand| match operand {
        Operand::Reg(operand) => Operand::with_flags(operand.reg, operand.flags - RegFlags::KILLED),
        other => other,
    };
    rewrite.insertions.len() == rewrite.removals.len()
        && rewrite.edge_edits.is_empty()
        && rewrite.renames.is_empty()
        && rewrite.classes.iter().all(|&(vreg, class)| function.vreg(vreg).class == Some(class))
        && rewrite.insertions.iter().all(|insertion| {
            let (new, old) = (&insertion.instr, &function[insertion.anchor]);
            insertion.replaces(insertion.anchor)
                && (new.opcode, new.flags, new.operands.len()) == (old.opcode, old.flags, old.operands.len())
                && rewrite
                    .changed_indexes(new)
                    .all(|index| without_kill(new.operands[index]) == without_kill(old.operands[index]))
        })
}
