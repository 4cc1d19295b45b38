//! The transfer function: the facts of an instruction's result, from those of its sources.

use super::{FloatFacts, IntegerFacts, NanKind, ValueFacts};
use crate::analysis::access;
use crate::mir::{Function, Instr, Operand, Reg, RegFlags};
use crate::target::{FloatOperation, IntegerOperator, Opcode, OperandName, Property, SubReg, ValueOperation};

const SOURCES: [OperandName; 3] = [OperandName::SRC0, OperandName::SRC1, OperandName::SRC2];
const SOURCE_MODIFIERS: [OperandName; 3] =
    [OperandName::SRC0_MODIFIERS, OperandName::SRC1_MODIFIERS, OperandName::SRC2_MODIFIERS];
const SOURCE_SELECTS: [Option<OperandName>; 3] =
    [Some(OperandName::SRC0_SEL), Some(OperandName::SRC1_SEL), None];
const NEGATE: i64 = 1;
const ABSOLUTE: i64 = 2;
const SIGN_EXTEND: i64 = 16;
const SELECT_DWORD: i64 = 6;

/// What the transfer function needs besides the instruction.
#[derive(Clone, Copy)]
pub struct TransferContext<'a> {
    /// The function, for the widths of its registers.
    pub function: &'a Function,
    /// Whether arithmetic turns a signalling NaN into a quiet one throughout the function.
    pub quiets_nans: bool,
    /// Maps a source immediate to its value. Only the prover needs more than the identity.
    pub resolve_immediate: &'a dyn Fn(crate::mir::Int) -> i64,
}

/// The facts of `result`, a 32-bit virtual register or subregister that `instr` defines in SSA.
///
/// `source_facts` is called with 32-bit virtual registers or subregisters. Which ones depends on `instr`
/// and `result` alone, not on its answers.
pub fn transfer(
    context: TransferContext,
    instr: &Instr,
    result: Reg,
    source_facts: &mut dyn FnMut(Reg) -> ValueFacts,
) -> ValueFacts {
    Transfer { context, instr, source_facts }.evaluate(result).unwrap_or(ValueFacts::UNKNOWN)
}

struct Transfer<'a> {
    context: TransferContext<'a>,
    instr: &'a Instr,
    source_facts: &'a mut dyn FnMut(Reg) -> ValueFacts,
}

