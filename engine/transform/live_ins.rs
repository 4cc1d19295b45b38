//! Repair of live-in lists. Removing the last use of a physical register leaves it listed as live.

use super::editor::Editor;
use crate::analysis::liveness::get_listed_scalars;
use crate::analysis::scalar_regs;
use crate::mir::Reg;
use crate::target::Bank;

/// Removes the scalar registers that no path reads from the live-in lists of all blocks but the entry.
pub fn prune_live_ins(editor: &mut Editor) {
    if !editor.tracks_liveness() || editor.block_count() < 2 {
        return;
    }
    let Some(live_sets) = editor.compute_scalar_live_ins() else { return };
    for block in editor.blocks().skip(1) {
        if !editor.cfg().is_reachable(block) {
            continue;
        }
        let (old_list, live) = (&editor.block(block).live_ins, live_sets[block.index()]);
        let (mut new_list, mut unlisted) = (Vec::with_capacity(old_list.len()), live);
        for &entry @ (reg, _) in old_list {
            let is_fully_live = scalar_regs::from_reg(Reg::Phys(reg)) & !live == 0;
            if is_fully_live || reg.bank() != Bank::Sgpr || editor.info().reserved(reg) {
                new_list.push(entry);
            } else {
                let dwords =
                    scalar_regs::iter(get_listed_scalars(entry) & unlisted).filter_map(scalar_regs::to_reg);
                new_list.extend(dwords.map(|dword| (dword, u64::MAX)));
            }
            unlisted &= !get_listed_scalars(entry);
        }
        if new_list != *old_list {
            editor.unindexed_mut().block_mut(block).live_ins = new_list;
        }
    }
}
