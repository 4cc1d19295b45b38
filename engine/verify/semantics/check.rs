//! Checking definitions when they are loaded, by building a instruction semantics for every opcode that they name.

use super::{Semantics, definition};
use crate::diagnostic::Diagnostic;
use crate::mir::InstrFlags;
use crate::target::{Bank, Opcode, OperandType, Subtarget};
use crate::verify::instr::{Access, Context, ElementLayout, Kind, Register, Shape};

impl Semantics {
    /// Checks the definitions from number `first` on.
    pub(super) fn check(&self, first: usize) -> Result<(), Diagnostic> {
        let fresh = &self.definitions[first..];
        if fresh.is_empty() {
            return Ok(());
        }
        let cpus: Vec<Subtarget> =
            Subtarget::cpus().filter_map(|cpu| Subtarget::new("amdgcn", cpu, "").ok()).collect();
        let mut used = vec![false; fresh.len()];
        for opcode in Opcode::all() {
            for components in self.find_candidates(opcode) {
                let indices: Vec<_> = components
                    .iter()
                    .filter_map(|component| fresh.element_offset(component.definition))
                    .collect();
                let Some(&index) = indices.first() else { continue };
                indices.iter().for_each(|&index| used[index] = true);
                // A definition that fails in a DPP or dual-issue encoding leaves that opcode without semantics.
                let is_named = components[0].encoding == super::encoding::Encoding::Plain;
                let subtarget = cpus.iter().find(|subtarget| subtarget.has_opcode(opcode));
                let Some(subtarget) = subtarget.filter(|_| is_named || cfg!(test)) else { continue };
                for control in [Kind::Control(0), Kind::Immediate] {
                    definition::build(self, &components, &self.typical_shape(opcode, subtarget, control))
                        .map_err(|error| fresh[index].span.mark(error, format!("for {}", opcode.name())))?;
                }
            }
        }
        match fresh.iter().zip(used).find(|(_, used)| !used) {
            Some((definition, _)) => Err(definition
                .span
                .error("no opcode has such a name")
                .help(format!("leave out the endings {}", self.suffixes.join(", ")))),
            None => Ok(()),
        }
    }

    /// `opcode` with a register wherever it takes one, and `control` elsewhere.
    fn typical_shape(&self, opcode: Opcode, subtarget: &Subtarget, control: Kind) -> Shape {
        let operand = |index: usize| {
            let def = index < opcode.def_count();
            if opcode.operands()[index].ty() == OperandType::Generic {
                let ty = Some(ElementLayout { element_bits: 32, element_count: 1 });
                return Kind::Register(Register { ty, ..Register::new(2, true, def) });
            }
            let (halves, vector) = match subtarget.operand_class(opcode, index) {
                Some(class) if class.bits() >= 16 => (class.bits() / 16, class.bank() != Some(Bank::Sgpr)),
                None if !def => return control,
                _ => (subtarget.wave_size() / 16, false),
            };
            Kind::Register(Register::new(halves as u8, vector, def))
        };
        let context = Context {
            wave: subtarget.wave_size() as u8,
            generation: subtarget.generation() as u8,
            features: self.features_of(subtarget),
            mode: None,
            is_entry: false,
            wide_literals: false,
        };
        let operands = (0..opcode.operands().len()).map(operand).collect();
        Shape {
            opcode,
            unknown_name: 0,
            operands,
            flags: InstrFlags::all(),
            access: Access::default(),
            context,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shipped_definitions_fit_every_opcode_they_name() {
        Semantics::shipped().check(0).unwrap_or_else(|error| panic!("{error}"));
    }
}