impl Transfer<'_> {
    fn evaluate(&mut self, result: Reg) -> Option<ValueFacts> {
        let (function, instr) = (self.context.function, self.instr);
        let (Reg::Virt(_, part), [Operand::Reg(defined), sources @ ..]) = (result, &instr.operands[..])
        else {
            return None;
        };
        if defined.reg != access::whole(result) || function.bits(result)? != 32 {
            return None;
        }
        let result_bits = function.bits(defined.reg)?;
        if instr.opcode == Opcode::PHI {
            let inputs = sources.iter().step_by(2).map(|input| self.read(input, part.first, result_bits));
            return inputs.reduce(ValueFacts::union);
        }
        if instr.opcode == Opcode::REG_SEQUENCE {
            return sources.chunks(2).find_map(|pair| match pair {
                [input, Operand::SubRegIndex(index)] if index.lanes() & part.lanes() == part.lanes() => {
                    Some(self.read(input, part.first.checked_sub(index.first)?, index.bits()))
                }
                _ => None,
            });
        }
        let (is_dpp, is_sdwa) = (instr.opcode.has(Property::Dpp), instr.opcode.has(Property::Sdwa));
        let facts = match instr.opcode.value_operation()? {
            ValueOperation::Move if !is_dpp && !is_sdwa && !self.has_modifiers() => {
                self.read(sources.first()?, part.first, result_bits)
            }
            _ if result_bits != 32 => return None,
            _ if is_sdwa && self.get_modifier(OperandName::DST_SEL) != SELECT_DWORD => return None,
            ValueOperation::Float(operation) => self.evaluate_float(operation)?,
            _ if self.has_modifiers() => return None,
            operation => self.evaluate_integer(operation)?,
        };
        if !is_dpp {
            return Some(facts);
        }
        // With `fi` it reads inactive lanes, of which nothing is known.
        let old = self.get_operand(OperandName::OLD).filter(|_| self.get_modifier(OperandName::FI) == 0)?;
        Some(facts.union(self.read(&old, 0, 32)))
    }

    /// The 32 bits from the 16-bit unit `first_half` of an operand that is `operand_bits` wide.
    fn read(&mut self, operand: &Operand, first_half: u8, operand_bits: u32) -> ValueFacts {
        let function = self.context.function;
        match *operand {
            _ if let Some(immediate) = operand.as_int() => {
                let value = (self.context.resolve_immediate)(immediate);
                // How a 32-bit literal extends to 64 bits depends on the opcode and the cpu.
                if first_half == 0 || first_half == 2 && (-16..1 << 31).contains(&value) {
                    IntegerFacts::constant((value >> (16 * first_half)) as u32).into()
                } else {
                    ValueFacts::UNKNOWN
                }
            }
            Operand::Reg(source)
                if matches!(source.reg, Reg::Virt(..))
                    && !source.flags.contains(RegFlags::UNDEF)
                    && function.bits(source.reg) == Some(operand_bits) =>
            {
                let part = access::part(function, source.reg, SubReg { first: first_half, halves: 2 });
                part.map_or(ValueFacts::UNKNOWN, &mut self.source_facts)
            }
            _ => ValueFacts::UNKNOWN,
        }
    }

    fn get_operand(&self, name: OperandName) -> Option<Operand> {
        self.instr.operands.get(self.instr.opcode.operand_index(name)?).copied()
    }

    fn get_modifier(&self, name: OperandName) -> i64 {
        match self.get_operand(name) {
            None => 0,
            Some(Operand::Imm(value)) => value,
            Some(_) => -1,
        }
    }

    /// Whether it has a modifier other than the sign extension of an SDWA source.
    fn has_modifiers(&self) -> bool {
        let ignored = if self.instr.opcode.has(Property::Sdwa) { SIGN_EXTEND } else { 0 };
        let mut names = self.instr.opcode.operands().iter().filter_map(|info| info.name());
        names.any(|name| name.is_modifier() && self.get_modifier(name) & !ignored != 0)
    }

    /// The sources after DPP and SDWA have selected their lanes and bytes.
    fn read_sources(&mut self) -> [Option<ValueFacts>; 3] {
        std::array::from_fn(|index| {
            let facts = self.read(&self.get_operand(SOURCES[index])?, 0, 32);
            if index == 0 && self.instr.opcode.has(Property::Dpp) {
                return Some(facts.union(IntegerFacts::constant(0).into()));
            }
            let (offset, bits) = match SOURCE_SELECTS[index].and_then(|name| self.get_operand(name)) {
                None | Some(Operand::Imm(SELECT_DWORD)) => return Some(facts),
                Some(Operand::Imm(byte @ 0..4)) => (8 * byte as u32, 8),
                Some(Operand::Imm(word @ 4..6)) => (16 * (word as u32 - 4), 16),
                Some(_) => return Some(ValueFacts::UNKNOWN),
            };
            let is_signed = self.get_modifier(SOURCE_MODIFIERS[index]) & SIGN_EXTEND != 0;
            Some(facts.integer.shift_right(offset, false).extend(bits, is_signed).into())
        })
    }

    fn evaluate_integer(&mut self, operation: ValueOperation) -> Option<ValueFacts> {
        use IntegerOperator::{Add, And, Maximum, Minimum, Or};
        let sources = self.read_sources();
        let [a, b, c] = sources.map(|source| source.map(|facts| facts.integer));
        let facts = match operation {
            ValueOperation::Not => a?.complement(),
            ValueOperation::Binary(operator) => a?.apply(operator, b?),
            ValueOperation::BinaryReversed(operator) => b?.apply(operator, a?),
            ValueOperation::Ternary { inner, outer } => a?.apply(inner, b?).apply(outer, c?),
            ValueOperation::Select => return Some(sources[0]?.union(sources[1]?)),
            ValueOperation::Median { is_signed } => {
                let (minimum, maximum) = (Minimum { is_signed }, Maximum { is_signed });
                a?.apply(minimum, b?).apply(maximum, a?.apply(maximum, b?).apply(minimum, c?))
            }
            ValueOperation::BitField { is_signed } => {
                let shifted = a?.apply(IntegerOperator::ShiftRight { is_signed }, b?);
                c?.union_over_counts(|width| shifted.extend(width, is_signed))
            }
            ValueOperation::PackedBitField { is_signed } => {
                let field = b?.as_constant()?;
                let (offset, width) = (field & 31, field >> 16 & 127);
                if offset + width > 32 {
                    return None;
                }
                a?.shift_right(offset, is_signed).extend(width, is_signed)
            }
            ValueOperation::BitSelect => a?.apply(And, b?).apply(Or, a?.complement().apply(And, c?)),
            ValueOperation::Permute => permute_bytes(a?, b?, c?.as_constant()?),
            ValueOperation::SignExtend { bits } => a?.extend(bits, true),
            ValueOperation::BitCount { maximum } => {
                IntegerFacts::from_range(0, maximum.into()).apply(Add, b.unwrap_or(IntegerFacts::constant(0)))
            }
            ValueOperation::ExtendingLoad { bits, is_signed } => {
                IntegerFacts::UNKNOWN.extend(bits, is_signed)
            }
            ValueOperation::IntegerToFloat { offset, bits, is_signed } => {
                return Some(convert_to_float(
                    a?.shift_right(offset, false).extend(bits, is_signed),
                    is_signed,
                ));
            }
            ValueOperation::Move => return sources[0],
            ValueOperation::Float(_) => return None,
        };
        Some(facts.into())
    }

    fn evaluate_float(&mut self, operation: FloatOperation) -> Option<ValueFacts> {
        let modifiers = SOURCE_MODIFIERS.map(|name| self.get_modifier(name));
        if modifiers.iter().any(|bits| bits & !(NEGATE | ABSOLUTE) != 0) {
            return None;
        }
        let sources = self.read_sources();
        let [a, b, c] = std::array::from_fn(|index| {
            let facts = sources[index]?.float.flush();
            let facts = if modifiers[index] & ABSOLUTE == 0 { facts } else { facts.absolute() };
            Some(if modifiers[index] & NEGATE == 0 { facts } else { facts.negate() })
        });
        let [first, second, _] = SOURCES.map(|name| {
            let operand = *self.get_operand(name)?.as_reg()?;
            (!operand.flags.contains(RegFlags::UNDEF)).then_some(operand.reg)
        });
        let has_selects = self.instr.opcode.has(Property::Dpp) || self.instr.opcode.has(Property::Sdwa);
        let is_square = !has_selects && first.is_some() && first == second && modifiers[0] == modifiers[1];
        let product =
            || Some(if is_square { a?.absolute().multiply(a?.absolute()) } else { a?.multiply(b?) });
        let all_sources = [a, b, c].into_iter().flatten();
        let mut float = match operation {
            FloatOperation::Add => a?.add(b?),
            FloatOperation::Subtract => a?.add(b?.negate()),
            FloatOperation::SubtractReversed => b?.add(a?.negate()),
            FloatOperation::Multiply => product()?,
            FloatOperation::MultiplyAdd => product()?.add(c?),
            FloatOperation::Maximum => all_sources.reduce(FloatFacts::maximum)?,
            FloatOperation::Minimum => {
                all_sources.map(FloatFacts::negate).reduce(FloatFacts::maximum)?.negate()
            }
            FloatOperation::NonNegative => FloatFacts { min: 0.0, ..FloatFacts::UNKNOWN },
            FloatOperation::Other => FloatFacts::UNKNOWN,
        };
        if self.context.quiets_nans {
            float.nan = float.nan.min(NanKind::Quiet);
        }
        if self.get_modifier(OperandName::OMOD) != 0 {
            float = FloatFacts { nan: float.nan, ..FloatFacts::UNKNOWN };
        }
        if self.get_modifier(OperandName::CLAMP) != 0 {
            (float.min, float.max) = (0.0, 1.0);
        }
        Some(ValueFacts { integer: IntegerFacts::UNKNOWN, float })
    }
}

