//! Built-ins that look across blocks.

use crate::analysis::scalar_values::{Bdd, Dwords, ProgramPoint};
use crate::analysis::{access, collect_literal_users, find_literal_operand};
use crate::dsl::builtins::{Blocks, Flow};
use crate::matcher::evaluator::Evaluator;
use crate::matcher::value::{Arguments, Value, Values};
use crate::mir::{BlockId, InstrId, Operand, Reg, RegFlags};
use crate::target::PhysReg;

/// The most literals, and the most instructions for each, that `literals` lists.
const MAX_LISTED_LITERALS: usize = 128;

fn get_physical_reg(value: Value) -> Option<PhysReg> {
    match value {
        Value::Reg(operand, _) if !operand.flags.contains(RegFlags::UNDEF) => {
            if let Reg::Phys(reg) = operand.reg { Some(reg) } else { None }
        }
        _ => None,
    }
}

/// Up to two words as one integer; a missing word is 0.
fn pack_dwords(words: impl ExactSizeIterator<Item = u32>) -> Option<i64> {
    (words.len() <= 2)
        .then(|| words.enumerate().fold(0, |bits, (index, dword)| bits | i64::from(dword) << (32 * index)))
}

impl Evaluator<'_, '_> {
    pub(super) fn call_blocks_builtin(&mut self, builtin: Blocks, [a, b, ..]: Arguments) -> Option<Value> {
        let function = self.function;
        let operands =
            |blocks: &[BlockId]| blocks.iter().map(|&block| Operand::Block(block).into()).collect();
        let elements: Values = match builtin {
            Blocks::Of => return Some(Operand::Block(function.block_of(self.get_present_id(a)?)).into()),
            Blocks::EverWritten => {
                return Some((!function.is_stable(Reg::Phys(get_physical_reg(a)?))).into());
            }
            Blocks::EverRead => return Some(function.is_ever_read(get_physical_reg(a)?).into()),
            Blocks::SoleWriter => {
                return Some(
                    function.find_unique_reaching_def(self.get_present_id(a)?, get_physical_reg(b)?)?.into(),
                );
            }
            Blocks::LiteralAt => {
                return Some(find_literal_operand(function, self.get_instr(a.instr()?))?.0.into());
            }
            Blocks::UnusedRegister => return Some(Reg::Phys(function.find_unused_sgpr(a.class()?)?).into()),
            Blocks::OccupancyLoss => {
                return Some(function.compute_occupancy_loss(get_physical_reg(a)?)?.into());
            }
            Blocks::Spare => {
                let reg = function.find_unused_sgpr(a.class()?)?;
                return (function.compute_occupancy_loss(reg)? == 0).then(|| Reg::Phys(reg).into());
            }
            Blocks::Instructions => function
                .instrs(a.block()?)
                .filter(|&id| !access::is_debug(&function[id]))
                .map(Value::from)
                .collect(),
            Blocks::Predecessors => operands(function.cfg().predecessors(a.block()?)),
            Blocks::Successors => operands(&function.block(a.block()?).successors),
            Blocks::Readers => function
                .find_reached_uses(self.get_present_id(a)?, get_physical_reg(b)?)?
                .into_iter()
                .map(Value::from)
                .collect(),
            Blocks::Literals => {
                let literals = collect_literal_users(function).into_iter().take(MAX_LISTED_LITERALS);
                let pair = |(number, instrs): (i64, Vec<InstrId>)| {
                    let instrs = self.collect_list(instrs.into_iter().take(MAX_LISTED_LITERALS));
                    self.make_list(&[self.lift_dword(number as i32).into(), instrs])
                };
                literals.map(pair).collect()
            }
        };
        Some(self.make_list(&elements))
    }

    fn get_program_point(&self, location: Value, after: bool) -> Option<ProgramPoint> {
        Some(match location.block() {
            Some(block) => {
                if after {
                    ProgramPoint::BlockEnd(block)
                } else {
                    ProgramPoint::BlockStart(block)
                }
            }
            None if after => ProgramPoint::After(self.get_present_id(location)?),
            None => ProgramPoint::Before(self.get_present_id(location)?),
        })
    }

    fn get_dwords(&mut self, point: ProgramPoint, of: Value) -> Option<Dwords> {
        if let Some(reg) = get_physical_reg(of) {
            return self.function.scalar_values().get_value(self.function, point, reg);
        }
        let numbers = Values::from(self.get_elements(of).unwrap_or(&[of]));
        numbers
            .into_iter()
            .map(|number| self.pass_to_analysis(number))
            .map(|number| Some(self.function.scalar_values().bdds.intern_constant(number?)))
            .collect()
    }

    /// The two words behind the name of a value.
    fn unpack_value(&self, name: Value) -> Option<[Bdd; 2]> {
        let name = name.int()?;
        Some([name, name >> 32].map(|word| Bdd(word as u32)))
            .filter(|words| words.iter().all(|&word| self.function.scalar_values().bdds.contains(word)))
    }

    pub(super) fn call_flow_builtin(&mut self, builtin: Flow, [a, b, ..]: Arguments) -> Option<Value> {
        Some(match builtin {
            Flow::ValueBefore | Flow::ValueAfter => {
                let (point, reg) =
                    (self.get_program_point(a, builtin == Flow::ValueAfter)?, get_physical_reg(b)?);
                pack_dwords(
                    self.function
                        .scalar_values()
                        .get_value(self.function, point, reg)?
                        .iter()
                        .map(|word| word.0),
                )?
                .into()
            }
            Flow::Subset => {
                let mut pairs = self.unpack_value(a)?.into_iter().zip(self.unpack_value(b)?);
                pairs.all(|(part, whole)| self.function.scalar_values().bdds.is_subset(part, whole)).into()
            }
            Flow::Known => {
                let words = self.get_dwords(self.get_program_point(a, a.block().is_some())?, b)?;
                let numbers = words.iter().map(|&word| self.function.scalar_values().bdds.as_constant(word));
                match numbers.collect::<Option<smallvec::SmallVec<i32, 2>>>()?[..] {
                    [only] => self.lift_dword(only).into(),
                    [low, high] => self.lift_pair(low, high)?,
                    _ => return None,
                }
            }
            Flow::Holder => {
                let point = self.get_program_point(a, false)?;
                let words = self.get_dwords(point, b)?;
                Reg::Phys(self.function.scalar_values().find_reg_with_value(self.function, point, &words)?)
                    .into()
            }
            Flow::Active => {
                let id = self.get_present_id(a)?;
                self.function.scalar_values().has_active_lane(self.function, id)?.into()
            }
        })
    }
}
