//! From an instruction to its shape.

use super::bind::Binder;
use crate::analysis::access;
use crate::mir::{Instr, InstrFlags, InstrId, MemOperand, MemoryFlags, Operand, Reg, RegFlags, RegOperand};
use crate::target::{Opcode, PhysReg, Property};
use crate::verify::instr::{Access, ElementLayout, Kind, Register, Role, Shape, hash_text};

/// No access needs more alignment than 64 bytes.
const MAX_ALIGNMENT: u64 = 64;

/// Whether the semantics are specialised for the value of the immediate operand at `index`.
fn is_control(opcode: Opcode, index: usize, value: i64) -> bool {
    let Some(info) = opcode.operands().get(index).filter(|info| !info.ty().is_source()) else { return false };
    let name = info.name().map_or("", |name| name.name());
    if opcode.has(Property::MayLoad) || opcode.has(Property::MayStore) {
        return matches!(name, "gds" | "swz") && (-1..=1).contains(&value)
            || name == "format" && (0..128).contains(&value);
    }
    let selects_hardware_register = name == "simm16" && opcode.implicit_uses().contains(&PhysReg::MODE);
    selects_hardware_register || (-1..256).contains(&value) || name == "dpp_ctrl" && (0..512).contains(&value)
}

/// Nothing writes the constant address spaces, 4 and 6, while a kernel runs.
pub fn is_invariant(operand: &MemOperand) -> bool {
    operand.flags.contains(MemoryFlags::INVARIANT) || matches!(operand.address_space, 4 | 6)
}

fn summarize_accesses(operands: &[MemOperand]) -> Access {
    let mut access = Access {
        is_ordered: operands.iter().any(MemOperand::is_ordered),
        is_invariant: !operands.is_empty() && operands.iter().all(is_invariant),
        ..Access::default()
    };
    // With several operands, which of them describes the first byte is unknown.
    if let [only] = operands {
        let alignment = only.base_alignment.clamp(1, MAX_ALIGNMENT);
        access.alignment_log2 = alignment.ilog2() as u8;
        access.misalignment = (only.offset as u64 % alignment) as u8;
        access.size = only.size.and_then(|size| size.try_into().ok());
    }
    access
}

impl Binder<'_, '_> {
    fn has_constant_source(&self, instr: &Instr) -> bool {
        let is_constant = |operand: &Operand| {
            operand.as_int().is_some()
                || operand.as_reg().is_some_and(|source| self.constants.contains(&source.reg))
        };
        instr.operands.iter().skip(instr.opcode.def_count()).any(is_constant)
    }

    fn classify_register(&self, instr: &Instr, operand: &RegOperand) -> Kind {
        let opcode = instr.opcode;
        let Some(run) = self.run(operand.reg) else { return Kind::Nothing };
        let (def, implicit) =
            (operand.flags.contains(RegFlags::DEF), operand.flags.contains(RegFlags::IMPLICIT));
        let declared = if def { opcode.implicit_defs() } else { opcode.implicit_uses() };
        let subtarget = self.function.subtarget();
        let role = match operand.reg {
            Reg::Phys(reg) if implicit && declared.iter().any(|other| other.contains(reg)) => {
                return Kind::Nothing;
            }
            Reg::Phys(PhysReg::SCC) => Role::Scc,
            Reg::Phys(reg) if self.scratch_resource == Some(reg) => Role::ScratchResource,
            // `$exec & constant` is not a condition: steering it would contradict what every input gives.
            reg if (reg == Reg::Phys(subtarget.exec()) || self.exec_copies.contains(&reg))
                && !self.has_constant_source(instr) =>
            {
                Role::Exec
            }
            reg if reg == Reg::Phys(subtarget.vcc()) && opcode == Opcode::COPY => Role::Vcc,
            _ => Role::Plain,
        };
        let (tied, physical) = (operand.tied_def.is_some(), matches!(operand.reg, Reg::Phys(_)));
        let tuples = instr.regs().filter(|other| other.flags.contains(RegFlags::IMPLICIT));
        let word_in_tuple = tuples
            .take_while(|_| opcode.has(Property::RelativeIndex))
            .map(|tuple| access::mask(operand.reg, tuple.reg))
            .find(|&lanes| lanes != 0)
            .map(|lanes| lanes.trailing_zeros() as u8 / 2);
        // A register with a class as well as a type is a plain register to any but a generic opcode.
        let is_generic = opcode.has(Property::Generic)
            || matches!(operand.reg, Reg::Virt(vreg, _) if self.function.vreg(vreg).class.is_none());
        let ty = self
            .function
            .get_type(operand.reg)
            .filter(|ty| is_generic && ty.bits() <= 16 * u32::from(run.halves));
        let ty = ty.map(|ty| ElementLayout {
            element_bits: ty.element_type().bits() as u16,
            element_count: ty.element_count(),
        });
        Kind::Register(Register {
            implicit,
            tied,
            physical,
            word_in_tuple,
            role,
            ty,
            ..Register::new(run.halves, run.vector, def)
        })
    }

