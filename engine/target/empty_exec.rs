//! What an instruction does when no lane is active.

use super::{Opcode, PhysReg, Property};

impl Opcode {
    /// Whether it is one of LLVM's `SI_*` pseudo-instructions. Those that write `$exec` implement structured control
    /// flow, so they enable no lane that has missed the definition of a value in SSA.
    pub fn is_structured_pseudo(self) -> bool {
        self.name().starts_with("SI_")
    }

    /// Whether running it with `$exec` equal to 0 does more than write its scalar results, or reads an inactive lane.
    ///
    /// This is LLVM's `hasUnwantedEffectsWhenEXECEmpty`, and also any instruction with undescribed effects.
    pub fn has_effects_when_exec_empty(self) -> bool {
        const PREFIXES: [&str; 7] = [
            "DS_ORDERED_COUNT",
            "V_READLANE",
            "V_READFIRSTLANE",
            "V_WRITELANE",
            "SI_SPILL_S",
            "SI_RESTORE_S32_FROM_VGPR",
            "S_WAIT_EVENT",
        ];
        let is_scalar = !self.implicit_uses().contains(&PhysReg::EXEC);
        let is_harmless =
            self.has(Property::WaitOrPadding) || self.has(Property::Meta) || self.has(Property::Branch);
        [Property::Return, Property::Call, Property::Exp, Property::Gws, Property::Trap]
            .into_iter()
            .any(|property| self.has(property))
            || matches!(self, Self::INLINEASM | Self::UNKNOWN)
            || self.implicit_defs().contains(&PhysReg::MODE)
            || PREFIXES.iter().any(|prefix| self.name().starts_with(prefix))
            || is_scalar && self.has(Property::MayStore)
            || self.has(Property::SideEffects) && !is_harmless
    }
}
