//! Sets of operand kinds, which turn any combination of kind and bank constraints into one mask test.

use std::ops::{BitAnd, BitOr, Not};

use crate::dsl::builtins::Register;
use crate::dsl::{Builtin, Kind, Test};
use crate::matcher::value::Value;
use crate::mir::{Operand, Reg};
use crate::target::{Bank, SubReg};

/// Every value is of exactly one kind. Registers and classes have a kind for each bank, and one for no bank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OperandKindSet(u32);

impl OperandKindSet {
    pub const ALL: Self = Self(u32::MAX);
    pub const IMMEDIATE: Self = Self(1);
    const FRAME_INDEX: Self = Self(1 << 1);
    const GLOBAL: Self = Self(1 << 2);
    const BLOCK: Self = Self(1 << 3);
    const OTHER: Self = Self(1 << 4);
    const PHYSICAL: Self = Self(0x1f << 5);
    const WHOLE_VIRTUAL: Self = Self(0x1f << 10);
    const SUBREGISTER: Self = Self(0x1f << 15);
    const CLASS: Self = Self(0x1f << 20);
    const VIRTUAL: Self = Self(Self::WHOLE_VIRTUAL.0 | Self::SUBREGISTER.0);

    #[inline]
    fn from_bank(bank: Option<Bank>) -> Self {
        Self((1 << 5 | 1 << 10 | 1 << 15 | 1 << 20) << bank.map_or(4, |bank| bank as u32))
    }

    /// The kinds that pass `test`, if the kind alone decides it.
    pub fn from_test(test: &Test) -> Option<Self> {
        Some(match test {
            Test::Any => Self::ALL,
            Test::Kind(Kind::Imm) => Self::IMMEDIATE,
            Test::Kind(Kind::FrameIndex) => Self::FRAME_INDEX,
            Test::Kind(Kind::Global) => Self::GLOBAL,
            Test::Kind(Kind::Block) => Self::BLOCK,
            Test::Kind(Kind::Physical) => Self::PHYSICAL,
            Test::Kind(Kind::Virtual) => Self::VIRTUAL,
            Test::Kind(Kind::Reg) => Self::PHYSICAL | Self::VIRTUAL,
            Test::Bank(bank) => Self::from_bank(Some(*bank)),
            Test::Builtin(Builtin::Register(Register::SubReg)) => Self::SUBREGISTER,
            Test::Not(test) => !Self::from_test(test)?,
            Test::Both(tests) => Self::from_test(&tests[0])? & Self::from_test(&tests[1])?,
            Test::Either(tests) => Self::from_test(&tests[0])? | Self::from_test(&tests[1])?,
            _ => return None,
        })
    }

    /// The kind of `value`. `get_virtual_bank` gives the bank of a virtual register.
    #[inline]
    pub fn from_value(value: Value, get_virtual_bank: impl FnOnce(Reg) -> Option<Bank>) -> Self {
        match value {
            Value::Reg(operand, _) => match operand.reg {
                Reg::None => Self::OTHER,
                Reg::Phys(reg) => Self::PHYSICAL & Self::from_bank(Some(reg.bank())),
                Reg::Virt(_, SubReg::NONE) => {
                    Self::WHOLE_VIRTUAL & Self::from_bank(get_virtual_bank(operand.reg))
                }
                Reg::Virt(..) => Self::SUBREGISTER & Self::from_bank(get_virtual_bank(operand.reg)),
            },
            Value::Int(_) | Value::Symbolic(..) => Self::IMMEDIATE,
            Value::Operand(Operand::FrameIndex(_)) => Self::FRAME_INDEX,
            Value::Operand(Operand::Global(..)) => Self::GLOBAL,
            Value::Operand(Operand::Block(_)) => Self::BLOCK,
            Value::Class(class) => Self::CLASS & Self::from_bank(class.bank()),
            Value::Bank(bank) => Self::CLASS & Self::from_bank(Some(bank)),
            _ => Self::OTHER,
        }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn intersects(self, other: Self) -> bool {
        !(self & other).is_empty()
    }
}

impl BitAnd for OperandKindSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for OperandKindSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Not for OperandKindSet {
    type Output = Self;

    fn not(self) -> Self {
        Self(!self.0)
    }
}
