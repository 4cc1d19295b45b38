//! The limits on literals and on the constant bus, which span the operands of an instruction.

use super::{Candidate, Illegal, Verdict, require};
use crate::target::{Arg, Bank, Opcode, OperandName, OperandType, PhysReg, Property, Subtarget};

impl Subtarget {
    /// How many different scalar registers and literals a vector instruction can read.
    pub fn constant_bus_limit(&self, opcode: Opcode) -> usize {
        if self.generation() < 10 || opcode.has(Property::Shift64) { 1 } else { 2 }
    }
}

impl Candidate<'_> {
    pub(super) fn scalars(&self) -> Verdict {
        // Loads straight into LDS are flagged as vector ALU work, but do not use its bus.
        let vector = self.has(Property::Valu) && !self.has(Property::Mubuf) && !self.has(Property::Flat);
        if !vector && !self.has(Property::Salu) {
            return Ok(());
        }
        let mut bus =
            Bus { values: [Arg::Other; 2], used: 0, limit: self.cpu.constant_bus_limit(self.opcode) };
        for &register in self.opcode.implicit_uses().iter().filter(|_| vector) {
            match register {
                // Index mode applies to a plain move, which names `m0` only to stay in its place.
                PhysReg::M0 if self.opcode.name().starts_with("V_MOV_B32_indirect") => {}
                // In wave32 the assembler counts this `vcc` apart from an explicit `vcc_lo`.
                PhysReg::VCC | PhysReg::VCC_LO | PhysReg::M0 | PhysReg::FLAT_SCR => {
                    bus.carry(Arg::Phys(register), 0)?
                }
                _ => {}
            }
        }
        let mut literal = None;
        for at in self.opcode.def_count()..self.infos.len() {
            if matches!(self.infos[at].ty(), OperandType::Immediate | OperandType::Modifiers) {
                continue;
            } else if let Some(value) = self.literal(at) {
                // LLVM's verifier takes `-100` and `4294967196` for two literals.
                let spelled = (value, self.args[at]);
                require(literal.is_none_or(|first| first == spelled), Illegal::SecondLiteral(at as u8))?;
                literal = Some(spelled);
                if vector {
                    // A literal that is read at two widths crosses the bus twice.
                    let wide = self.infos[at].ty().bits() == Some(64);
                    bus.carry(if wide { Arg::Other } else { value }, at)?;
                }
            } else if vector && self.reads_scalar_register(at) {
                bus.carry(self.args[at], at)?;
            }
        }
        Ok(())
    }

    /// What the operand puts in the literal field. Immediates are reduced to the bits that are encoded.
    fn literal(&self, at: usize) -> Option<Arg> {
        let ty = self.infos[at].ty();
        if !ty.is_source() && !ty.is_mandatory_literal() {
            return None;
        }
        match self.args[at] {
            Arg::Imm(value) if self.cpu.is_inline(value, ty) => None,
            Arg::Imm(value) => Some(Arg::Imm(match (ty, self.cpu.literal_size(self.opcode, value, ty)) {
                (OperandType::F64, Some(4)) => value >> 32,
                (_, Some(4)) => value << 32 >> 32,
                _ => value,
            })),
            Arg::FrameIndex(_) if self.absorbs_frame_index(at) => None,
            Arg::Phys(_) | Arg::Virt { .. } => None,
            address => Some(address),
        }
    }

    fn reads_scalar_register(&self, at: usize) -> bool {
        use OperandName as N;
        let (info, arg) = (&self.infos[at], self.args[at]);
        let is_free = match arg {
            Arg::Phys(PhysReg::M0) => self.has(Property::WriteLane),
            Arg::Phys(register) => register.overlaps(PhysReg::SGPR_NULL64),
            _ => false,
        };
        // Lane masks are plain register operands, and so are the offsets of spills, which are not on the bus.
        let is_source = info.ty().is_source()
            || matches!(info.name(), Some(N::SRC0 | N::SRC1 | N::SRC2 | N::VSRC2X | N::VSRC2Y));
        // A pseudo that sets `m0` itself passes its scalar-only operand through that.
        let is_index = || {
            self.opcode.implicit_defs().contains(&PhysReg::M0)
                && self
                    .cpu
                    .operand_class(self.opcode, at)
                    .is_some_and(|class| class.bank() == Some(Bank::Sgpr))
        };
        arg.bank() == Some(Bank::Sgpr) && is_source && !is_free && !is_index()
    }
}

/// The different scalar values read so far.
struct Bus {
    values: [Arg; 2],
    used: usize,
    limit: usize,
}

impl Bus {
    fn carry(&mut self, value: Arg, operand: usize) -> Verdict {
        if !self.values[..self.used].contains(&value) {
            require(self.used < self.limit, Illegal::ConstantBus(operand as u8))?;
            self.values[self.used] = value;
            self.used += 1;
        }
        Ok(())
    }
}
