//! What 32-bit ALU opcodes and extending loads compute, in the terms that the value analysis follows.

use super::{Opcode, Property};

/// An operator on two 32-bit integers. Shifts read 5 bits of their count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum IntegerOperator {
    And,
    Or,
    Xor,
    Add,
    Subtract,
    Multiply,
    MultiplyHighUnsigned,
    /// The product of the low 24 bits of each source.
    Multiply24 {
        is_signed: bool,
    },
    ShiftLeft,
    ShiftRight {
        is_signed: bool,
    },
    Minimum {
        is_signed: bool,
    },
    Maximum {
        is_signed: bool,
    },
}

/// An operation whose result is a 32-bit float.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum FloatOperation {
    Add,
    Subtract,
    SubtractReversed,
    Multiply,
    MultiplyAdd,
    /// The least of two or three sources. A quiet NaN yields to a number.
    Minimum,
    /// The greatest of two or three sources. A quiet NaN yields to a number.
    Maximum,
    /// Arithmetic whose result is never below zero.
    NonNegative,
    /// Any other arithmetic.
    Other,
}

/// The first result of an opcode as a function of `src0`, `src1` and `src2`, without modifiers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum ValueOperation {
    /// The only source, of any width.
    Move,
    Not,
    /// `src0 op src1`
    Binary(IntegerOperator),
    /// `src1 op src0`
    BinaryReversed(IntegerOperator),
    /// `(src0 inner src1) outer src2`
    Ternary {
        inner: IntegerOperator,
        outer: IntegerOperator,
    },
    /// `src0` or `src1`.
    Select,
    Median {
        is_signed: bool,
    },
    /// `src2` bits of `src0` from bit `src1`.
    BitField {
        is_signed: bool,
    },
    /// A field of `src0`, with the offset in the low half of `src1` and the width in the high half.
    PackedBitField {
        is_signed: bool,
    },
    /// `src0 & src1 | !src0 & src2`
    BitSelect,
    /// The bytes of `src0:src1` that `src2` selects.
    Permute,
    /// The low bits of `src0`, sign-extended.
    SignExtend {
        bits: u32,
    },
    /// A count of at most `maximum` bits, plus `src1` if the opcode has it.
    BitCount {
        maximum: i32,
    },
    /// A byte or a 16-bit word from memory.
    ExtendingLoad {
        bits: u32,
        is_signed: bool,
    },
    /// A field of `src0`, converted to a float.
    IntegerToFloat {
        offset: u32,
        bits: u32,
        is_signed: bool,
    },
    Float(FloatOperation),
}

impl Opcode {
    /// What the opcode computes, if the value analysis can follow it. Its DPP and SDWA encodings give the same.
    pub fn value_operation(self) -> Option<ValueOperation> {
        let name = self.name();
        if self.has(Property::MayLoad) {
            return parse_extending_load(name);
        }
        let name = name.strip_suffix("_dpp").or_else(|| name.strip_suffix("_sdwa")).unwrap_or(name);
        let name = name.strip_suffix("_e32").or_else(|| name.strip_suffix("_e64")).unwrap_or(name);
        parse_integer_operation(name).or_else(|| parse_float_operation(name).map(ValueOperation::Float))
    }
}

fn parse_extending_load(name: &str) -> Option<ValueOperation> {
    let (_, suffix) = name.split_once("_LOAD_").or_else(|| name.split_once("DS_READ_"))?;
    let mut words = suffix.split('_');
    let (bits, is_signed) = match words.next()? {
        "UBYTE" | "U8" => (8, false),
        "SBYTE" | "I8" => (8, true),
        "USHORT" | "U16" => (16, false),
        "SSHORT" | "I16" => (16, true),
        _ => return None,
    };
    if words.any(|word| matches!(word, "D16" | "LDS" | "TFE" | "t16")) {
        return None;
    }
    Some(ValueOperation::ExtendingLoad { bits, is_signed })
}

