//! The one check of whether a cpu can encode an instruction.
//!
//! It asks what LLVM's verifier, its operand folder and its assembler ask between them, and allocates nothing.

mod fields;
mod scalars;

use super::opcode::Properties;
use super::{
    Arg, Bank, Feature, Opcode, OperandInfo, OperandName, OperandType, PhysReg, Property, RegClass, SubReg,
    Subtarget,
};

/// Why an instruction cannot be encoded. A number is the position of the operand at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[allow(missing_docs, reason = "each message says it")]
pub enum Illegal {
    #[error("the cpu does not have this opcode")]
    Opcode,
    #[error("the number of operands is wrong")]
    OperandCount,
    #[error("the operand must be a register")]
    NeedsRegister(u8),
    #[error("the operand must be an immediate")]
    NeedsImmediate(u8),
    #[error("the register is not of the operand's class")]
    Class(u8),
    #[error("the register does not start at an even number")]
    Alignment(u8),
    #[error("the cpu does not have this register")]
    NoSuchRegister(u8),
    #[error("a vector register cannot be copied to a scalar one")]
    VectorToScalar,
    #[error("the operand must be the same register as the result it is tied to")]
    Tied(u8),
    #[error("the operand overlaps a result that is written early")]
    EarlyClobber(u8),
    #[error("the operand takes inline constants but no literal")]
    Literal(u8),
    #[error("no literal gives the operand this value")]
    LiteralWidth(u8),
    #[error("the operand needs a second literal")]
    SecondLiteral(u8),
    #[error("the cpu misreads an inline constant in this operand")]
    InlineConstant(u8),
    #[error("the operand is one scalar value too many for the constant bus")]
    ConstantBus(u8),
    #[error("the operand cannot be a scalar register here")]
    Scalar(u8),
    #[error("the data and the result must be both VGPRs, or from gfx90a both AGPRs")]
    Accumulator(u8),
    #[error("the value does not fit this field")]
    Field(u8),
    #[error("the first source must repeat the second or the third")]
    UnrepeatedSource,
    #[error("the two halves of the dual instruction use the same VGPR bank")]
    DualBank(u8),
}

impl Illegal {
    /// The position of the operand at fault, if one is.
    pub fn operand(self) -> Option<usize> {
        use Illegal::*;
        match self {
            Opcode | OperandCount | VectorToScalar | UnrepeatedSource => None,
            NeedsRegister(at) | NeedsImmediate(at) | Class(at) | Alignment(at) | NoSuchRegister(at)
            | Tied(at) | EarlyClobber(at) | Literal(at) | LiteralWidth(at) | SecondLiteral(at)
            | InlineConstant(at) | ConstantBus(at) | Scalar(at) | Accumulator(at) | Field(at)
            | DualBank(at) => Some(at.into()),
        }
    }
}

type Verdict = Result<(), Illegal>;

fn require(holds: bool, otherwise: Illegal) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// An instruction under test, with at least the operands that its opcode lists.
struct Candidate<'a> {
    cpu: &'a Subtarget,
    opcode: Opcode,
    infos: &'a [OperandInfo],
    properties: Properties,
    args: &'a [Arg],
}

impl Subtarget {
    /// Whether the cpu can encode `opcode` with these explicit operands.
    ///
    /// A virtual register passes if it can be narrowed to fit; the caller must then give it the class that
    /// [`Self::constrain`] returns.
    pub fn legal(&self, opcode: Opcode, args: &[Arg]) -> Result<(), Illegal> {
        require(self.encodes(opcode), Illegal::Opcode)?;
        self.legal_operands(opcode, args)
    }

    /// [`Self::legal`] for an instruction whose opcode is taken as given.
    pub fn legal_operands(&self, opcode: Opcode, args: &[Arg]) -> Result<(), Illegal> {
        let listed = opcode.operands().len();
        require(
            args.len() == listed || args.len() > listed && opcode.has(Property::Variadic),
            Illegal::OperandCount,
        )?;
        let candidate =
            Candidate { cpu: self, opcode, infos: opcode.operands(), properties: opcode.properties(), args };
        candidate.untyped_operands()?;
        for (at, (info, arg)) in candidate.infos.iter().zip(args).enumerate() {
            // Half of a long encoding's operands are such fields.
            if !matches!((info.ty(), arg), (OperandType::Immediate | OperandType::Modifiers, Arg::Imm(_))) {
                candidate.operand(at)?;
            }
        }
        candidate.scalars()?;
        candidate.fields()
    }

