//! Virtual registers and spill slots that exist only in a pending rewrite.

use smallvec::SmallVec;

use crate::analysis::access;
use crate::mir::{Function, Operand, Reg, VReg, VRegInfo};
use crate::target::RegClass;

/// The frame index of the first placeholder slot. Later ones count down.
const FIRST_FRAME_INDEX: i32 = i32::MAX;

/// What a spill slot holds. Only slots of equal kind can share storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct SpillSlotKind {
    pub bytes: u32,
    pub is_scalar: bool,
}

/// Creates placeholders without changing the function. Every query on registers accepts a placeholder
/// register, which has no definitions and no uses. A commit allocates those that its rewrite names.
#[derive(Clone, Debug, Default)]
pub struct Placeholders {
    vreg_count: u32,
    spill_slots: Vec<SpillSlotKind>,
}

impl Placeholders {
    /// A source whose registers have serial numbers from `first_serial` on, so that they differ from another's.
    pub fn starting_at(first_serial: u32) -> Self {
        Self { vreg_count: first_serial, spill_slots: Vec::new() }
    }

    /// Whether a spill slot has been created.
    pub fn has_spill_slots(&self) -> bool {
        !self.spill_slots.is_empty()
    }

    /// Whether none has been created.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.vreg_count == 0 && self.spill_slots.is_empty()
    }

    /// A placeholder register of `class`; `None` past the limits of [`Function::get_placeholder_vreg`].
    pub fn new_vreg(&mut self, function: &Function, class: RegClass) -> Option<VReg> {
        self.new_vreg_like(function, &VRegInfo::with_class(class))
    }

    /// A placeholder register with the class, bank and type of `template`.
    pub fn new_vreg_like(&mut self, function: &Function, template: &VRegInfo) -> Option<VReg> {
        let vreg = function.get_placeholder_vreg(template, self.vreg_count)?;
        self.vreg_count += 1;
        Some(vreg)
    }

    /// The frame index of a placeholder spill slot that fits `reg`; `None` if `reg` has no size.
    pub fn new_spill_slot(&mut self, function: &Function, reg: Reg) -> Option<i32> {
        let bytes = function.bits(reg)?.next_multiple_of(32) / 8;
        let frame_index = FIRST_FRAME_INDEX - self.spill_slots.len() as i32;
        self.spill_slots.push(SpillSlotKind { bytes, is_scalar: access::is_scalar(function, reg) });
        Some(frame_index)
    }

    /// The kind of `frame_index`, if it is a placeholder.
    pub(super) fn get_spill_slot(&self, frame_index: i32) -> Option<SpillSlotKind> {
        self.spill_slots.get(FIRST_FRAME_INDEX.abs_diff(frame_index) as usize).copied()
    }
}

/// The registers and slots that were allocated for placeholders. Both lists are sorted.
#[derive(Clone, Debug, Default)]
pub struct PlaceholderMap {
    pub(super) vregs: SmallVec<(VReg, VReg), 2>,
    pub(super) spill_slots: Vec<(i32, i32)>,
}

impl PlaceholderMap {
    /// Whether nothing was allocated.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.vregs.is_empty() && self.spill_slots.is_empty()
    }

    /// Replaces `vreg` if it is an allocated placeholder.
    pub fn resolve_vreg(&self, vreg: &mut VReg) {
        // The serial number identifies a placeholder, whose bank the legality check may have assigned.
        if let Ok(index) = self
            .vregs
            .binary_search_by_key(&vreg.placeholder_serial(), |(other, _)| other.placeholder_serial())
        {
            *vreg = self.vregs[index].1;
        }
    }

    /// Replaces the register in `reg` if it is an allocated placeholder.
    pub fn resolve_reg(&self, reg: &mut Reg) {
        if let Reg::Virt(vreg, _) = reg {
            self.resolve_vreg(vreg);
        }
    }

    /// Replaces the register or frame index in `operand` if it is an allocated placeholder.
    pub fn resolve_operand(&self, operand: &mut Operand) {
        match operand {
            Operand::Reg(operand) => self.resolve_reg(&mut operand.reg),
            Operand::FrameIndex(slot) => {
                if let Ok(index) =
                    self.spill_slots.binary_search_by_key(slot, |&(placeholder, _)| placeholder)
                {
                    *slot = self.spill_slots[index].1;
                }
            }
            _ => {}
        }
    }
}
