//! Instruction semantics: what an instruction computes from its inputs, for every instruction of one [`Shape`].

mod builder;
pub mod generic;
pub mod indexed;
mod memory;
pub mod opaque;
mod shape;

use std::fmt;
use std::sync::Arc;

pub use builder::Builder;
pub use shape::{Access, Context, ElementLayout, Kind, Register, Role, Shape};

use super::term::{Space, Term, Terms, mix};
use crate::target::{OperandName, PhysReg};

/// Where a instruction semantics reads or writes, relative to its instruction. Ranges count 16-bit halves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Port {
    /// Part of a register operand, or the 64 bits of any other operand.
    Operand {
        index: usize,
        first: u8,
        halves: u8,
    },
    /// Part of the spill slot that an operand names.
    Slot {
        index: usize,
        first: u8,
        halves: u8,
        vector: bool,
    },
    /// A register that the opcode implies.
    Fixed(PhysReg),
    /// The number of events so far, which stands for the contents of memory.
    Epoch,
    /// The number of bytes that the lane has stored to global memory. Loads without semantics depend on it.
    StoredBytes,
    /// Always 0. Its shadow marks the results of a function that the semantics know only with this precision.
    Inexact(Precision),
    ProgramCounter,
    /// Undefined bits; the number tells such inputs apart.
    Undefined(usize),
    /// The bits that steering inverts in the instruction's condition.
    SteerFlip,
    /// The bits that steering clears first.
    SteerClear,
}

/// A value that an event shows. Events of the two versions are compared item by item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    Lanes,
    Address,
    Data,
    Named(OperandName),
    Explicit(usize),
    Implicit(usize),
    Fixed(PhysReg),
}

impl fmt::Display for Item {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lanes => write!(formatter, "the exec mask"),
            Self::Address => write!(formatter, "the address"),
            Self::Data => write!(formatter, "the stored value"),
            Self::Named(name) => write!(formatter, "operand {}", name.name()),
            Self::Explicit(index) => write!(formatter, "operand {index}"),
            Self::Implicit(index) => write!(formatter, "implicit operand {index}"),
            Self::Fixed(reg) => write!(formatter, "${reg}"),
        }
    }
}

/// What becomes of an output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sink {
    /// Written; to a vector register only in the active lanes.
    Write(Port),
    /// Written in all lanes.
    WriteEveryLane(Port),
    /// One 32-bit word of an item, with the operand that it came from.
    Observe { item: Item, word: u8, operand: Option<usize> },
    /// Whether control goes to the block operand.
    Branch,
    /// The condition before steering.
    Condition,
    /// Whether the lane violates an alignment or range requirement of a memory access.
    Fault,
}

#[derive(Clone, Copy, Debug)]
pub struct Input {
    pub port: Port,
    pub width: u8,
    pub varying: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Output {
    pub sink: Sink,
    pub value: Term,
    /// The bits of `value` that are undefined.
    pub shadow: Term,
}

/// A store of 8, 16 or 32 bits by each active lane. Every field is a value and its shadow.
#[derive(Clone, Copy, Debug)]
pub struct Store {
    pub space: Space,
    pub address: [Term; 2],
    pub data: [Term; 2],
    pub enable: [Term; 2],
    pub policy: [Term; 2],
}

/// Something that the world outside the function can tell has happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    /// Equal for all forms of one operation.
    pub identity: u64,
    /// Whether nothing happens when no lane is active.
    pub needs_lanes: bool,
    /// Whether the function ends here.
    pub ends: bool,
}

/// How much is known of what an instruction computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precision {
    /// Every result is spelt out.
    Exact,
    /// A definition with a function that the hardware approximates.
    Approximate,
    /// A definition with an unknown function inside it.
    Partial,
    /// No definition.
    Opaque,
}

/// The terms of one instruction shape. All inputs are read before any output is written.
#[derive(Debug)]
pub struct InstrSemantics {
    /// The values, then their shadows. Input `inputs.len() + i` is the shadow of input `i`.
    pub terms: Terms,
    /// How many nodes the values take.
    pub value_nodes: usize,
    /// For each node, whether a use needs it in every lane.
    pub in_every_lane: Vec<bool>,
    pub inputs: Vec<Input>,
    pub outputs: Vec<Output>,
    pub stores: Vec<Store>,
    pub has_loads: bool,
    pub event: Option<Event>,
    /// Whether inactive lanes can matter.
    pub reads_other_lanes: bool,
    /// Whether it works on lanes, and so does nothing worth checking when none is active.
    pub is_vector: bool,
    pub precision: Precision,
    /// The part that runs at the start of the block.
    pub entry: Option<Arc<InstrSemantics>>,
}

impl InstrSemantics {
    /// The output that holds the condition, if the instruction can be steered.
    pub fn condition(&self) -> Option<&Output> {
        self.outputs.iter().find(|output| output.sink == Sink::Condition)
    }
}

/// A hash of `text` that is the same on every machine.
pub fn hash_text(text: &str) -> u64 {
    text.bytes().fold(0, |hash, byte| mix(hash, byte.into()))
}
