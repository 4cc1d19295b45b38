//! Instructions and their operands.

use bitflags::bitflags;

use super::{BlockId, SymbolId, Text, VReg};
use crate::target::{Opcode, PhysReg, RegMask, SubReg};

/// A register, or a part of a virtual one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Reg {
    /// `$noreg`.
    None,
    /// A physical register or tuple.
    Phys(PhysReg),
    /// A virtual register; [`SubReg::NONE`] stands for all of it.
    Virt(VReg, SubReg),
}

impl Reg {
    /// The virtual register, without its subregister index.
    #[inline]
    pub fn as_vreg(self) -> Option<VReg> {
        if let Self::Virt(vreg, _) = self { Some(vreg) } else { None }
    }
}

impl From<VReg> for Reg {
    #[inline]
    fn from(vreg: VReg) -> Self {
        Self::Virt(vreg, SubReg::NONE)
    }
}

bitflags! {
    /// What a register operand says besides its register.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct RegFlags: u16 {
        /// The operand is written.
        const DEF = 1;
        /// `implicit` or `implicit-def`.
        const IMPLICIT = 1 << 1;
        /// `killed`: the last read of the value.
        const KILLED = 1 << 2;
        /// `dead`: nothing reads the result.
        const DEAD = 1 << 3;
        /// `undef`: a read of no value, or a partial write that keeps no other lane.
        const UNDEF = 1 << 4;
        /// `internal`: the value comes from inside the same bundle.
        const INTERNAL = 1 << 5;
        /// `early-clobber`: written before the sources are read.
        const EARLY_CLOBBER = 1 << 6;
        /// `debug-use`.
        const DEBUG = 1 << 7;
        /// `renamable`: no convention fixes the choice of physical register.
        const RENAMABLE = 1 << 8;
    }
}

/// A register as an instruction names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegOperand {
    /// The register.
    pub reg: Reg,
    /// Its flags.
    pub flags: RegFlags,
    /// The index in a written `(tied-def N)`. Ties that the opcode implies are not repeated here.
    pub tied_def: Option<u8>,
}

/// One operand. Kinds that no rule looks into are kept as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u32)]
pub enum Operand {
    /// A register.
    Reg(RegOperand),
    /// 64 untyped bits.
    Imm(i64),
    /// An immediate that the prover varies, with its value in this run.
    Symbolic(SymbolId, i64),
    /// `%stack.N`, or `%fixed-stack.N` as `-1 - N`.
    FrameIndex(i32),
    /// `%bb.N`.
    Block(BlockId),
    /// `%subreg.NAME`.
    SubRegIndex(SubReg),
    /// The registers that a call preserves.
    RegMask(RegMask),
    /// A `CustomRegMask(...)`, taken to preserve nothing.
    CustomRegMask(Text),
    /// The address of a global or external symbol: its target flags and name, and an offset in bytes.
    Global(Text, i64),
    /// Anything else: metadata, predicates, typed constants, symbols, CFI, asm strings.
    Other(Text),
}

/// An integer, with the symbol that it stands for under the prover.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Int {
    /// The value in this run.
    pub value: i64,
    /// `None` if the value is the same in every run.
    pub symbol: Option<SymbolId>,
}

impl From<i64> for Int {
    fn from(value: i64) -> Self {
        Self { value, symbol: None }
    }
}

impl From<Int> for Operand {
    fn from(Int { value, symbol }: Int) -> Self {
        symbol.map_or(Self::Imm(value), |symbol| Self::Symbolic(symbol, value))
    }
}

impl Operand {
    /// The immediate, symbolic or not.
    pub fn as_int(&self) -> Option<Int> {
        match *self {
            Self::Imm(value) => Some(value.into()),
            Self::Symbolic(symbol, value) => Some(Int { value, symbol: Some(symbol) }),
            _ => None,
        }
    }

    /// A register operand with the given flags.
    pub fn with_flags(reg: Reg, flags: RegFlags) -> Self {
        Self::Reg(RegOperand { reg, flags, tied_def: None })
    }

    /// The register operand, if it is one.
    pub fn as_reg(&self) -> Option<&RegOperand> {
        match self {
            Self::Reg(operand) => Some(operand),
            _ => None,
        }
    }

    /// The register operand, if it is one.
    pub fn as_reg_mut(&mut self) -> Option<&mut RegOperand> {
        match self {
            Self::Reg(operand) => Some(operand),
            _ => None,
        }
    }

    /// Whether it stands after the explicit operands: an implicit register, or a register mask.
    pub fn is_implicit(&self) -> bool {
        self.is(RegFlags::IMPLICIT) || matches!(self, Self::RegMask(_) | Self::CustomRegMask(_))
    }

    /// Whether this is a register with any of `flags`.
    pub fn is(&self, flags: RegFlags) -> bool {
        self.as_reg().is_some_and(|operand| operand.flags.intersects(flags))
    }
}

/// One machine instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instr {
    /// The opcode; [`Opcode::UNKNOWN`] if the description lacks it.
    pub opcode: Opcode,
    /// `nofpexcept`, `nsz`, `frame-setup` and the like.
    pub flags: super::InstrFlags,
    /// Explicit results, explicit sources, then implicit operands.
    pub operands: Vec<Operand>,
    /// Whether it shares a bundle with the instruction before it.
    pub bundled: bool,
    /// For an opcode or operand list that the description doesn't know, the opcode as written.
    /// Such an instruction has [`Opcode::UNKNOWN`] and is a barrier to every rule.
    pub opaque: Option<Text>,
    /// What follows the operands and belongs to this instruction alone: `pcsections !2` and the like.
    pub attributes: Option<Text>,
    /// The metadata after `debug-location`.
    pub debug_location: Option<Text>,
    /// The memory operands; see [`super::Function::memory_operands`].
    pub memory: Option<Text>,
    /// Byte offset in the input of the instruction that this one is, or came from.
    pub origin: u32,
}

impl Instr {
    /// An instruction with no flags, attributes or memory operands.
    pub fn new(opcode: Opcode, operands: Vec<Operand>) -> Self {
        let flags = super::InstrFlags::empty();
        Self {
            opcode,
            flags,
            operands,
            bundled: false,
            opaque: None,
            attributes: None,
            debug_location: None,
            memory: None,
            origin: 0,
        }
    }

    /// The number of operands before the first implicit one or register mask.
    pub fn explicit_count(&self) -> usize {
        self.operands.iter().position(Operand::is_implicit).unwrap_or(self.operands.len())
    }

    /// The operand at `index`, if it is an immediate.
    pub fn get_immediate(&self, index: usize) -> Option<i64> {
        Some(self.operands.get(index)?.as_int()?.value)
    }

    /// All register operands, implicit ones included.
    pub fn regs(&self) -> impl Iterator<Item = &RegOperand> {
        self.operands.iter().filter_map(Operand::as_reg)
    }
}
