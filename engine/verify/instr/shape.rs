//! All that a instruction semantics may depend on. Instructions that differ only in registers and constants share a shape.

use smallvec::SmallVec;

use crate::mir::InstrFlags;
use crate::target::{Opcode, SubReg};

/// What is special about a register operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Plain,
    /// `$exec`, or a copy of it made in the same block.
    Exec,
    Scc,
    Vcc,
    /// The buffer descriptor of the function's scratch memory.
    ScratchResource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register {
    pub halves: u8,
    pub vector: bool,
    pub def: bool,
    pub implicit: bool,
    pub tied: bool,
    pub physical: bool,
    /// In an indexed move, where the register lies in the tuple that the move may reach.
    pub word_in_tuple: Option<u8>,
    pub role: Role,
    /// The GlobalISel type.
    pub ty: Option<ElementLayout>,
}

impl Register {
    /// An explicit virtual register operand with no special role.
    pub fn new(halves: u8, vector: bool, def: bool) -> Self {
        Self {
            halves,
            vector,
            def,
            implicit: false,
            tied: false,
            physical: false,
            word_in_tuple: None,
            role: Role::Plain,
            ty: None,
        }
    }

    /// The number of bits that carry a value.
    pub fn bits(self) -> u16 {
        self.ty.map_or(u16::from(self.halves) * 16, |ty| ty.element_bits * ty.element_count)
    }
}

/// The elements of a GlobalISel type. A scalar has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ElementLayout {
    pub element_bits: u16,
    pub element_count: u16,
}

/// An operand, without its identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Register(Register),
    /// A small immediate that is no source, such as a modifier; the instruction semantics is specialised for it.
    Control(i64),
    Immediate,
    Frame,
    Symbol,
    Block,
    Part(SubReg),
    /// No value: `$noreg`, metadata, a register mask, or an implicit operand that the opcode declares.
    Nothing,
}

/// What the memory operands declare.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access {
    /// Volatile or atomic.
    pub is_ordered: bool,
    /// No store changes what it loads.
    pub is_invariant: bool,
    /// The address is `misalignment` bytes past a multiple of `1 << alignment_log2`.
    pub alignment_log2: u8,
    pub misalignment: u8,
    /// The number of bytes accessed.
    pub size: Option<u16>,
}

/// What a instruction semantics may know of its function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Context {
    pub wave: u8,
    pub generation: u8,
    /// A bit for each feature that the semantics mention.
    pub features: u64,
    /// The mode register, unless the function changes it.
    pub mode: Option<u32>,
    pub is_entry: bool,
    pub wide_literals: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub opcode: Opcode,
    /// A hash of the opcode as written, for one that the description lacks.
    pub unknown_name: u64,
    pub operands: SmallVec<Kind, 12>,
    /// The fast-math flags that may loosen the result.
    pub flags: InstrFlags,
    pub access: Access,
    pub context: Context,
}

impl Shape {
    /// The operand at `index`, if it is a register.
    pub fn register(&self, index: usize) -> Option<Register> {
        match self.operands.get(index) {
            Some(&Kind::Register(register)) => Some(register),
            _ => None,
        }
    }

    /// The register operands and their positions.
    pub fn registers(&self) -> impl Iterator<Item = (usize, Register)> {
        (0..self.operands.len()).filter_map(|index| Some((index, self.register(index)?)))
    }
}