    /// The class that a virtual register must be narrowed to for its part `sub` to serve as an operand.
    pub fn constrain(
        &self,
        opcode: Opcode,
        operand: usize,
        class: RegClass,
        sub: SubReg,
    ) -> Option<RegClass> {
        self.operand_class(opcode, operand).map_or(Some(class), |wanted| class.narrowed(sub, wanted))
    }

    /// Whether the cpu has the register; the classes hold those of all cpus.
    pub fn has_register(&self, register: PhysReg) -> bool {
        let end = register.number() + register.bits().div_ceil(32);
        match register.bank() {
            Bank::Vgpr => end <= 256 || self.has(Feature::HAS_1024_ADDRESSABLE_VGPRS),
            Bank::Agpr => self.has(Feature::MAI_INSTS),
            Bank::Sgpr if register.is_general() => end <= self.addressable_sgprs(),
            _ => self.generation() >= 10 || !register.overlaps(PhysReg::SGPR_NULL64),
        }
    }
}

impl Candidate<'_> {
    fn has(&self, property: Property) -> bool {
        self.properties.has(property)
    }

    /// The position and value of a named operand.
    fn named(&self, name: OperandName) -> Option<(u8, Arg)> {
        self.opcode.operand_index(name).map(|at| (at as u8, self.args[at]))
    }

    /// Copies and their kin declare no types, but take registers only.
    fn untyped_operands(&self) -> Verdict {
        let (first, step) = match self.opcode {
            Opcode::PHI | Opcode::REG_SEQUENCE | Opcode::EXTRACT_SUBREG | Opcode::COPY_LANEMASK => (1, 2),
            Opcode::SUBREG_TO_REG => (2, 2),
            Opcode::INSERT_SUBREG => return self.registers(1..3),
            Opcode::KILL | Opcode::IMPLICIT_DEF => (0, 1),
            _ if self.has(Property::CopyLike) => {
                // `vreg_1` is a lane mask that has yet to be given its scalar class.
                let is_mask =
                    matches!(self.args[1], Arg::Virt { class: Some(class), .. } if class.bits() == 1);
                let from_vector = matches!(self.args[1].bank(), Some(Bank::Vgpr | Bank::Agpr)) && !is_mask;
                require(!from_vector || self.args[0].bank() != Some(Bank::Sgpr), Illegal::VectorToScalar)?;
                (0, 1)
            }
            _ => return Ok(()),
        };
        self.registers((first..self.args.len()).step_by(step))
    }

    fn registers(&self, mut positions: impl Iterator<Item = usize>) -> Verdict {
        let constant = positions.find(|&at| self.args[at].is_constant());
        constant.map_or(Ok(()), |at| Err(Illegal::NeedsRegister(at.min(u8::MAX.into()) as u8)))
    }

    /// Checks an operand on its own.
    fn operand(&self, at: usize) -> Verdict {
        let (info, arg, place) = (&self.infos[at], self.args[at], at as u8);
        if let Some(def) = info.tied_to() {
            // Virtual registers are made equal when SSA ends.
            let physical = matches!((arg, self.args[def]), (Arg::Phys(_), Arg::Phys(_)));
            require(arg.is_register() && (!physical || arg == self.args[def]), Illegal::Tied(place))?;
        }
        if info.is_early_clobber() {
            self.early_clobber(at)?;
        }
        match arg {
            Arg::Phys(_) | Arg::Virt { .. } => self.register(at),
            Arg::Other => Ok(()),
            _ if at < self.opcode.def_count() => Err(Illegal::NeedsRegister(place)),
            Arg::FrameIndex(_) if self.absorbs_frame_index(at) => Ok(()),
            _ => self.constant(at),
        }
    }

    fn early_clobber(&self, def: usize) -> Verdict {
        let Arg::Phys(result) = self.args[def] else { return Ok(()) };
        let mut sources = self.infos.iter().zip(self.args).enumerate().skip(self.opcode.def_count());
        sources.try_for_each(|(at, (info, arg))| {
            let overlaps = matches!(arg, Arg::Phys(source) if source.overlaps(result));
            // An MFMA may accumulate in place, though not in a register that partly overlaps.
            let in_place =
                self.has(Property::Mfma) && info.name() == Some(OperandName::SRC2) && *arg == self.args[def];
            require(!overlaps || in_place || info.tied_to() == Some(def), Illegal::EarlyClobber(at as u8))
        })
    }

    fn register(&self, at: usize) -> Verdict {
        let place = at as u8;
        let Some(wanted) = self.cpu.operand_class(self.opcode, at) else {
            let ty = self.infos[at].ty();
            let open = matches!(ty, OperandType::Unknown | OperandType::Generic | OperandType::Register);
            return require(open, Illegal::NeedsImmediate(place));
        };
        // A few pseudos keep unaligned classes on every cpu. Only those that become 32-bit moves may use them.
        let must_align = |bits: u32| {
            self.cpu.has(Feature::VGPR_ALIGN2)
                && bits > 32
                && matches!(self.args[at].bank(), Some(Bank::Vgpr | Bank::Agpr))
                && !self.has(Property::MoveImm)
        };
        match self.args[at] {
            Arg::Phys(register) => {
                let odd = must_align(register.bits()) && register.number() % 2 == 1;
                require(!odd, Illegal::Alignment(place))?;
                require(wanted.contains(register), Illegal::Class(place))?;
                require(self.cpu.has_register(register), Illegal::NoSuchRegister(place))
            }
            Arg::Virt { class: Some(class), sub, .. } => {
                require(!must_align(sub.bits()) || sub.first.is_multiple_of(4), Illegal::Alignment(place))?;
                require(class.narrowed(sub, wanted).is_some(), Illegal::Class(place))?;
                let accumulator = class.bank() == Some(Bank::Agpr);
                require(!accumulator || self.cpu.has(Feature::MAI_INSTS), Illegal::NoSuchRegister(place))
            }
            _ => Ok(()),
        }
    }

    /// Whether laying out the frame removes a frame index here, so that it never needs a literal of its own.
    fn absorbs_frame_index(&self, at: usize) -> bool {
        use OperandName as N;
        let other = match self.infos[at].name() {
            Some(N::VADDR) if self.has(Property::Mubuf) => return true,
            Some(N::VADDR | N::SADDR) => return self.has(Property::FlatScratch) || self.has(Property::Spill),
            Some(N::SRC0) => N::SRC1,
            Some(N::SRC1) => N::SRC0,
            _ => return false,
        };
        // LLVM moves address arithmetic to the vector unit, and there takes a VGPR for the index if it must.
        let is_address_arithmetic = || {
            let stem = self.opcode.name().rsplit_once("_e").map(|(stem, _)| stem);
            self.has(Property::FrameAdd) || matches!(stem, Some("V_AND_B32" | "V_OR_B32" | "V_MUL_LO_U32"))
        };
        match self.named(other) {
            Some((_, Arg::FrameIndex(_))) => false,
            _ if self.has(Property::Valu) => is_address_arithmetic(),
            other => self.has(Property::FrameAdd) && matches!(other, Some((_, Arg::Imm(_)))),
        }
    }

    fn constant(&self, at: usize) -> Verdict {
        use OperandType as T;
        let (info, place) = (&self.infos[at], at as u8);
        let ty = info.ty();
        match (ty, self.args[at]) {
            (T::Register | T::Generic, _) => Err(Illegal::NeedsRegister(place)),
            (T::Unknown, _) if self.cpu.operand_class(self.opcode, at).is_some() => {
                Err(Illegal::NeedsRegister(place))
            }
            (T::Unknown | T::Label, _) | (T::Immediate | T::Modifiers, Arg::Imm(_)) => Ok(()),
            (T::Immediate, Arg::FrameIndex(_)) if self.has(Property::Spill) => Ok(()),
            (T::K32, Arg::FrameIndex(_)) => Ok(()),
            _ if self.has(Property::WideMove) => Ok(()),
            _ if self.has(Property::Sdwa) || self.has(Property::IndexedSource) => {
                Err(Illegal::NeedsRegister(place))
            }
            (_, Arg::Imm(value)) if self.cpu.is_inline(value, ty) => {
                let accumulator = self.has(Property::Mai) && info.name() == Some(OperandName::SRC2);
                let misread = accumulator && self.cpu.has(Feature::MFMA_INLINE_LITERAL_BUG)
                    || self.has(Property::ScalarTrans16) && self.cpu.generation() == 12;
                require(!misread, Illegal::InlineConstant(place))
            }
            (_, Arg::Imm(value)) if ty.is_mandatory_literal() => {
                require(self.cpu.literal_size(self.opcode, value, ty).is_some(), Illegal::LiteralWidth(place))
            }
            _ if !ty.is_source() => Err(Illegal::NeedsImmediate(place)),
            (_, arg) => {
                let has_room = !self.has(Property::Vop3) || self.cpu.has(Feature::VOP3_LITERAL);
                require(ty.takes_literal() && has_room && !self.has(Property::Dpp), Illegal::Literal(place))?;
                let fits = !matches!(arg, Arg::Imm(value) if self.cpu.literal_size(self.opcode, value, ty).is_none());
                require(fits, Illegal::LiteralWidth(place))
            }
        }
    }
}