fn permute_bytes(high: IntegerFacts, low: IntegerFacts, selector: u32) -> IntegerFacts {
    let select = |high: u32, low: u32, constant_selector: u8| {
        let bytes = (u64::from(high) << 32 | u64::from(low)).to_le_bytes();
        u32::from_le_bytes(selector.to_le_bytes().map(|index| match index {
            0..8 => bytes[usize::from(index)],
            _ if index.min(13) == constant_selector => 0xff,
            _ => 0,
        }))
    };
    // Selector 12 gives 0x00, and 13 or more 0xff.
    IntegerFacts::from_bits(select(high.zeros, low.zeros, 12), select(high.ones, low.ones, 13))
}

fn convert_to_float(source: IntegerFacts, is_signed: bool) -> ValueFacts {
    let (min, max) = source.bounds(is_signed);
    let magnitude = min.unsigned_abs().max(max.unsigned_abs());
    // The bound itself needs no more significant bits than the integer below it.
    let significant_bits =
        magnitude.saturating_sub(1).bit_width().saturating_sub(source.zeros.trailing_ones());
    let mantissa_zeros = super::integer::low_mask(24_u32.saturating_sub(significant_bits.max(1)));
    let sign_zeros = if min >= 0 { 1 << 31 } else { 0 };
    ValueFacts {
        integer: IntegerFacts::from_bits(mantissa_zeros | sign_zeros, 0),
        float: FloatFacts::round_outward(min as f64, max as f64, NanKind::Never),
    }
}
