//! Built-ins that need no function: those on numbers, and those that the cpu answers. The partial evaluator calls
//! them too.

use crate::dsl::Builtin;
use crate::dsl::builtins::{Number, Target};
use crate::matcher::operators::get_operand_index;
use crate::matcher::value::{Arguments, Value};
use crate::mir::Reg;
use crate::target::{Opcode, PhysReg, Subtarget};

#[derive(Clone, Copy)]
pub struct CpuContext<'a> {
    pub subtarget: &'a Subtarget,
    pub strings: &'a [String],
}

/// Whether [`evaluate_cpu_builtin`] implements `builtin`.
pub fn depends_only_on_cpu(builtin: Builtin) -> bool {
    match builtin {
        Builtin::Target(builtin) => {
            !matches!(builtin, Target::Info | Target::Mode | Target::Attribute | Target::OpcodeNamed)
        }
        _ => matches!(builtin, Builtin::Number(_)),
    }
}

/// In `arguments`, an instruction is given as its opcode, and a register as its bank.
pub fn evaluate_cpu_builtin(context: CpuContext, builtin: Builtin, arguments: Arguments) -> Option<Value> {
    match builtin {
        Builtin::Number(builtin) => evaluate_number_builtin(builtin, arguments),
        Builtin::Target(builtin) => evaluate_target_builtin(context, builtin, arguments),
        _ => None,
    }
}

pub fn evaluate_number_builtin(builtin: Number, [a, b, ..]: Arguments) -> Option<Value> {
    let float =
        |bits| if let Value::Float(value) = a { value } else { (a.int()? as f64).into() }.convert(bits);
    let unused_bits = || b.int().filter(|bits| (1..=64).contains(bits)).map(|bits| 64 - bits);
    let sext = || Some(a.int()? << unused_bits()? >> unused_bits()?);
    let zext = || Some(((a.int()? as u64) << unused_bits()? >> unused_bits()?) as i64);
    Some(match builtin {
        Number::Sext => sext()?.into(),
        Number::Zext => zext()?.into(),
        Number::FitsSigned => (sext()? == a.int()?).into(),
        Number::FitsUnsigned => (zext()? == a.int()?).into(),
        Number::Lshr => (a.int()? as u64).checked_shr(b.int()?.try_into().ok()?).unwrap_or(0).into(),
        Number::ReverseBits => (a.int()?.reverse_bits() >> unused_bits()?).into(),
        Number::Popcount => a.int()?.count_ones().into(),
        Number::TrailingZeros => a.int()?.trailing_zeros().into(),
        Number::BitLength => (64 - a.int()?.leading_zeros()).into(),
        Number::Min => a.int()?.min(b.int()?).into(),
        Number::Max => a.int()?.max(b.int()?).into(),
        Number::F16 => float(16)?.into(),
        Number::F32 => float(32)?.into(),
        Number::F64 => float(64)?.into(),
    })
}

fn evaluate_target_builtin(
    CpuContext { subtarget, strings }: CpuContext,
    builtin: Target,
    [a, b, c, _]: Arguments,
) -> Option<Value> {
    let get_string =
        |value| if let Value::String(index) = value { Some(strings[index as usize].as_str()) } else { None };
    let opcode = if let Value::Opcode(opcode) = a { Some(opcode) } else { None };
    let get_bank = || if let Value::Bank(bank) = a { Some(bank) } else { a.class()?.bank() };
    let get_index = || get_operand_index(opcode?, b);
    let get_operand = || opcode?.operands().get(get_index()?);
    Some(match builtin {
        Target::Cpu => subtarget.is_cpu(get_string(a)?).into(),
        Target::Generation => subtarget.generation().into(),
        Target::WaveSize => subtarget.wave_size().into(),
        Target::Exec => Reg::Phys(subtarget.exec()).into(),
        Target::Vcc => Reg::Phys(subtarget.vcc()).into(),
        Target::Available => subtarget.has_opcode(opcode?).into(),
        Target::Renamed => {
            let (before, after) = opcode?.name().rsplit_once(get_string(b)?)?;
            Opcode::from_name([before, get_string(c)?, after].concat())?.into()
        }
        Target::Inline => {
            matches!((a, b), (Value::Int(value), Value::OperandType(ty)) if subtarget.is_inline(value, ty))
                .into()
        }
        Target::Position => get_index()?.into(),
        Target::OperandName => Value::OperandName(get_operand()?.name()?),
        Target::OperandType => Value::OperandType(get_operand()?.ty()),
        Target::OperandBits => get_operand()?.ty().bits()?.into(),
        Target::OperandClass => get_operand().and(subtarget.operand_class(opcode?, get_index()?))?.into(),
        Target::TakesConstant => get_operand()?.ty().is_source().into(),
        Target::Tied => get_operand()?.tied_to().is_some().into(),
        Target::ClassFor => subtarget.class_for(get_bank()?, b.int()?.try_into().ok()?)?.into(),
        Target::CommonClass => a.class()?.common_subclass(b.class()?)?.into(),
        Target::Register => {
            let (number, bits) = (b.int()?.try_into().ok()?, c.int()?.try_into().ok()?);
            Reg::Phys(PhysReg::general(get_bank()?, number, bits)?).into()
        }
        Target::Info | Target::Mode | Target::Attribute | Target::OpcodeNamed => return None,
    })
}
