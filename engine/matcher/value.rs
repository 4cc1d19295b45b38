//! The values of terms. They are `Copy`: lists and new instructions live in the [`super::state::Arena`].

use smallvec::SmallVec;

use crate::dsl::{Constant, Slot};
use crate::mir::{BlockId, InstrId, Int, Operand, Reg, RegFlags, RegOperand, SymbolId};
use crate::target::{Bank, LowLevelType, Opcode, OperandName, OperandType, RegClass};
use crate::transform::{Origin, VariableId};

pub type Values = SmallVec<Value, 8>;
/// A built-in's arguments; the unused ones are `none`.
pub type Arguments = [Value; 4];

/// The index of an instruction that a rule has built.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PendingId(pub(super) std::num::NonZeroU32);

/// An instruction in the function, or one that a rule has built.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InstrRef {
    /// The instruction in the function that it is, or is an edited copy of.
    pub id: Option<InstrId>,
    pub(super) pending: Option<PendingId>,
}

impl From<InstrId> for InstrRef {
    fn from(id: InstrId) -> Self {
        Self { id: Some(id), pending: None }
    }
}

/// A double, compared and hashed by its bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Float(u64);

impl From<f64> for Float {
    fn from(value: f64) -> Self {
        Self(value.to_bits())
    }
}

impl Float {
    /// Its bits as a float of that width, sign-extended, if no precision is lost.
    pub fn convert(self, bits: u32) -> Option<i64> {
        use rustc_apfloat::ieee::{Double, Half};
        use rustc_apfloat::{Float, FloatConvert};
        let value = f64::from_bits(self.0);
        match bits {
            16 => {
                let mut is_inexact = false;
                let half: Half = Double::from_bits(self.0.into()).convert(&mut is_inexact).value;
                (!is_inexact).then_some(half.to_bits() as i16 as i64)
            }
            32 => (f64::from(value as f32) == value).then_some((value as f32).to_bits() as i32 as i64),
            _ => Some(self.0 as i64),
        }
    }
}

/// The value of a term. With a narrower tag, copies start at odd addresses and stall the processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u64)]
pub enum Value {
    /// No answer, or a variable not yet bound.
    None,
    Bool(bool),
    /// An integer or an immediate.
    Int(i64),
    /// An integer that the prover varies, with its value in this run.
    Symbolic(SymbolId, i64),
    Float(Float),
    String(u32),
    Reg(RegOperand, Origin),
    /// Any other operand.
    Operand(Operand),
    Instr(InstrRef),
    Opcode(Opcode),
    Class(RegClass),
    Bank(Bank),
    Type(LowLevelType),
    OperandName(OperandName),
    OperandType(OperandType),
    /// A range of the arena's list elements.
    List(u32, u32),
}

impl Value {
    /// An operand of `instr`. A register records that no pattern variable names it.
    #[inline]
    pub fn from_operand_of(instr: InstrRef, operand: Operand) -> Self {
        match (operand, instr.id) {
            (Operand::Reg(reg), Some(owner)) => {
                Self::Reg(reg, Origin::from_operand(owner, operand.is(RegFlags::DEF)))
            }
            _ => operand.into(),
        }
    }

    /// The value under the name of a pattern variable.
    #[inline]
    pub fn with_name(self, slot: Slot) -> Self {
        match self {
            Self::Reg(operand, _) => Self::Reg(operand, Origin::from_variable(VariableId(slot.into()))),
            _ => self,
        }
    }

    /// Another register with this one's origin, and those of its flags that are in `kept_flags`.
    pub fn with_reg(self, reg: Reg, kept_flags: RegFlags) -> Self {
        match self {
            Self::Reg(operand, origin) => {
                Self::Reg(RegOperand { reg, flags: operand.flags & kept_flags, tied_def: None }, origin)
            }
            _ => reg.into(),
        }
    }

