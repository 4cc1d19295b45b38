//! Variations of an `example`: other cpus, opcodes, modifiers and sources.

use super::choices::{Key, Picker};
use super::operands::{self, field_values, is_constant};
use super::{Instance, InstanceBuilder, context, is_legal};
use crate::analysis::access;
use crate::dsl::{Example, ExampleFunction, ExampleText};
use crate::mir::{Function, Instr, Operand, RegFlags};
use crate::target::{Opcode, Property};
use crate::verify::term::mix;

impl InstanceBuilder<'_> {
    pub(super) fn vary(&self, example: &Example, picker: &mut Picker) -> Option<Instance> {
        let read = |example: &Example| {
            let text = ExampleText::new(self.rule, example);
            text.read(text.input.clone()).ok()
        };
        let (mut settings, mut read_as) = (example.settings.clone(), read(example)?);
        let other_cpu = picker.index(Key::CPU.0, 0, self.catalogue.cpus.len() + 1).checked_sub(1);
        if let Some((cpu, features)) = other_cpu.map(|index| &self.catalogue.cpus[index]) {
            (cpu.wave_size() == read_as.function.subtarget().wave_size()).then_some(())?;
            settings.retain(|word| word.contains('='));
            settings
                .extend([cpu.cpu(), features].into_iter().filter(|word| !word.is_empty()).map(str::to_owned));
            read_as = read(&Example { settings: settings.clone(), text: example.text })?;
        }
        let ExampleFunction { mut function, source, .. } = read_as;
        let mut opcodes = Vec::new();
        for id in function.all_instrs().collect::<Vec<_>>() {
            let mut instr = function[id].clone();
            context::choose_memory_operand(&mut function, &mut instr, id.index() as u64, picker);
            function[id] = instr;
        }
        for id in function.all_instrs().collect::<Vec<_>>() {
            let line = self.rule.lines.iter().zip(&self.opcodes).find(|(line, opcodes)| {
                // A line that takes anything is only a place, such as where the pressure is high.
                (line.test.is_some() || line.patterns().next().is_some())
                    && opcodes.contains(&function[id].opcode)
            });
            let mut varied = vary(
                &function,
                &function[id],
                line.map_or(&[], |(_, opcodes)| opcodes),
                id.index() as u64,
                picker,
            )?;
            (varied == function[id] && other_cpu.is_none() || is_legal(&function, &varied)).then_some(())?;
            opcodes.extend(line.map(|_| varied.opcode));
            if varied.opcode != function[id].opcode {
                varied.memory = None;
                context::choose_memory_operand(&mut function, &mut varied, id.index() as u64, picker);
            }
            function[id] = varied;
        }
        settings.retain(|word| word.starts_with(['+', '-']));
        Some(Instance { function, source, features: settings.join(","), opcodes })
    }
}

fn vary(
    function: &Function,
    old: &Instr,
    opcodes: &[Opcode],
    owner_key: u64,
    picker: &mut Picker,
) -> Option<Instr> {
    let mut instr = match picker.index(Key::OPCODE, mix(owner_key, 0), opcodes.len() + 1).checked_sub(1) {
        Some(index) if opcodes[index] != old.opcode => recast(function, old, opcodes[index])?,
        _ => old.clone(),
    };
    let (opcode, mut previous) = (instr.opcode, None);

    for at in opcode.def_count()..opcode.operands().len().min(instr.explicit_count()) {
        let (owner_key, operand) = (mix(owner_key, at as u64), &mut instr.operands[at]);
        let others: Vec<_> = match *operand {
            // Another number is another symbol, where equal ones share theirs.
            Operand::Imm(_) if is_constant(opcode, at) && !opcode.operands()[at].ty().is_source() => {
                Vec::new()
            }
            Operand::Imm(number) if is_constant(opcode, at) => vec![Operand::Imm(number ^ 2)],
            Operand::Imm(_) if field_values(opcode, at).len() > 1 => {
                field_values(opcode, at).iter().copied().map(Operand::Imm).collect()
            }
            Operand::Reg(source) if opcode.operands()[at].ty().is_source() => {
                let plain = Operand::with_flags(source.reg, source.flags - RegFlags::KILLED);
                [Some(Operand::Imm(0)), previous.replace(plain)].into_iter().flatten().collect()
            }
            _ => Vec::new(),
        };
        *operand = picker.one_of("operand", owner_key, &[vec![*operand], others].concat())?;
    }
    Some(instr)
}

/// The instruction with another opcode. Operands carry over by name.
fn recast(function: &Function, old: &Instr, opcode: Opcode) -> Option<Instr> {
    let cpu = function.subtarget();
    (opcode.def_count() == old.opcode.def_count()).then_some(())?;
    if opcode.has(Property::Generic) {
        return (old.opcode.has(Property::Generic) && opcode.operands().len() == old.opcode.operands().len())
            .then(|| Instr { opcode, ..old.clone() });
    }
    let operand = |(at, info): (usize, &crate::target::OperandInfo)| {
        let from = if at < opcode.def_count() { Some(at) } else { old.opcode.operand_index(info.name()?) };
        let plain = || {
            cpu.operand_class(opcode, at)
                .is_none()
                .then(|| Operand::Imm(field_values(opcode, at)[0] | operands::get_initial_value(opcode, at)))
        };
        from.filter(|_| field_values(opcode, at).len() == 1).map(|from| old.operands[from]).or_else(plain)
    };
    let explicit = opcode.operands().iter().enumerate().map(operand).collect::<Option<_>>()?;
    let mut operands = operands::instruction(cpu, opcode, explicit).operands;
    // The `dead` flags of the rest stay true only if the instruction reads and writes the same.
    let same = (opcode.implicit_defs(), opcode.implicit_uses().contains(&crate::target::PhysReg::VCC));
    (same == (old.opcode.implicit_defs(), old.opcode.implicit_uses().contains(&crate::target::PhysReg::VCC)))
        .then_some(())?;
    let defs = opcode.operands().len()..opcode.operands().len() + opcode.implicit_defs().len();
    for result in operands[defs].iter_mut().filter_map(Operand::as_reg_mut) {
        result.flags = access::writes(old).find(|it| it.reg == result.reg)?.flags | RegFlags::IMPLICIT;
    }
    operands.extend(access::extras(old).into_iter().map(|at| old.operands[at]));
    Some(Instr { opcode, operands, ..old.clone() })
}
