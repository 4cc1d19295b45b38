//! Built-ins on registers and on the function's settings.

use super::cpu::{CpuContext, evaluate_cpu_builtin};
use crate::analysis::access;
use crate::dsl::Builtin;
use crate::dsl::builtins::{Register, Target};
use crate::matcher::builder::get_start_lane;
use crate::matcher::evaluator::Evaluator;
use crate::matcher::value::{Arguments, Value, Values};
use crate::mir::{Operand, Reg, RegFlags};
use crate::target::{ModeSettings, Opcode, PhysReg, SubReg};

/// The index for `bits` bits from bit `offset`.
fn make_subreg(offset: i64, bits: i64) -> Option<SubReg> {
    let halves = |bits: i64| u8::try_from(bits / 16).ok().filter(|&halves| bits % 16 == 0 && halves <= 64);
    Some(SubReg { first: halves(offset)?, halves: halves(bits).filter(|&halves| halves > 0)? })
}

impl Evaluator<'_, '_> {
    pub(super) fn call_target_builtin(&mut self, builtin: Target, [a, b, c, d]: Arguments) -> Option<Value> {
        Some(match builtin {
            Target::OpcodeNamed => {
                let spell = |&part: &Value| {
                    let word = self.get_string(part).or_else(|| Some(self.get_opcode(part)?.name()));
                    word.map(str::to_owned).or_else(|| Some(self.concretize(part).int()?.to_string()))
                };
                Opcode::from_name(&self.get_elements(a)?.iter().map(spell).collect::<Option<String>>()?)?
                    .into()
            }
            Target::Info => match self.function.info().field(self.get_string(a)?)? {
                truth @ ("true" | "false") => (truth == "true").into(),
                text => match text.strip_prefix('$') {
                    Some(name) => Reg::Phys(PhysReg::from_name(name)?).into(),
                    None => Value::Int(text.parse().ok()?),
                },
            },
            Target::Mode => {
                let (info, key) = (self.function.info(), self.get_string(a)?);
                self.state.assumed_mode |= ModeSettings::from_mir_name(key).unwrap_or(ModeSettings::empty());
                info.mode.get(key).unwrap_or_else(|| info.field(key) != Some("false")).into()
            }
            Target::Attribute => (self.function.attribute(self.get_string(a)?) == self.get_string(b)).into(),
            _ => {
                let subject = match a {
                    Value::Instr(_) => self.get_opcode(a)?.into(),
                    Value::Reg(..) => self.get_bank(a).map_or(a, Value::Bank),
                    _ => a,
                };
                let context = CpuContext {
                    subtarget: self.function.subtarget(),
                    strings: &self.code.get_rules().strings,
                };
                evaluate_cpu_builtin(context, Builtin::Target(builtin), [subject, b, c, d])?
            }
        })
    }

    pub(super) fn call_register_builtin(
        &mut self,
        builtin: Register,
        arguments @ [a, b, c, _]: Arguments,
    ) -> Option<Value> {
        let function = self.function;
        Some(match (builtin, a) {
            (Register::Bits, Value::Class(class)) => class.bits().into(),
            (Register::Bits, Value::Type(ty)) => ty.bits().into(),
            (Register::Bits, Value::OperandType(ty)) => ty.bits()?.into(),
            (Register::Bits, Value::Operand(Operand::SubRegIndex(sub))) => sub.bits().into(),
            (Register::Bits, _) => function.bits(a.reg()?)?.into(),
            (Register::Class, _) => self.get_class(a.reg()?)?.into(),
            (Register::Bank, Value::Reg(operand, _))
                if let Some(bank) = function.get_register_bank(operand.reg) =>
            {
                self.get_bank_value(bank)
            }
            (Register::Bank, _) => Value::Bank(self.get_bank(a)?),
            (Register::Whole, _) => match a.reg()? {
                Reg::Virt(vreg, sub) if sub != SubReg::NONE => {
                    a.with_reg(Reg::Virt(vreg, SubReg::NONE), RegFlags::empty())
                }
                _ => a,
            },
            (Register::Container, _) => match a.reg()? {
                reg if function.bits(reg)? != 16 => return None,
                Reg::Phys(half) => Reg::Phys(PhysReg { first: half.first & !1, halves: 2 }).into(),
                Reg::Virt(vreg, sub) => access::part(
                    function,
                    Reg::Virt(vreg, SubReg::NONE),
                    SubReg { first: sub.first & !1, halves: 2 },
                )?
                .into(),
                Reg::None => return None,
            },
            (Register::SubReg, _) => match a.reg()? {
                Reg::Virt(_, sub) if sub != SubReg::NONE => Operand::SubRegIndex(sub).into(),
                _ => return None,
            },
            (Register::Offset, Value::Operand(Operand::SubRegIndex(sub))) => {
                (16 * u32::from(sub.first)).into()
            }
            (Register::Offset, _) => (16 * get_start_lane(a.reg()?)).into(),
            (Register::Part, _) => self.get_part(a, make_subreg(b.int()?, c.int()?)?)?,
            (Register::Lanes, _) => self.split_into_dwords(arguments)?,
            (Register::Overlaps, _) => access::overlaps(a.reg()?, b.reg()?).into(),
            (Register::Mask, _) => {
                (access::mask(a.reg()?, b.reg()?) & access::lanes(function, b.reg()?)).into()
            }
            (Register::Plain, _) => a.with_reg(a.reg()?, RegFlags::DEF),
            (Register::Fixed, _) => a.with_reg(a.reg()?, !RegFlags::RENAMABLE),
            (Register::Reserved, _) => {
                matches!(a.reg()?, Reg::Phys(reg) if function.info().reserved(reg)).into()
            }
            (Register::Constant, _) => matches!(a.reg()?, Reg::Phys(reg) if reg.is_constant()).into(),
            (Register::SubRegNumbered, _) => {
                Operand::SubRegIndex(SubReg::from_number(a.int()?.try_into().ok()?)?).into()
            }
            (Register::Preserved, _) => (function.callee_saved_lanes(a.reg()?) != 0).into(),
            (Register::New, Value::Type(ty)) => self.create_generic_register(ty, None)?,
            (Register::New, _) if function.form() == crate::mir::Form::Allocated => return None,
            (Register::New, _) => {
                Reg::Virt(self.state.placeholders.new_vreg(function, a.class()?)?, SubReg::NONE).into()
            }
        })
    }

    fn split_into_dwords(&mut self, arguments: Arguments) -> Option<Value> {
        let wholes: Values = arguments.into_iter().filter_map(Value::some).collect();
        let bits = self.function.bits(wholes[0].reg()?)?;
        wholes
            .iter()
            .all(|whole| {
                whole.traced_int().is_some()
                    || whole.reg().and_then(|reg| self.function.bits(reg)) == Some(bits)
            })
            .then_some(())?;
        let mut lanes = Values::new();
        for offset in (0..bits).step_by(32) {
            let sub = make_subreg(offset.into(), bits.min(32).into())?;
            let parts = wholes.iter().map(|&whole| self.get_piece(whole, sub)).collect::<Option<Values>>()?;
            lanes.push(if let [only] = parts[..] { only } else { self.make_list(&parts) });
        }
        Some(self.make_list(&lanes))
    }
}
