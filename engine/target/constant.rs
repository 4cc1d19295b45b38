//! Inline constants, literals, and the size that they give an instruction.

use std::collections::BTreeSet;

use super::{Arg, Feature, Opcode, OperandType, Property, Subtarget};

/// 0.5, 1, 2 and 4, which are also inline when negated, then 1/(2π), which is not.
type Floats = [u64; 5];

const F16: Floats = [0x3800, 0x3C00, 0x4000, 0x4400, 0x3118];
const BF16: Floats = [0x3F00, 0x3F80, 0x4000, 0x4080, 0x3E22];
const F32: Floats = [0x3F00_0000, 0x3F80_0000, 0x4000_0000, 0x4080_0000, 0x3E22_F983];
const F64: Floats = [0x3FE0 << 48, 0x3FF0 << 48, 0x4000 << 48, 0x4010 << 48, 0x3FC4_5F30_6DC9_C882];

/// Whether a value is a signed or an unsigned number of `bits`; MIR writes constants both ways.
pub(super) fn fits(value: i64, bits: u32) -> bool {
    bits >= 64 || (-1 << (bits - 1)..1 << bits).contains(&value)
}

fn is_small(value: i64) -> bool {
    (-16..=64).contains(&value)
}

impl Subtarget {
    /// The numbers at which the encoding of a constant can change, in order. Between two of them it depends
    /// only on whether the low word is 0, for every operand but an [`OperandType::InlinePair`].
    pub fn constant_boundaries() -> Vec<i64> {
        let mut inline: Vec<i64> = (-16..=64).collect();
        for (floats, bits) in [(F16, 16), (BF16, 16), (F32, 32), (F64, 64)] {
            let signed = floats.into_iter().flat_map(|float| [float, float | 1 << (bits - 1)]);
            inline.extend(signed.map(|float| (float << (64 - bits)) as i64 >> (64 - bits)));
        }
        let spellings = |value: i64| {
            let twice = (value & 0xFFFF) * 0x1_0001;
            [value, value & 0xFFFF, value & 0xFFFF_FFFF, twice, twice << 32 >> 32]
        };
        let inline: BTreeSet<i64> = inline.into_iter().flat_map(spellings).collect();
        let ends = inline.iter().flat_map(|&value| [value, value + 1]);
        let ends = ends.filter(|&value| inline.contains(&value) != inline.contains(&value.wrapping_sub(1)));
        let powers = (0..=32).flat_map(|bits| [1 << bits, -1 << bits]);
        Vec::from_iter(ends.chain(powers).chain([i64::MIN, 0]).collect::<BTreeSet<_>>())
    }

    /// Whether an operand of that type holds the value at no cost. Fields of the encoding always do.
    pub fn is_inline(&self, value: i64, ty: OperandType) -> bool {
        use OperandType as T;
        // The operand reads `bits`, of which a float constant fills the low `float_bits`.
        let inline = |value: i64, bits: u32, floats: &Floats, float_bits: u32| {
            let unused = 64 - bits;
            let pattern = (value << unused) as u64 >> unused;
            fits(value, bits)
                && (is_small(value << unused >> unused)
                    || floats[..4].contains(&(pattern & !(1 << (float_bits - 1))))
                    || pattern == floats[4] && self.has(Feature::INV_2PI_INLINE_IMM))
        };
        match ty {
            T::Unknown | T::Generic | T::Register | T::Immediate | T::Label | T::Modifiers => true,
            T::K16 | T::K32 | T::K64 | T::V2f16Literal => false,
            T::I16 | T::InlineI16 => is_small(value),
            T::F16 | T::InlineF16 => self.has(Feature::HAS_16_BIT_INSTS) && inline(value, 16, &F16, 16),
            T::Bf16 | T::InlineBf16 => self.has(Feature::HAS_16_BIT_INSTS) && inline(value, 16, &BF16, 16),
            T::I32 | T::F32 | T::InlineI32 | T::InlineF32 | T::V2i16 | T::V2i32 | T::V2f32 | T::BarrierId => {
                inline(value, 32, &F32, 32)
            }
            T::I64 | T::F64 | T::InlineI64 | T::InlineF64 => inline(value, 64, &F64, 64),
            T::V2f16Splat if self.generation() >= 11 => {
                let low = value & 0xFFFF;
                fits(value, 32) && low == value >> 16 & 0xFFFF && inline(low, 32, &F16, 16)
            }
            T::V2f16 | T::V2f16Splat | T::InlineV2f16 => inline(value, 32, &F16, 16),
            T::V2bf16 | T::InlineV2bf16 => inline(value, 32, &BF16, 16),
            T::InlinePair => inline(value >> 32, 32, &F32, 32) && inline(value << 32 >> 32, 32, &F32, 32),
        }
    }

