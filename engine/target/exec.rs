//! What control flow does to `$exec`.

use super::{Opcode, Property};

impl Opcode {
    /// Whether it copies a register in the inactive lanes too.
    pub fn copies_every_lane(self) -> bool {
        self.name() == "WWM_COPY"
    }

    /// Whether a lane mask chooses between its sources, which take the modifiers of floats.
    pub fn is_lane_select(self) -> bool {
        self.name().starts_with("V_CNDMASK_") || self.name().starts_with("V_SET_INACTIVE_")
    }

    /// Whether, as a write of `$exec`, it brings back lanes that a branch had switched off.
    pub fn rejoins_lanes(self) -> bool {
        let name = self.name();
        name.starts_with("S_OR_B") || name.starts_with("S_OR_SAVEEXEC") || name == "SI_END_CF"
    }

    /// Whether it starts a stretch of whole-wave or strict whole-quad mode.
    pub fn enters_strict_mode(self) -> bool {
        self.name().starts_with("ENTER_STRICT_")
    }

    /// Whether it asks that its source be computed in such a mode, which LLVM has yet to arrange.
    pub fn asks_for_mode(self) -> bool {
        self.has(Property::CopyLike) && self != Self::COPY && self.name() != "WWM_COPY"
    }
}