    /// Everything is true but `none` and `false`.
    #[inline]
    pub fn is_true(self) -> bool {
        !matches!(self, Self::None | Self::Bool(false))
    }

    #[inline]
    pub fn is_none(self) -> bool {
        matches!(self, Self::None)
    }

    /// Equality of values that do not refer to the arena. Registers are equal whatever their flags.
    #[inline]
    pub fn is_same_scalar(self, other: Self, strings: &[String]) -> bool {
        match (self, other) {
            (Self::Reg(a, _), Self::Reg(b, _)) => a.reg == b.reg,
            (Self::String(a), Self::String(b)) => strings[a as usize] == strings[b as usize],
            _ => self == other,
        }
    }

    /// The value, unless it is `none`.
    #[inline]
    pub fn some(self) -> Option<Self> {
        (!self.is_none()).then_some(self)
    }

    /// The integer, if it is one and is not symbolic.
    #[inline]
    pub fn int(self) -> Option<i64> {
        if let Self::Int(value) = self { Some(value) } else { None }
    }

    /// The integer, symbolic or not. Whatever depends on a symbolic one must tell the tracer.
    #[inline]
    pub fn traced_int(self) -> Option<Int> {
        match self {
            Self::Int(value) => Some(value.into()),
            Self::Symbolic(symbol, value) => Some(Int { value, symbol: Some(symbol) }),
            _ => None,
        }
    }

    #[inline]
    pub fn reg(self) -> Option<Reg> {
        if let Self::Reg(operand, _) = self { Some(operand.reg) } else { None }
    }

    #[inline]
    pub fn instr(self) -> Option<InstrRef> {
        if let Self::Instr(instr) = self { Some(instr) } else { None }
    }

    pub fn block(self) -> Option<BlockId> {
        if let Self::Operand(Operand::Block(block)) = self { Some(block) } else { None }
    }

    pub fn class(self) -> Option<RegClass> {
        if let Self::Class(class) = self { Some(class) } else { None }
    }
}

impl From<Operand> for Value {
    #[inline]
    fn from(operand: Operand) -> Self {
        match operand {
            Operand::Imm(value) => Self::Int(value),
            Operand::Symbolic(symbol, value) => Self::Symbolic(symbol, value),
            Operand::Reg(operand) => Self::Reg(operand, Origin::COMPUTED),
            other => Self::Operand(other),
        }
    }
}

impl From<Constant> for Value {
    fn from(constant: Constant) -> Self {
        match constant {
            Constant::None => Self::None,
            Constant::Bool(value) => Self::Bool(value),
            Constant::Int(value) => Self::Int(value),
            Constant::Float(value) => Self::Float(value.into()),
            Constant::String(index) => Self::String(index),
            Constant::Reg(reg) => reg.into(),
            Constant::SubReg(sub) => Self::Operand(Operand::SubRegIndex(sub)),
            Constant::Opcode(opcode) => Self::Opcode(opcode),
            Constant::Class(class) => Self::Class(class),
            Constant::Bank(bank) => Self::Bank(bank),
            Constant::Type(ty) => Self::Type(ty),
            Constant::OperandName(name) => Self::OperandName(name),
            Constant::OperandType(ty) => Self::OperandType(ty),
        }
    }
}

macro_rules! value_from {
    ($($ty:ty: $value:ident => $result:expr;)*) => {$(
        impl From<$ty> for Value {
            #[inline]
            fn from($value: $ty) -> Self {
                $result
            }
        }
    )*};
}

value_from! {
    bool: value => Self::Bool(value);
    i64: value => Self::Int(value);
    u64: value => Self::Int(value as i64);
    u32: value => Self::Int(value.into());
    usize: value => Self::Int(value as i64);
    Int: value => Operand::from(value).into();
    Reg: reg => Operand::with_flags(reg, RegFlags::empty()).into();
    InstrId: id => Self::Instr(id.into());
    Opcode: opcode => Self::Opcode(opcode);
    RegClass: class => Self::Class(class);
}