    pub(super) fn shape(&self, id: InstrId) -> Shape {
        let (function, instr) = (self.function, &self.function[id]);
        let kind = |(index, operand): (usize, &Operand)| match *operand {
            Operand::Reg(ref operand) => self.classify_register(instr, operand),
            Operand::Imm(_) if self.is_set_by_late_passes(instr, index) => Kind::Control(0),
            Operand::Imm(value) if is_control(instr.opcode, index, value) => Kind::Control(value),
            Operand::Imm(_) | Operand::Symbolic(..) => Kind::Immediate,
            Operand::FrameIndex(_) => Kind::Frame,
            Operand::Block(_) => Kind::Block,
            Operand::SubRegIndex(sub) => Kind::Part(sub),
            // Metadata is numbered anew each time a module is printed.
            Operand::Other(text) if function.text(text).starts_with(['!', '<']) => Kind::Nothing,
            Operand::Global(..) | Operand::Other(_) => Kind::Symbol,
            Operand::RegMask(_) | Operand::CustomRegMask(_) => Kind::Nothing,
        };
        // A KILL that renames a virtual register is a copy; any other changes no value.
        let renames = instr.opcode == Opcode::KILL
            && matches!(instr.operands[..], [Operand::Reg(RegOperand { reg: Reg::Virt(..), flags, .. }), Operand::Reg(_), ..]
                if flags.contains(RegFlags::DEF));
        // A flag that makes a generic result poison counts in both versions, so a rule may not keep it wrongly.
        let mut relevant_flags = InstrFlags::empty();
        if instr.opcode.has(Property::Generic) {
            relevant_flags |= InstrFlags::NUW
                | InstrFlags::NSW
                | InstrFlags::EXACT
                | InstrFlags::DISJOINT
                | InstrFlags::NNEG
                | InstrFlags::SAMESIGN;
        }
        if self.options.relaxed.get(id.index()) == Some(&true) {
            relevant_flags |= InstrFlags::NSZ | InstrFlags::NNAN | InstrFlags::NINF;
        }
        let is_memory = instr.opcode.has(Property::MayLoad) || instr.opcode.has(Property::MayStore);
        let mut access =
            if is_memory { summarize_accesses(function.memory_operands(instr)) } else { Access::default() };
        access.is_invariant |= self.options.are_altered_loads_invariant
            && self.options.altered[id.index()]
            && instr.opcode.has(Property::MayLoad)
            && !instr.opcode.has(Property::MayStore);
        Shape {
            opcode: if renames { Opcode::COPY } else { instr.opcode },
            unknown_name: instr.opaque.map_or(0, |name| hash_text(function.text(name))),
            operands: instr.operands.iter().enumerate().map(kind).collect(),
            flags: instr.flags & relevant_flags,
            access,
            context: self.context,
        }
    }
}
