//! Instances of GlobalISel instructions, whose registers have types.

use super::frame::copy;
use super::operands::{self, is_constant};
use super::pattern::{Builder, Plan};
use crate::dsl::Test;
use crate::mir::{Instr, InstrFlags, Operand, Reg, RegFlags};
use crate::target::{
    Bank, GenericArg, GenericImmediate, LowLevelType, Opcode, OperandType, Property, SubReg,
};

const TYPES: [&str; 9] = ["s32", "s64", "s16", "s8", "s1", "p1", "<2 x s16>", "<2 x s32>", "p3"];

/// The type that a pattern's test demands, if any.
fn find_required_type(test: &Test) -> Option<LowLevelType> {
    match test {
        Test::Type(ty) => Some(*ty),
        Test::Both(tests) => tests.iter().find_map(find_required_type),
        _ => None,
    }
}

/// Picks a type for each operand that has candidates, so that the instruction is well typed.
fn assign_types(
    opcode: Opcode,
    result_count: usize,
    args: &mut [GenericArg],
    candidates: &[(usize, Vec<LowLevelType>)],
) -> bool {
    let Some(((index, types), rest)) = candidates.split_first() else {
        return opcode.check_types(result_count, args).is_ok();
    };
    types.iter().any(|&ty| {
        args[*index] = GenericArg::Typed(ty, None);
        assign_types(opcode, result_count, args, rest)
    })
}

impl Builder<'_, '_> {
    fn create_typed_register(&mut self, ty: LowLevelType) -> Option<Reg> {
        let vreg = self.function.new_vreg(self.function.subtarget().class_for(Bank::Vgpr, 32)?);
        self.function.set_generic_type(vreg, ty, None);
        Some(Reg::Virt(vreg, SubReg::NONE))
    }

    /// Makes `reg` an input of the function, or the result of an opcode that the rule mentions.
    fn define_typed_source(&mut self, name: u64, reg: Reg, ty: LowLevelType) -> Option<()> {
        if self.feed_from_opcode(name, reg)? {
            return Some(());
        }
        let input = Reg::Phys(self.physical(Bank::Vgpr, ty.bits().max(32), 0)?);
        if ty.bits() >= 32 {
            self.inputs.push(copy(reg, input));
            return Some(());
        }
        let whole = self.create_typed_register(LowLevelType::new_scalar(32)?)?;
        self.inputs.extend([
            copy(whole, input),
            Instr { opcode: Opcode::from_name("G_TRUNC")?, ..copy(reg, whole) },
        ]);
        Some(())
    }

    /// The types to try for the variable `name`. The choices for the instance and for the variable come first.
    fn list_types(&mut self, name: u64) -> Vec<LowLevelType> {
        let tests = self.requirements.get(&name).map_or(&[][..], |requirements| &requirements.tests);
        if let Some(required) = tests.iter().find_map(|test| find_required_type(test)) {
            return vec![required];
        }
        let first = self
            .picker
            .index("type", name, TYPES.len() + 1)
            .checked_sub(1)
            .unwrap_or(self.picker.index("types", 0, TYPES.len()));
        TYPES
            .iter()
            .cycle()
            .skip(first)
            .take(TYPES.len())
            .filter_map(|ty| LowLevelType::from_name(ty))
            .collect()
    }

    /// Adds a generic instruction to the body. One that defines a source has its `result` given.
    pub(super) fn build_generic(&mut self, plan: &Plan, result: Option<Reg>) -> Option<()> {
        let opcode = plan.opcode;
        let declared = opcode.operands();
        let count = if opcode.has(Property::Variadic) { plan.given.len().max(3) } else { declared.len() };
        let result_count = if opcode.has(Property::VariadicDefs) || opcode.name().contains("UNMERGE") {
            count - 1
        } else {
            opcode.def_count()
        };
        let (mut operands, mut untyped) = (Vec::new(), Vec::new());
        for index in 0..count {
            let name = plan.name(index);
            let is_register = declared.get(index).is_none_or(|info| info.ty() == OperandType::Generic);
            let known = result.filter(|_| index == 0).map(|reg| Operand::with_flags(reg, RegFlags::empty()));
            let known = known.or_else(|| self.stated(plan.pattern(index)?));
            operands.push(match known {
                Some(operand) => operand,
                None if is_register => {
                    untyped.push((index, self.list_types(name)));
                    Operand::Imm(0)
                }
                None if opcode.get_generic_immediate() == Some(GenericImmediate::Float) => {
                    Operand::Imm(1_f64.to_bits() as i64)
                }
                None if is_constant(opcode, index) => {
                    Operand::Imm(opcode.get_generic_immediate().is_none().into())
                }
                None => operands::field(self.picker, name, opcode, index),
            });
            if !is_register {
                self.values.insert(name, operands[index]);
            }
        }
        // Sources get their types first, so that the choice of a type decides the whole instruction.
        untyped.sort_by_key(|&(index, _)| index < result_count);
        let mut args: Vec<_> =
            operands.iter().map(|operand| self.function.get_generic_arg(operand)).collect();
        if untyped.len() > 5 || !assign_types(opcode, result_count, &mut args, &untyped) {
            return None;
        }
        for (index, _) in untyped {
            let (GenericArg::Typed(ty, _), name) = (args[index], plan.name(index)) else { return None };
            let earlier = self
                .registers
                .iter()
                .copied()
                .filter(|&reg| index >= result_count && self.function.get_type(reg) == Some(ty));
            let choices: Vec<_> = [None].into_iter().chain(earlier.map(Some)).collect();
            let repeated = self.values.get(&name).and_then(|operand| Some(operand.as_reg()?.reg));
            let reg = match repeated.or_else(|| self.picker.one_of("alias", name, &choices)?) {
                Some(reg) => reg,
                None => {
                    let reg = self.create_typed_register(ty)?;
                    if index >= result_count {
                        self.define_typed_source(name, reg, ty)?;
                        self.registers.push(reg);
                    }
                    reg
                }
            };
            operands[index] = Operand::with_flags(reg, RegFlags::empty());
            self.values.insert(name, operands[index]);
        }
        for operand in &mut operands[..result_count] {
            operand.as_reg_mut()?.flags |= RegFlags::DEF;
        }
        if plan.line.is_some_and(|line| line.commutative)
            && opcode.has(Property::Commutable)
            && self.picker.flag("commuted", plan.owner_key)
        {
            operands.swap(count - 2, count - 1);
        }
        let mut instr = Instr::new(opcode, operands);
        let poison_flags =
            [InstrFlags::empty(), InstrFlags::NUW, InstrFlags::NSW, InstrFlags::EXACT, InstrFlags::DISJOINT];
        instr.flags = self.picker.one_of("poison", plan.owner_key, &poison_flags)?;
        self.decorate(plan, &mut instr)?;
        super::is_legal(&self.function, &instr).then(|| self.body.push(instr))
    }
}
