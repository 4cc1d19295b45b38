//! What LLVM 22's passes after `postrapseudos` assume of their input, and what scheduling barriers allow.

use super::{Bank, Feature, Opcode, OperandName, PhysReg, Property, Subtarget};

/// The wait states between a VALU write of `$exec` and the instructions that read it early.
pub const EXEC_HAZARD_WAIT_STATES: usize = 5;
/// A function with fewer instructions has no branch that exceeds the 128 KiB range of `S_BRANCH`.
pub const MAX_INSTRS_WITHOUT_LONG_BRANCH: usize = 8000;
/// The `op_sel` and `op_sel_hi` bits of a source modifier.
const OP_SEL_BITS: i64 = 0b1100;

impl Opcode {
    /// The instruction that keeps others on their side of it, as its mask says.
    pub fn scheduling_barrier() -> Self {
        Self::from_name("SCHED_BARRIER").expect("every cpu has it")
    }

    /// Whether a scheduling barrier with `mask` lets this opcode cross. Moves and copies compute nothing.
    pub fn may_cross_scheduling_barrier(self, mask: i64) -> bool {
        let (loads, stores) = (self.has(Property::MayLoad), self.has(Property::MayStore));
        let by_direction = |any: i64| any | if stores { any << 2 } else { any << 1 };
        let allowing_bits = if self.has(Property::Ds) {
            by_direction(0x80)
        } else if loads || stores {
            if self.has(Property::Smem) { 0 } else { by_direction(0x10) }
        } else if [Property::Mfma, Property::Wmma, Property::Swmmac].into_iter().any(|kind| self.has(kind)) {
            0x1 | 0x8
        } else if self.has(Property::MoveImm) || self.has(Property::MoveReg) {
            return true;
        } else if self.has(Property::Trans) {
            0x1 | 0x400
        } else if self.has(Property::Valu) {
            0x1 | 0x2
        } else if self.has(Property::Salu) {
            0x1 | 0x4
        } else {
            return true;
        };
        mask & allowing_bits != 0
    }

    /// The permutes across lanes that need wait states after a `V_CMPX`.
    pub fn lane_permutes() -> impl Iterator<Item = Self> {
        Self::with_prefix("V_PERMLANE")
    }

    /// Whether it is one of [`Self::lane_permutes`].
    pub fn is_lane_permute(self) -> bool {
        self.has(Property::CrossLane) && self.name().starts_with("V_PERMLANE")
    }

    /// The encodings of `V_CMPX_CLASS` that the hazard recognizer does not take for compares.
    pub fn unrecognized_exec_compares() -> impl Iterator<Item = Self> {
        Self::with_prefix("V_CMPX_CLASS").filter(|opcode| opcode.is_unrecognized_exec_compare())
    }

    /// Whether it is one of [`Self::unrecognized_exec_compares`].
    pub fn is_unrecognized_exec_compare(self) -> bool {
        self.implicit_defs().contains(&PhysReg::EXEC)
            && !self.has(Property::Vopc)
            && self.name().starts_with("V_CMPX_CLASS")
    }

    /// Whether `si-pre-emit-peephole` would unpack it wrongly near a matrix instruction: it gives both halves an
    /// immediate source whatever `op_sel` says.
    pub fn is_unpacked_wrongly(self, get_immediate: impl Fn(usize) -> Option<i64>) -> bool {
        let get_operand = |name| get_immediate(self.operand_index(OperandName::from_name(name)?)?);
        let sources = [("src0", "src0_modifiers"), ("src1", "src1_modifiers"), ("src2", "src2_modifiers")];
        self.has(Property::PackedFp32)
            && !self.name().starts_with("V_PK_MOV")
            && sources.into_iter().any(|(source, modifiers)| {
                get_operand(source).is_some_and(|value| value != 0)
                    && get_operand(modifiers).is_some_and(|bits| bits & OP_SEL_BITS != 0)
            })
    }

    /// Whether it is an ALU instruction that no wait counter counts.
    pub fn is_uncounted_alu(self) -> bool {
        let counted = [
            Property::MayLoad,
            Property::MayStore,
            Property::SideEffects,
            Property::Call,
            Property::Return,
            Property::WaitOrPadding,
            Property::Exp,
            Property::Vintrp,
            Property::Vinterp,
            Property::LdsDir,
        ];
        let is_marker = matches!(self, Self::KILL | Self::IMPLICIT_DEF);
        is_marker
            || (self.has(Property::Salu) || self.has(Property::Valu))
                && !counted.into_iter().any(|property| self.has(property))
    }

    /// Whether it is a VALU instruction whose hazards depend only on which registers it names.
    pub fn is_plain_valu(self) -> bool {
        let special = [
            Property::Trans,
            Property::Dpp,
            Property::Sdwa,
            Property::Mai,
            Property::Wmma,
            Property::Swmmac,
            Property::Dot,
            Property::CrossLane,
            Property::Vopd,
            Property::Vop3p,
            Property::OpSel,
        ];
        self.has(Property::Valu)
            && self.is_uncounted_alu()
            && !special.into_iter().any(|property| self.has(property))
    }
}

impl PhysReg {
    /// Whether a later pass mishandles the register as a source: it gets no hazard padding, or stops the
    /// resource analysis of a function with calls.
    pub fn is_unsupported_source(self) -> bool {
        self.bank() == Bank::Special
            && ["src_vccz", "src_execz", "src_scc", "lds_direct"]
                .into_iter()
                .any(|name| Self::from_name(name) == Some(self))
    }
}

impl Subtarget {
    /// Whether a lane permute needs wait states after a `V_CMPX`.
    pub fn has_permute_hazard(&self) -> bool {
        self.generation() >= 10 || self.has(Feature::GFX950_INSTS)
    }

    /// Whether `opcode` needs wait states after a VALU write of `$exec`.
    pub fn reads_exec_early(&self, opcode: Opcode) -> bool {
        self.generation() < 10
            && (opcode.has(Property::Dpp)
                || opcode.has(Property::Mai)
                || opcode.has(Property::CrossLane) && self.has(Feature::GFX940_INSTS))
    }

    /// Whether `si-pre-emit-peephole` takes `opcode` for the mask of a branch on `$vcc`.
    pub fn is_branch_mask(&self, opcode: Opcode) -> bool {
        let names =
            if self.wave_size() == 32 { ["S_AND_B32", "S_ANDN2_B32"] } else { ["S_AND_B64", "S_ANDN2_B64"] };
        opcode.has(Property::Sop2) && names.contains(&opcode.name())
    }

    /// Whether a `COPY` from a register of `source_bank` to `result` turns a number into a truth value.
    pub fn is_converting_copy(&self, result: PhysReg, source_bank: Option<Bank>) -> bool {
        result == PhysReg::SCC || result == self.vcc() && source_bank == Some(Bank::Vgpr)
    }
}