    /// The size of the instruction without a literal.
    #[inline]
    pub fn base_size(&self, opcode: Opcode) -> u32 {
        opcode.support().sizes[self.generation() as usize - 6].into()
    }

    /// The bytes of literal that give an operand this value; `None` if no literal does.
    pub(super) fn literal_size(&self, opcode: Opcode, value: i64, ty: OperandType) -> Option<u32> {
        use OperandType as T;
        let short = match ty {
            T::K64 => return Some(8),
            T::K16 => fits(value, 16),
            T::Bf16 => u16::try_from(value).is_ok(),
            // The assembler would take these for inline constants, which fill both halves.
            T::V2f16Splat if self.is_inline(value, T::V2f16) => false,
            // The literal is the high half of a double.
            T::F64 => value as u32 == 0,
            T::I64 if opcode.has(Property::ZeroExtendsLiteral) => u32::try_from(value).is_ok(),
            // Signed operations extend the sign and others do not, and the description cannot tell them apart.
            T::I64 | T::V2i32 | T::V2f32 => (0..=i32::MAX.into()).contains(&value),
            _ => fits(value, 32),
        };
        // The assembler reads any number that fits 32 bits as a short literal, so those cannot be long ones.
        let long = self.has(Feature::HAS_64_BIT_LITERALS)
            && self.base_size(opcode) == 4
            && matches!(ty, T::F64 | T::I64)
            && !fits(value, 32);
        if short { Some(4) } else { long.then_some(8) }
    }

    /// The size in bytes, as LLVM estimates it: 0 for `COPY` and for most pseudos that are expanded later.
    pub fn size(&self, opcode: Opcode, args: &[Arg]) -> u32 {
        let base = self.base_size(opcode);
        if opcode.has(Property::WideMove)
            && let [_, source] = *args
        {
            return self.wide_move_size(opcode, source);
        }
        let has_literal = opcode.operands().iter().any(|info| info.ty().is_mandatory_literal());
        if has_literal
            || opcode.has(Property::FixedSize)
            || !opcode.has(Property::Valu) && !opcode.has(Property::Salu)
        {
            return base;
        }
        let literal = opcode.operands().iter().zip(args).filter(|(info, _)| info.ty().is_source()).map(
            |(info, arg)| match *arg {
                Arg::Imm(value) if self.is_inline(value, info.ty()) => 0,
                Arg::Imm(value) => self.literal_size(opcode, value, info.ty()).unwrap_or(4),
                Arg::Phys(_) | Arg::Virt { .. } => 0,
                _ if info.ty() == OperandType::I64 && self.has(Feature::HAS_64_BIT_LITERALS) => 8,
                _ => 4,
            },
        );
        base + literal.max().unwrap_or(0)
    }

    /// The size of the one or two moves that a 64-bit move becomes.
    fn wide_move_size(&self, opcode: Opcode, source: Arg) -> u32 {
        let single =
            opcode.has(Property::Salu) || self.has(Feature::GFX940_INSTS) || self.has(Feature::GFX1250_INSTS);
        let half = |value: i64| if self.is_inline(value, OperandType::I32) { 4 } else { 8 };
        match source {
            Arg::Imm(value) if single && self.is_inline(value, OperandType::I64) => 4,
            Arg::Imm(value) if single && u32::try_from(value).is_ok() => 8,
            Arg::Imm(_) if self.has(Feature::HAS_64_BIT_LITERALS) => 12,
            Arg::Imm(value) => half(value >> 32) + half(value << 32 >> 32),
            _ if single => 4,
            _ => 8,
        }
    }
}