fn parse_integer_operation(name: &str) -> Option<ValueOperation> {
    use IntegerOperator::*;
    use ValueOperation::*;
    let is_signed = name.contains("_I32");
    let ternary = |inner, outer| Ternary { inner, outer };
    let byte_to_float = |index: u32| IntegerToFloat { offset: 8 * index, bits: 8, is_signed: false };
    Some(match name {
        "COPY" | "S_MOV_B32" | "S_MOV_B64" | "S_MOV_B64_IMM_PSEUDO" | "V_MOV_B32" | "V_MOV_B64_PSEUDO" => {
            Move
        }
        "S_NOT_B32" | "V_NOT_B32" => Not,
        "S_AND_B32" | "V_AND_B32" => Binary(And),
        "S_OR_B32" | "V_OR_B32" => Binary(Or),
        "S_XOR_B32" | "V_XOR_B32" => Binary(Xor),
        "S_ADD_I32" | "S_ADD_U32" | "V_ADD_U32" | "V_ADD_CO_U32" => Binary(Add),
        "S_SUB_I32" | "S_SUB_U32" | "V_SUB_U32" | "V_SUB_CO_U32" => Binary(Subtract),
        "V_SUBREV_U32" | "V_SUBREV_CO_U32" => BinaryReversed(Subtract),
        "S_MUL_I32" | "V_MUL_LO_U32" => Binary(Multiply),
        "S_MUL_HI_U32" | "V_MUL_HI_U32" => Binary(MultiplyHighUnsigned),
        "V_MUL_U32_U24" | "V_MUL_I32_I24" => Binary(Multiply24 { is_signed }),
        "S_LSHL_B32" => Binary(ShiftLeft),
        "S_LSHR_B32" | "S_ASHR_I32" => Binary(ShiftRight { is_signed }),
        "V_LSHLREV_B32" => BinaryReversed(ShiftLeft),
        "V_LSHRREV_B32" | "V_ASHRREV_I32" => BinaryReversed(ShiftRight { is_signed }),
        "S_MIN_I32" | "S_MIN_U32" | "V_MIN_I32" | "V_MIN_U32" => Binary(Minimum { is_signed }),
        "S_MAX_I32" | "S_MAX_U32" | "V_MAX_I32" | "V_MAX_U32" => Binary(Maximum { is_signed }),
        "V_MIN3_I32" | "V_MIN3_U32" => ternary(Minimum { is_signed }, Minimum { is_signed }),
        "V_MAX3_I32" | "V_MAX3_U32" => ternary(Maximum { is_signed }, Maximum { is_signed }),
        "V_MINMAX_I32" | "V_MINMAX_U32" => ternary(Minimum { is_signed }, Maximum { is_signed }),
        "V_MAXMIN_I32" | "V_MAXMIN_U32" => ternary(Maximum { is_signed }, Minimum { is_signed }),
        "V_MAD_U32_U24" | "V_MAD_I32_I24" => ternary(Multiply24 { is_signed }, Add),
        "V_OR3_B32" => ternary(Or, Or),
        "V_XOR3_B32" => ternary(Xor, Xor),
        "V_ADD3_U32" => ternary(Add, Add),
        "V_AND_OR_B32" => ternary(And, Or),
        "V_XAD_U32" => ternary(Xor, Add),
        "V_LSHL_OR_B32" => ternary(ShiftLeft, Or),
        "V_LSHL_ADD_U32" => ternary(ShiftLeft, Add),
        "V_ADD_LSHL_U32" => ternary(Add, ShiftLeft),
        "S_CSELECT_B32" | "V_CNDMASK_B32" => Select,
        "V_MED3_I32" | "V_MED3_U32" => Median { is_signed },
        "V_BFE_I32" | "V_BFE_U32" => BitField { is_signed },
        "S_BFE_I32" | "S_BFE_U32" => PackedBitField { is_signed },
        "V_BFI_B32" => BitSelect,
        "V_PERM_B32" => Permute,
        "S_SEXT_I32_I8" => SignExtend { bits: 8 },
        "S_SEXT_I32_I16" => SignExtend { bits: 16 },
        "S_BCNT1_I32_B32" | "V_BCNT_U32_B32" | "V_MBCNT_LO_U32_B32" => BitCount { maximum: 32 },
        "V_MBCNT_HI_U32_B32" => BitCount { maximum: 31 },
        "S_BCNT1_I32_B64" => BitCount { maximum: 64 },
        "V_CVT_F32_I32" | "V_CVT_F32_U32" => IntegerToFloat { offset: 0, bits: 32, is_signed },
        "V_CVT_F32_UBYTE0" => byte_to_float(0),
        "V_CVT_F32_UBYTE1" => byte_to_float(1),
        "V_CVT_F32_UBYTE2" => byte_to_float(2),
        "V_CVT_F32_UBYTE3" => byte_to_float(3),
        _ => return None,
    })
}

fn parse_float_operation(name: &str) -> Option<FloatOperation> {
    use FloatOperation::*;
    Some(match name.strip_prefix("V_")?.strip_suffix("_F32")? {
        "ADD" => Add,
        "SUB" => Subtract,
        "SUBREV" => SubtractReversed,
        "MUL" => Multiply,
        "FMA" | "FMAC" | "MAD" | "MAC" => MultiplyAdd,
        "MIN" | "MIN3" => Minimum,
        "MAX" | "MAX3" => Maximum,
        "EXP" | "SQRT" => NonNegative,
        "FMAAK" | "FMAMK" | "MADAK" | "MADMK" | "LOG" | "RCP" | "RSQ" | "SIN" | "COS" | "LDEXP" | "FLOOR"
        | "CEIL" | "TRUNC" | "RNDNE" | "DIV_FIXUP" => Other,
        _ => return None,
    })
}
