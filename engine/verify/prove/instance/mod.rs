//! Instances: small functions that a rule may match, built from its pattern or varied from its examples.

mod catalogue;
mod choices;
mod context;
mod example;
mod frame;
mod generic;
mod operands;
mod pattern;
mod values;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

pub use catalogue::Catalogue;
pub use choices::{Choices, Key};
pub use operands::get_domain;

use self::choices::Picker;
use super::mentions::Mentions;
use crate::diagnostic::Source;
use crate::dsl::Rule;
use crate::mir::{Function, InstrId, Operand, RegFlags};
use crate::target::{Arg, Opcode, Property};

/// The global that instances take the address of.
const GLOBAL: &str = "@global";

pub struct Instance {
    pub function: Function,
    /// The file that the function was read from, before its body was changed.
    pub source: Arc<Source>,
    /// The features that were added to the cpu.
    features: String,
    /// The opcodes that stand for the lines of the pattern.
    pub opcodes: Vec<Opcode>,
}

impl Instance {
    /// The places of the immediates that become symbols.
    pub fn constants(&self) -> Vec<(InstrId, usize)> {
        let function = &self.function;
        let places =
            function.all_instrs().flat_map(|id| (0..function[id].explicit_count()).map(move |at| (id, at)));
        let is_number = |id: InstrId, at: usize| matches!(function[id].operands[at], Operand::Imm(_));
        places
            .filter(|&(id, at)| is_number(id, at) && operands::is_constant(function[id].opcode, at))
            .collect()
    }

    pub fn constant(&self, (id, at): (InstrId, usize)) -> i64 {
        if let Operand::Imm(number) = self.function[id].operands[at] { number } else { 0 }
    }

    pub fn args(&self, id: InstrId) -> Vec<Arg> {
        args(&self.function, &self.function[id])
    }

    /// llc's flags for its cpu.
    pub fn flags(&self) -> String {
        let features =
            if self.features.is_empty() { String::new() } else { format!(" -mattr={}", self.features) };
        format!("-mtriple=amdgcn -mcpu={}{features}", self.function.subtarget().cpu())
    }

    /// Its file, up to the body.
    pub fn head(&self, declares_global: bool) -> String {
        let head = self.source.text.split("body: |").next().unwrap_or_default();
        if !declares_global || head.starts_with("--- |") {
            return head.to_owned();
        }
        let name = self.function.name();
        format!(
            "--- |\n  {GLOBAL} = external addrspace(1) global i32\n  define void @{name}() {{ ret void }}\n...\n{head}"
        )
    }

    pub fn fingerprint(&self) -> u64 {
        let mut hasher = std::hash::DefaultHasher::new();
        (self.function.subtarget(), &self.source.text, super::body(&self.function)).hash(&mut hasher);
        hasher.finish()
    }
}

fn args(function: &Function, instr: &crate::mir::Instr) -> Vec<Arg> {
    instr.operands[..instr.explicit_count()].iter().map(|operand| function.arg(operand)).collect()
}

fn is_legal(function: &Function, instr: &crate::mir::Instr) -> bool {
    let cpu = function.subtarget();
    if instr.opcode.has(Property::Generic) {
        let operands = &instr.operands[..instr.explicit_count()];
        let result_count = operands.iter().take_while(|operand| operand.is(RegFlags::DEF)).count();
        let args: Vec<_> = operands.iter().map(|operand| function.get_generic_arg(operand)).collect();
        return instr.opcode.check_types(result_count, &args).is_ok();
    }
    cpu.has_opcode(instr.opcode) && cpu.legal(instr.opcode, &args(function, instr)).is_ok()
}

/// Makes the instances of one rule.
pub struct InstanceBuilder<'a> {
    rule: &'a Rule,
    catalogue: &'a Catalogue,
    /// The opcodes to try for each line.
    opcodes: Vec<Vec<Opcode>>,
    /// The opcodes to try for the instruction that computes a source.
    operand_defs: Vec<Opcode>,
    /// The opcodes to insert anywhere, and those to insert once in each block.
    context: [Vec<Opcode>; 2],
}

impl<'a> InstanceBuilder<'a> {
    pub fn new(rule: &'a Rule, mentions: &Mentions, catalogue: &'a Catalogue) -> Self {
        let opcodes = rule.lines.iter().map(|line| catalogue.opcodes_for(line, &mentions.opcodes)).collect();
        Self {
            rule,
            catalogue,
            opcodes,
            operand_defs: catalogue.operand_defs(mentions),
            context: catalogue.select_context(mentions),
        }
    }

    /// The examples as they are written, and the plainest instance of the pattern.
    pub fn starts(&self) -> Vec<Choices> {
        (0..self.rule.examples.len()).map(Some).chain([None]).map(Choices::start).collect()
    }

    /// The instance, unless the choices don't fit together, and the choices that were asked for.
    pub fn make(&self, choices: &Choices) -> (Option<Instance>, Vec<(Key, usize)>) {
        let mut picker = Picker::new(choices);
        let instance = match choices.example {
            Some(index) => self.vary(&self.rule.examples[index], &mut picker),
            None => self.build(&mut picker),
        };
        let instance = instance.and_then(|mut instance| {
            self.add_context(&mut instance.function, choices.example.is_some(), &mut picker)
                .map(|()| instance)
        });
        (instance, picker.asked)
    }
}
