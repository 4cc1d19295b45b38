//! The spill slots that rules create. LLVM's stack slot colouring handles only those of its own allocator.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use rustc_hash::FxHashMap;

use super::editor::Editor;
use super::placeholders::SpillSlotKind;
use crate::analysis::{IndexedFunction, SlotIndex, SlotIndexes, get_spill_slot};
use crate::mir::{Function, Instr, InstrId, MemOperand, MemoryBase, MemoryFlags, Operand};
use crate::target::{PRIVATE_ADDRESS_SPACE, Property};

const SLOT_ALIGNMENT: u64 = 4;

/// Gives `instr` its memory operand, if it spills to or reloads from a slot that the pass has created.
pub(super) fn add_spill_memory_operand(editor: &mut Editor, instr: &mut Instr) {
    if let Some(slot) = get_spill_slot(instr)
        && let Some(&kind) = editor.new_spill_slots.get(&slot)
    {
        set_memory_operand(editor.unindexed_mut(), instr, slot, kind);
    }
}

fn set_memory_operand(function: &mut Function, instr: &mut Instr, slot: i32, kind: SpillSlotKind) {
    instr.memory = function.intern_memory_operands(&[MemOperand {
        flags: if instr.opcode.has(Property::MayStore) { MemoryFlags::STORE } else { MemoryFlags::LOAD },
        size: Some(kind.bytes.into()),
        base: MemoryBase::FrameIndex(slot),
        base_alignment: SLOT_ALIGNMENT,
        address_space: PRIVATE_ADDRESS_SPACE,
        ..MemOperand::default()
    }]);
}

/// Merges the pass's new slots whose lifetimes are disjoint, by a linear scan.
pub(super) fn color_spill_slots(editor: &mut Editor) {
    let kinds = std::mem::take(&mut editor.new_spill_slots);
    if kinds.is_empty() {
        return;
    }
    let indexes = SlotIndexes::new(editor);
    let mut users = BTreeMap::<i32, Vec<InstrId>>::new();
    for id in indexes.blocks.iter().flat_map(|&block| editor.instrs(block)) {
        for operand in &editor[id].operands {
            if let Operand::FrameIndex(slot) = *operand
                && kinds.contains_key(&slot)
            {
                users.entry(slot).or_default().push(id);
            }
        }
    }
    let mut lifetimes: Vec<_> =
        users.iter().map(|(&slot, users)| (compute_lifetime(editor, &indexes, users), slot)).collect();
    lifetimes.sort_unstable();
    let function = editor.unindexed_mut();
    function.truncate_spill_slots(function.spill_slot_count() - kinds.len());
    // For each kind, the merged slots, by the end of their current lifetime.
    let mut occupied = FxHashMap::<SpillSlotKind, BinaryHeap<Reverse<(SlotIndex, i32)>>>::default();
    let mut colors = FxHashMap::default();
    for ((start, end), slot) in lifetimes {
        let (kind, heap) = (kinds[&slot], occupied.entry(kinds[&slot]).or_default());
        let color = match heap.peek() {
            Some(&Reverse((previous_end, color))) if previous_end < start => {
                heap.pop();
                color
            }
            _ => function.new_spill_slot(kind.bytes, kind.is_scalar),
        };
        heap.push(Reverse((end, color)));
        colors.insert(slot, color);
    }
    let mut users: Vec<_> = users.into_values().flatten().collect();
    users.sort_unstable();
    users.dedup();
    for id in users {
        let mut instr = editor[id].clone();
        if let Some(slot) = get_spill_slot(&instr).filter(|slot| kinds.contains_key(slot)) {
            set_memory_operand(editor.unindexed_mut(), &mut instr, colors[&slot], kinds[&slot]);
        }
        for operand in &mut instr.operands {
            if let Operand::FrameIndex(slot) = operand {
                *slot = colors.get(slot).copied().unwrap_or(*slot);
            }
        }
        editor.replace(id, instr);
    }
}

/// The first and last index at which a slot may hold a value, given its `users` in order. A slot with a
/// user that is neither a spill nor a reload has escaped, and is live everywhere.
fn compute_lifetime(
    function: &IndexedFunction,
    indexes: &SlotIndexes,
    users: &[InstrId],
) -> (SlotIndex, SlotIndex) {
    if users.iter().any(|&id| get_spill_slot(&function[id]).is_none()) {
        return (SlotIndex::block_start(0), SlotIndex::block_start(u32::MAX));
    }
    let first = users[0];
    let [mut start, mut end] = [first, users[users.len() - 1]].map(|id| indexes.index_of(function, id));
    // If a spill dominates all other users, the loops around that spill carry no value in the slot.
    let has_dominating_spill = function[first].opcode.has(Property::MayStore)
        && users[1..].iter().all(|&id| function.dominates(first, id) && indexes.covers_lanes(first, id));
    let min_header = match indexes.outermost_header(start.rank) {
        _ if has_dominating_spill => start.rank + 1,
        outermost => outermost.unwrap_or(start.rank),
    };
    for edge in indexes.back_edges_from(min_header) {
        if edge.header > end.rank {
            break;
        }
        if edge.latch >= start.rank {
            start = start.min(SlotIndex::block_start(edge.header));
            end = end.max(SlotIndex { rank: edge.latch, order: u64::MAX });
        }
    }
    (start, end)
}
