//! The function around the lines of a pattern: its settings, its inputs, and the end that shows its results.

use std::sync::Arc;

use super::choices::Picker;
use super::pattern::Builder;
use crate::analysis::access::{self, EXEC};
use crate::diagnostic::Source;
use crate::mir::{Form, Function, Instr, Module, Operand, Reg, RegFlags, TargetOptions};
use crate::target::{Bank, Opcode, Subtarget};
use crate::verify::term::mix;

const MODES: [&str; 6] = [
    "ieee",
    "dx10-clamp",
    "fp32-input-denormals",
    "fp32-output-denormals",
    "fp64-fp16-input-denormals",
    "fp64-fp16-output-denormals",
];

/// A function with one empty block. Only with `has_floats` is there a choice of floating-point modes.
pub fn empty(
    cpu: &Subtarget,
    features: &str,
    has_floats: bool,
    picker: &mut Picker,
) -> Option<(Function, Arc<Source>)> {
    let mut text = "---\nname: counterexample\ntracksRegLiveness: true\n".to_owned();
    text += picker.one_of("form", 0, &["noVRegs: false\n", "", "noVRegs: false\nisSSA: false\n"])?;
    if has_floats {
        // Output modifiers work only once several modes are off.
        let all_off = picker.flag("modes", 0);
        let off = (0..).zip(MODES).filter(|&(index, _)| picker.flag("mode", index) != all_off);
        let off: Vec<_> = off.map(|(_, mode)| format!("{mode}: false")).collect();
        text.extend(
            (!off.is_empty()).then(|| format!("machineFunctionInfo:\n  mode: {{ {} }}\n", off.join(", "))),
        );
    }
    text += "stack:\n  - { id: 0, size: 4 }\nbody: |\n  bb.0:\n";
    let source = Source::new("<instance>", text);
    let options = TargetOptions { features: Some(features.to_owned()), ..TargetOptions::for_cpu(cpu.cpu()) };
    Some((Module::split(&source, &options).ok()?.function(0).ok()?, source))
}

pub fn copy(to: Reg, from: Reg) -> Instr {
    let operands = vec![Operand::with_flags(to, RegFlags::DEF), Operand::with_flags(from, RegFlags::empty())];
    Instr::new(Opcode::COPY, operands)
}

impl Builder<'_, '_> {
    /// Gives a register a value that is unknown.
    pub(super) fn overwrite(&mut self, reg: Reg) -> Option<Instr> {
        let (bank, bits) = (access::bank(&self.function, reg)?, self.function.bits(reg)?);
        Some(copy(reg, Reg::Phys(self.physical(bank, bits, 0)?)))
    }

    /// What may stand between two lines: nothing, a change of `$exec`, or a write of one of the registers.
    pub(super) fn gap(&mut self, owner_key: u64) -> Option<()> {
        let count = if self.function.form() == Form::Ssa { 0 } else { self.registers.len() };
        let written = match self.picker.index("gap", owner_key, 2 + count) {
            0 => return Some(()),
            1 => Reg::Phys(self.function.subtarget().exec()),
            other => self.registers[other - 2],
        };
        let instr = self.overwrite(written)?;
        self.body.push(instr);
        Some(())
    }

    /// The registers that are read at the end: by default, the results that no later line reads.
    fn observed(&mut self) -> Vec<Reg> {
        let mut observed = Vec::new();
        for (index, instr) in self.body.iter().enumerate() {
            for (position, operand) in instr.regs().enumerate() {
                let (is_result, is_implicit) =
                    (operand.flags.contains(RegFlags::DEF), operand.flags.contains(RegFlags::IMPLICIT));
                if access::overlaps(operand.reg, EXEC)
                    || is_implicit && !is_result
                    || operand.flags.intersects(RegFlags::UNDEF | RegFlags::DEAD)
                {
                    continue;
                }
                let is_main = is_result && (!is_implicit || instr.opcode.def_count() == 0);
                let by_default = is_main && !is_read(&self.body[index + 1..], operand.reg);
                let is_changed =
                    self.picker.flag("shown", mix((self.body.len() - index) as u64, position as u64));
                if by_default != is_changed && !observed.contains(&operand.reg) {
                    observed.push(operand.reg);
                }
            }
        }
        observed
    }

    /// Puts the lines into the function.
    pub(super) fn finish(mut self) -> Option<Function> {
        let observed = self.observed();
        let marks_results = self.picker.flag("dead", 0);
        for index in 0..self.body.len() {
            let (instr, later) = self.body[index..].split_first_mut()?;
            for result in instr.operands.iter_mut().filter_map(Operand::as_reg_mut) {
                let is_needed = is_read(later, result.reg)
                    || observed.iter().any(|&reg| access::overlaps(reg, result.reg))
                    || matches!(result.reg, Reg::Phys(reg) if self.function.info().reserved(reg));
                if result.flags.contains(RegFlags::DEF)
                    && !is_needed
                    && (marks_results || result.flags.contains(RegFlags::IMPLICIT))
                {
                    result.flags |= RegFlags::DEAD;
                } else if is_needed && result.flags.contains(RegFlags::DEAD) {
                    return None;
                }
            }
        }
        let (mut end, exec) =
            (Instr::new(Opcode::end_of_program(), vec![Operand::Imm(0)]), self.function.subtarget().exec());
        end.operands.extend(observed.iter().map(|&reg| Operand::with_flags(reg, RegFlags::IMPLICIT)));
        let mut live_ins = Vec::new();
        // With other lanes switched on, the end also shows what the lines did to inactive ones.
        if self.function.form() == Form::Allocated && self.picker.flag("other lanes", 0) {
            let (saved, other) =
                (Reg::Phys(self.physical(Bank::Sgpr, exec.bits(), 0)?), self.overwrite(Reg::Phys(exec))?);
            self.body.extend([copy(saved, Reg::Phys(exec)), other]);
            end.operands.push(Operand::with_flags(saved, RegFlags::IMPLICIT));
            live_ins.extend(observed.iter().copied().filter(|&reg| !access::is_scalar(&self.function, reg)));
        }
        let (mut function, mut written) = (self.function, Vec::<Reg>::new());
        let entry = function.blocks().next()?;
        for instr in self.inputs.into_iter().chain(self.body).chain([end]) {
            let sources = access::reads(&instr).map(|source| source.reg);
            live_ins
                .extend(sources.filter(|&reg| !written.iter().any(|&earlier| access::covers(earlier, reg))));
            written.extend(access::writes(&instr).map(|result| result.reg));
            function.push(entry, instr);
        }
        for reg in live_ins {
            if let Reg::Phys(reg) = reg
                && !function.info().reserved(reg)
                && !function.block(entry).live_ins.contains(&(reg, !0))
            {
                function.block_mut(entry).live_ins.push((reg, !0));
            }
        }
        Some(function)
    }
}

fn is_read(instrs: &[Instr], reg: Reg) -> bool {
    instrs.iter().flat_map(access::reads).any(|source| access::overlaps(source.reg, reg))
}
