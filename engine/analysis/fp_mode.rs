//! Which floating-point settings may differ from their values at the function's entry, by forward dataflow.

use rustc_hash::FxHashMap;

use super::access;
use super::edit_log::Edit;
use super::indexed_function::IndexedFunction;
use crate::mir::{BlockId, Function, InstrId, Reg};
use crate::target::{ModeSettings, PhysReg};

const MODE: Reg = Reg::Phys(PhysReg::MODE);

/// The changed settings at the start of each block.
pub(super) struct FpModeAnalysis {
    /// The settings that are enabled at the function's entry.
    defaults: ModeSettings,
    changed_at_entry: Vec<ModeSettings>,
    /// The instructions that write `$mode`, in order.
    writers: FxHashMap<BlockId, Vec<InstrId>>,
    applied_edit_count: usize,
}

impl FpModeAnalysis {
    pub fn new(function: &IndexedFunction) -> Self {
        let enabled =
            ModeSettings::MIR_NAMES.iter().filter(|(_, key)| function.info().mode.get(key) == Some(true));
        let mut analysis = Self {
            defaults: enabled.map(|&(setting, _)| setting).collect(),
            changed_at_entry: vec![ModeSettings::empty(); function.block_count()],
            writers: FxHashMap::default(),
            applied_edit_count: function.edits().len(),
        };
        for id in function.all_instrs().filter(|&id| access::may_write(&function[id], MODE)) {
            analysis.writers.entry(function.block_of(id)).or_default().push(id);
        }
        let mut worklist = Vec::from_iter(analysis.writers.keys().copied());
        while let Some(block) = worklist.pop() {
            let changed = analysis.apply_writers(function, block, None);
            for &successor in &function.block(block).successors {
                if !analysis.changed_at_entry[successor.index()].contains(changed) {
                    analysis.changed_at_entry[successor.index()] |= changed;
                    worklist.push(successor);
                }
            }
        }
        analysis
    }

    /// The changed settings in `block` just before `end`, or at the end of the block.
    fn apply_writers(&self, function: &Function, block: BlockId, end: Option<InstrId>) -> ModeSettings {
        let writers = self.writers.get(&block).map_or(&[][..], Vec::as_slice);
        let count =
            end.map_or(writers.len(), |end| writers.partition_point(|&id| function.precedes(id, end)));
        writers[..count].iter().fold(self.changed_at_entry[block.index()], |changed, &id| {
            let write = function[id].opcode.get_mode_write(|index| function[id].get_immediate(index));
            let differing = write.enabled.map_or(ModeSettings::all(), |enabled| enabled ^ self.defaults);
            (changed - write.written) | (differing & write.written)
        })
    }

    /// The settings that may differ from the defaults just before `id`.
    pub fn get_changed_settings(&mut self, function: &IndexedFunction, id: InstrId) -> ModeSettings {
        let invalidates = |edit: &Edit| match *edit {
            Edit::Instr { id, block, .. } => {
                access::may_write(&function[id], MODE)
                    || self.writers.get(&block).is_some_and(|writers| writers.contains(&id))
            }
            Edit::Edge(_) => true,
            Edit::VReg(_) => false,
        };
        if function.edits()[self.applied_edit_count..].iter().any(invalidates) {
            *self = Self::new(function);
        }
        self.applied_edit_count = function.edits().len();
        self.apply_writers(function, function.block_of(id), Some(id))
    }
}
