//! The functions that the language itself provides.

use super::expression::{Elaborator, Evaluated, Value};
use super::syntax::Span;
use crate::mir::InstrFlags;
use crate::target::Feature;
use crate::verify::instr::{Kind, Precision, Role, hash_text, opaque};
use crate::verify::term::{Op, Space, Term};

impl<'a> Elaborator<'a> {
    /// `None` if there is no such function.
    pub fn builtin(&mut self, name: &str, args: &[Value<'a>], span: &Span) -> Evaluated<Option<Value<'a>>> {
        let shape = self.builder.shape;
        let value = match (name, args) {
            ("width", &[Value::Operand(index)]) if let Some(register) = shape.register(index) => {
                Value::Number(register.ty.map_or(register.bits(), |ty| ty.element_bits).into())
            }
            ("is_scratch_resource", &[Value::Operand(index)]) => {
                self.builder.consumed[index] = true;
                self.truth(
                    shape.register(index).is_some_and(|register| register.role == Role::ScratchResource),
                )
            }
            ("is_constant", &[Value::Operand(index)]) => {
                self.truth(matches!(shape.operands[index], Kind::Immediate | Kind::Control(_)))
            }
            ("load" | "store" | "require" | "dword", _) => {
                return Ok(self.memory_function(name, args, span)?.map(Value::Bits));
            }
            ("width", &[value]) => {
                let term = self.bits(value, span)?;
                Value::Number(self.builder.terms.width(term).into())
            }
            ("is_exec", &[Value::Operand(index)]) => {
                self.truth(shape.register(index).is_some_and(|register| register.role == Role::Exec))
            }
            ("is_physical", &[Value::Operand(index)]) => {
                self.truth(shape.register(index).is_some_and(|register| register.physical))
            }
            ("is_symbol", &[Value::Operand(index)]) => self.truth(shape.operands[index] == Kind::Symbol),
            ("flag", &[Value::String(flag)]) => {
                let flag =
                    InstrFlags::from_mir_name(flag).ok_or_else(|| span.error("MIR has no such flag"))?;
                self.truth(shape.flags.contains(flag))
            }
            ("feature", &[Value::String(name)]) => {
                let expected = Feature::from_name(name);
                let bit = self.semantics.features.iter().position(|&feature| Some(feature) == expected);
                let unknown = || {
                    span.error("there is no such feature").suggest(name, Feature::all().map(Feature::name))
                };
                self.truth(shape.context.features >> bit.ok_or_else(unknown)? & 1 == 1)
            }
            ("ashr", &[value, count]) => self.shift(Op::Ashr, value, count, span)?,
            _ => match self.bit_function(name, args, span)? {
                Some(term) => Value::Bits(term),
                None => return Ok(self.float_function(name, args, span)?.map(Value::Bits)),
            },
        };
        Ok(Some(value))
    }

    fn memory_function(&mut self, name: &str, args: &[Value], span: &Span) -> Evaluated<Option<Term>> {
        Ok(Some(match (name, args) {
            ("dword", &[Value::Operand(index), position]) => {
                let first = self.locate_dword(index, position, span)?;
                self.builder.part(index, first, 2)
            }
            ("require", &[condition]) => {
                let condition = self.sized(condition, 1, span)?;
                self.builder.require(condition);
                condition
            }
            ("load" | "store", &[Value::String(space), address, data, enable, policy]) => {
                let space = Space::ALL.into_iter().find(|known| known.name() == space);
                let space =
                    space.ok_or_else(|| span.error("the address space must be global, lds or scratch"))?;
                let address = self.sized(address, space.address_bits(), span)?;
                let (enable, policy) = (self.sized(enable, 1, span)?, self.sized(policy, 8, span)?);
                let data_term = if name == "store" { Some(self.bits(data, span)?) } else { None };
                let width = match data_term {
                    Some(term) => self.builder.terms.width(term),
                    None => self.width_argument(data, span)?,
                };
                if !matches!(width, 8 | 16 | 32) {
                    return Err(span.error(format!("an access has 8, 16 or 32 bits, not {width}")));
                }
                let Some(data) = data_term else {
                    return Ok(Some(self.builder.load(space, width, [address, enable, policy])));
                };
                self.builder.store(space, [address, data, enable, policy]);
                enable
            }
            _ => return Ok(None),
        }))
    }

    /// The first half of dword number `position` of the register operand at `index`.
    pub fn locate_dword(&mut self, index: usize, position: Value, span: &Span) -> Evaluated<u8> {
        let dword_count = self.builder.shape.register(index).map_or(0, |register| register.halves / 2);
        match self.known(position, span)? {
            position if (0..dword_count.into()).contains(&position) => Ok(2 * position as u8),
            position => Err(span.error(format!("this operand has no dword {position}"))),
        }
    }

    fn width_argument(&mut self, value: Value, span: &Span) -> Evaluated<u8> {
        match self.known(value, span)? {
            width @ 1..=64 => Ok(width as u8),
            width => Err(span.error(format!("a width must be 1 to 64, not {width}"))),
        }
    }

    fn unary(&mut self, op: Op, value: Value, span: &Span) -> Evaluated<Term> {
        let value = self.bits(value, span)?;
        Ok(self.builder.terms.unary(op, value))
    }

    fn bit_function(&mut self, name: &str, args: &[Value], span: &Span) -> Evaluated<Option<Term>> {
        let wave = self.builder.shape.context.wave;
        Ok(Some(match (name, args) {
            ("zext" | "sext", &[value, width]) => {
                let width = self.width_argument(width, span)?;
                let value = if let Value::Number(_) = value {
                    self.sized(value, width, span)
                } else {
                    self.bits(value, span)
                }?;
                let terms = &mut self.builder.terms;
                if name == "zext" { terms.resize(value, width) } else { terms.resize_signed(value, width) }
            }
            ("concat", &[high, low]) => {
                let (high, low) = (self.bits(high, span)?, self.bits(low, span)?);
                let width = self.builder.terms.width(high) + self.builder.terms.width(low);
                self.width_argument(Value::Number(width.into()), span)?;
                self.builder.terms.concat(high, low)
            }
            ("slt", &[a, b]) => {
                let args = self.alike([a, b], span)?;
                self.builder.terms.apply(Op::Slt, 1, &args)
            }
            ("udiv", &[a, b]) => {
                let [a, b] = self.alike([a, b], span)?;
                self.builder.terms.binary(Op::UDiv, a, b)
            }
            ("approximate", &[function, value]) => {
                let function = self.known(function, span)? as u8;
                let value = self.unary(Op::Approximate(function), value, span)?;
                if !matches!(self.builder.terms.width(value), 16 | 32 | 64) {
                    return Err(span.error("a float has 16, 32 or 64 bits"));
                }
                self.builder.mark_inexact(value, Precision::Approximate)
            }
            ("permute", &[value, lane]) => {
                let (value, lane) = (self.bits(value, span)?, self.sized(lane, 32, span)?);
                let terms = &mut self.builder.terms;
                let lane = terms.with(Op::And, lane, u64::from(wave) - 1);
                terms.apply(Op::ReadLane, terms.width(value), &[value, lane])
            }
            ("count_ones", &[value]) => self.unary(Op::CountOnes, value, span)?,
            ("leading_zeros", &[value]) => self.unary(Op::LeadingZeros, value, span)?,
            ("reverse", &[value]) => self.unary(Op::Reverse, value, span)?,
            ("undefined", &[width]) => {
                let width = self.width_argument(width, span)?;
                self.builder.undefined(width)
            }
            ("unknown", &[Value::String(label), width, ref args @ ..]) => {
                let width = self.width_argument(width, span)?;
                let mut key = self.builder.terms.constant(hash_text(label) ^ u64::from(width), 64);
                for &arg in args {
                    let arg = if let Value::Number(_) = arg {
                        self.sized(arg, 64, span)
                    } else {
                        self.bits(arg, span)
                    }?;
                    key = self.builder.terms.mix(key, arg);
                }
                let value = self.builder.terms.apply(Op::Draw, width, &[key]);
                self.builder.mark_inexact(value, Precision::Partial)
            }
            ("opaque", &[width, ref left_out @ ..]) => {
                let (width, semantics) = (self.width_argument(width, span)?, self.semantics);
                self.builder.consumed.fill(false);
                for operand in left_out {
                    if let &Value::Operand(index) = operand {
                        self.builder.consumed[index] = true;
                    }
                }
                opaque::value(&mut self.builder, |opcode| semantics.stem(opcode), width)
            }
            ("tied", &[width]) => {
                let width = self.width_argument(width, span)?;
                let shape = self.builder.shape;
                let tied = shape
                    .registers()
                    .find(|(_, register)| register.tied && register.implicit && !register.def);
                match tied.and_then(|(index, _)| self.builder.operand(index)) {
                    Some(value) => self.builder.terms.resize(value, width),
                    None => self.builder.undefined(width),
                }
            }
            ("ballot", &[bit]) => {
                let bit = self.sized(bit, 1, span)?;
                self.builder.ballot(bit)
            }
            ("own_bit", &[lanes]) => {
                let lanes = self.sized(lanes, wave, span)?;
                self.builder.terms.own_bit(lanes)
            }
            ("first_lane", &[value]) => {
                let value = self.bits(value, span)?;
                self.builder.uniform(value)
            }
            ("read_lane", &[value, lane]) => {
                let (value, lane) = (self.bits(value, span)?, self.sized(lane, 32, span)?);
                let lane = self.builder.uniform(lane);
                let terms = &mut self.builder.terms;
                let lane = terms.with(Op::And, lane, u64::from(wave) - 1);
                terms.apply(Op::ReadLane, terms.width(value), &[value, lane])
            }
            ("steer", &[condition]) => {
                let condition = self.bits(condition, span)?;
                self.builder.steer(condition)
            }
            _ => return Ok(None),
        }))
    }

    fn float_function(&mut self, name: &str, args: &[Value], span: &Span) -> Evaluated<Option<Term>> {
        let (op, terms, result) = match (name, args) {
            ("fadd", &[a, b]) => (Op::FAdd, self.alike([a, b], span)?.to_vec(), None),
            ("fmul", &[a, b]) => (Op::FMul, self.alike([a, b], span)?.to_vec(), None),
            ("fdiv", &[a, b]) => (Op::FDiv, self.alike([a, b], span)?.to_vec(), None),
            ("fma", &[a, b, c]) => (Op::Fma, self.alike([a, b, c], span)?.to_vec(), None),
            ("fless", &[a, b]) => (Op::FLess, self.alike([a, b], span)?.to_vec(), Some(1)),
            ("fequal", &[a, b]) => (Op::FEqual, self.alike([a, b], span)?.to_vec(), Some(1)),
            ("floor", &[a]) => (Op::FFloor, vec![self.bits(a, span)?], None),
            ("nearest", &[a]) => (Op::FNearest, vec![self.bits(a, span)?], None),
            ("convert", &[a, to]) => {
                (Op::FConvert, vec![self.bits(a, span)?], Some(self.width_argument(to, span)?))
            }
            ("from_int", &[a, to]) => {
                (Op::FromInt, vec![self.bits(a, span)?], Some(self.width_argument(to, span)?))
            }
            ("to_int", &[a, to]) => {
                (Op::ToInt, vec![self.bits(a, span)?], Some(self.width_argument(to, span)?))
            }
            _ => return Ok(None),
        };
        let source = self.builder.terms.width(terms[0]);
        let result = result.unwrap_or(source);
        let formats = match op {
            Op::FConvert => [source, result],
            Op::FromInt => [result; 2],
            _ => [source; 2],
        };
        if let Some(odd) = formats.iter().find(|width| !matches!(width, 16 | 32 | 64)) {
            return Err(span.error(format!("a float has 16, 32 or 64 bits, not {odd}")));
        }
        Ok(Some(self.builder.terms.apply(op, result, &terms)))
    }
}
