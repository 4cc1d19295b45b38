//! The operands that an opcode declares, and the arguments that an instruction gives them.

use super::rows::{NO_OPERAND, OperandInfo};
use super::tables::{self, show_by_name};
use super::{Bank, OperandType, PhysReg, RegClass, SubReg};

/// The name that LLVM gives an operand, such as `src0`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct OperandName(pub(super) u8);

show_by_name!(OperandName);

impl OperandName {
    /// Every name.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..tables::operand_names().count() as u8).map(Self)
    }

    /// The operand name with that spelling.
    pub fn from_name(name: &str) -> Option<Self> {
        tables::operand_names().find(name).map(|index| Self(index as u8))
    }

    /// Its spelling.
    pub fn name(self) -> &'static str {
        tables::operand_names().get(self.0.into())
    }

    /// Whether it modifies a source or the result, and is 0 in the plain instruction.
    ///
    /// The exception is a packed source, whose plain `srcN_modifiers` is 8: the high half reads the high half.
    pub fn is_modifier(self) -> bool {
        use OperandName as N;
        matches!(self, N::CLAMP | N::OMOD | N::OP_SEL | N::OP_SEL_HI | N::NEG_LO | N::NEG_HI | N::BYTE_SEL)
            || self.name().ends_with("_modifiers")
    }
}

impl OperandInfo {
    /// Its name; generic opcodes and some pseudos have none.
    #[inline]
    pub fn name(&self) -> Option<OperandName> {
        (self.name != NO_OPERAND).then_some(OperandName(self.name))
    }

    /// What it accepts.
    #[inline]
    pub fn ty(&self) -> OperandType {
        OperandType::ALL[usize::from(self.ty)]
    }

    /// For a source, the result that must be the same register.
    #[inline]
    pub fn tied_to(&self) -> Option<usize> {
        (self.tied_to != NO_OPERAND).then_some(self.tied_to.into())
    }

    /// Whether it is a result that is written before the sources are read.
    #[inline]
    pub fn is_early_clobber(&self) -> bool {
        self.early_clobber != 0
    }
}

impl OperandType {
    /// Whether it takes a register or a constant.
    #[inline]
    pub fn is_source(self) -> bool {
        (Self::I16..=Self::InlineV2bf16).contains(&self)
    }

    /// Whether it is a source that can hold a literal, where the encoding has room for one.
    #[inline]
    pub fn takes_literal(self) -> bool {
        (Self::I16..=Self::V2f32).contains(&self)
    }

    /// Whether it is the literal that `V_FMAAK` and its kin always carry.
    #[inline]
    pub fn is_mandatory_literal(self) -> bool {
        matches!(self, Self::K16 | Self::K32 | Self::K64)
    }

    /// The width of the value read, both elements of a pair included.
    pub fn bits(self) -> Option<u32> {
        use OperandType::*;
        match self {
            Unknown | Generic | Register | Immediate | Label | Modifiers => None,
            I16 | F16 | Bf16 | InlineI16 | InlineF16 | InlineBf16 | K16 => Some(16),
            I64 | F64 | V2i32 | V2f32 | InlineI64 | InlineF64 | InlinePair | K64 => Some(64),
            _ => Some(32),
        }
    }

    /// Whether the value is read as one or two floating-point numbers.
    pub fn is_float(self) -> bool {
        use OperandType::*;
        self.bits().is_some()
            && !matches!(
                self,
                I16 | I32 | I64 | V2i16 | V2i32 | InlineI16 | InlineI32 | InlineI64 | InlinePair | BarrierId
            )
    }

    /// Whether the value is a pair.
    pub fn is_packed(self) -> bool {
        (Self::V2i16..=Self::V2f32).contains(&self) || (Self::InlineV2f16..=Self::InlinePair).contains(&self)
    }
}

/// An explicit operand of an instruction, reduced to what decides its encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arg {
    /// A physical register.
    Phys(PhysReg),
    /// A virtual register, or a part of one.
    Virt {
        /// Tells virtual registers apart.
        id: u32,
        /// The class of the whole register; GlobalISel registers have none.
        class: Option<RegClass>,
        /// The part that is named.
        sub: SubReg,
    },
    /// An immediate.
    Imm(i64),
    /// The address of a stack slot.
    FrameIndex(i32),
    /// The address of a global; equal numbers are equal addresses.
    Symbol(u32, i64),
    /// Anything else: `$noreg`, a block, a subregister index, metadata.
    Other,
}

impl Arg {
    /// Whether it is a physical or virtual register.
    #[inline]
    pub fn is_register(self) -> bool {
        matches!(self, Self::Phys(_) | Self::Virt { .. })
    }

    /// Whether it is an immediate or an address.
    #[inline]
    pub fn is_constant(self) -> bool {
        matches!(self, Self::Imm(_) | Self::FrameIndex(_) | Self::Symbol(..))
    }

    /// The bank of a register, where that is settled.
    #[inline]
    pub fn bank(self) -> Option<Bank> {
        match self {
            Self::Phys(register) => Some(register.bank()),
            Self::Virt { class, .. } => class?.bank(),
            _ => None,
        }
    }
}
