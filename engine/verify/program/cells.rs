//! Storage, in cells of 32 bits for each lane or for the whole wave.

use rustc_hash::FxHashMap;

use crate::mir::{InstrId, VReg};
use crate::target::{Bank, PhysReg};

/// What holds a run of cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    /// The physical registers, all in one run.
    Physical,
    Virtual(VReg),
    /// The value on its way into a PHI.
    Incoming(InstrId),
    /// A spill slot, by its position among the stack objects.
    Slot(i32),
    Epoch,
}

/// One 32-bit word of a holder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cell {
    pub owner: Owner,
    pub word: u32,
}

impl Cell {
    /// The 32-bit register, if it is a physical one.
    pub fn physical(self) -> Option<PhysReg> {
        (self.owner == Owner::Physical).then_some(PhysReg { first: self.word as u16 * 2, halves: 2 })
    }

    /// Whether it counts the events.
    pub fn is_epoch(self) -> bool {
        self.owner == Owner::Epoch
    }
}

/// How much of its cells a place takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// The low (0) or high (1) half.
    Half(u8),
    Word,
    Pair,
}

/// 16, 32 or 64 bits of storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub vector: bool,
    pub extent: Extent,
    numbers: [u32; 2],
}

impl Location {
    /// The numbers of its cells, low word first.
    pub fn cells(&self) -> impl Iterator<Item = usize> + use<> {
        let count = if self.extent == Extent::Pair { 2 } else { 1 };
        self.numbers.into_iter().take(count).map(|number| number as usize)
    }
}

/// The cells that a function uses. Scalar and vector cells are numbered apart.
#[derive(Clone, Debug, Default)]
pub struct Cells {
    pub scalars: Vec<Cell>,
    pub vectors: Vec<Cell>,
    numbers: FxHashMap<(Cell, bool), u32>,
}

impl Cells {
    fn number(&mut self, cell: Cell, vector: bool) -> u32 {
        *self.numbers.entry((cell, vector)).or_insert_with(|| {
            let list = if vector { &mut self.vectors } else { &mut self.scalars };
            list.push(cell);
            list.len() as u32 - 1
        })
    }

    /// One, two or four halves of `owner`, from its half `first` up.
    pub(super) fn location(&mut self, owner: Owner, first: u32, halves: u8, vector: bool) -> Location {
        let low = self.number(Cell { owner, word: first / 2 }, vector);
        let (extent, high) = match halves {
            1 => (Extent::Half(first as u8 % 2), low),
            2 => (Extent::Word, low),
            _ => (Extent::Pair, self.number(Cell { owner, word: first / 2 + 1 }, vector)),
        };
        Location { vector, extent, numbers: [low, high] }
    }

    /// The cell of a 32-bit register, if any function uses it.
    pub fn find_dword(&self, reg: PhysReg) -> Option<Location> {
        let (cell, vector) =
            (Cell { owner: Owner::Physical, word: u32::from(reg.first) / 2 }, is_vector(reg));
        Some(Location { vector, extent: Extent::Word, numbers: [*self.numbers.get(&(cell, vector))?; 2] })
    }

    pub(super) fn physical(&mut self, reg: PhysReg) -> Location {
        self.location(Owner::Physical, reg.first.into(), reg.halves, is_vector(reg))
    }
}

pub(super) fn is_vector(reg: PhysReg) -> bool {
    matches!(reg.bank(), Bank::Vgpr | Bank::Agpr)
}
