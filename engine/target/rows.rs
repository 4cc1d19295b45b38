//! The layout of the binary tables, shared by `build.rs`, which writes them, and the code that reads them.
//!
//! Rows hold indices, never pointers, so the tables need no work at start-up.

use bytemuck::{Pod, Zeroable};

/// Marks an absent index.
pub const NONE: u16 = u16::MAX;
/// Marks an absent operand position or name.
pub const NO_OPERAND: u8 = u8::MAX;
/// Registers are one half, or 1 to 32 dwords, wide; tables by width have a column for `halves / 2`.
pub const WIDTHS: usize = 33;

/// A bit for each register unit.
pub type UnitSet = [u64; 48];
/// A bit for each register class.
pub type ClassSet = [u64; 14];
/// A bit for each feature.
pub type FeatureSet = [u64; 6];

/// Whether a bit is set; bits past the end are not.
#[inline]
pub fn has_bit(set: &[u64], bit: usize) -> bool {
    bit / 64 < set.len() && set[bit / 64] >> (bit % 64) & 1 != 0
}

/// Sets a bit.
pub fn set_bit(set: &mut [u64], bit: usize) {
    set[bit / 64] |= 1 << (bit % 64);
}

/// The first and the last bytes of a name: all of it, if it has at most 16.
#[inline(always)]
pub fn ends(name: &[u8]) -> [u64; 2] {
    let length = name.len();
    let word = |at: usize| u64::from_le_bytes(name[at..at + 8].try_into().expect("8 bytes"));
    let half = |at: usize| u64::from(u32::from_le_bytes(name[at..at + 4].try_into().expect("4 bytes")));
    match length {
        8.. => [word(0), word(length - 8)],
        4.. => [half(0), half(length - 4)],
        _ => [name.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)), 0],
    }
}

/// Where the search for a name starts in a table of `slots`, a power of two.
#[inline(always)]
pub fn first_slot(name: &[u8], slots: usize) -> usize {
    let mix = |hash: u64, word: u64| (hash.rotate_left(29) ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let mut hash = ends(name).into_iter().fold(name.len() as u64, mix);
    if name.len() > 16 {
        hash = name[8..].as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).fold(hash, mix);
    }
    (hash >> 40) as usize & (slots - 1)
}

/// The sort key of an image opcode: operation, encoding, then dwords of data and of address.
pub fn image_key(base: u16, encoding: u8, data: u8, address: u8) -> u32 {
    u32::from(base) << 20 | u32::from(encoding) << 16 | u32::from(data) << 8 | u32::from(address)
}

macro_rules! rows {
    ($($row:item)*) => { $(#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)] #[repr(C)] $row)* };
}

rows! {
    /// An opcode, as indices of rows that many share.
    pub struct OpcodeRow {
        pub operands: u16,
        pub effects: u16,
        pub support: u16,
        pub relations: u16,
    }

    /// What a scheduling model says of an opcode; 0 where it has no fixed answer.
    pub struct CostRow {
        pub latency: u16,
        pub resource_cycles: u16,
    }

    /// A list of operands.
    pub struct OperandsRow {
        pub start: u16,
        pub count: u8,
        pub defs: u8,
        /// The position of each operand name.
        pub positions: [u8; 256],
    }

    /// What the description says of one explicit operand.
    pub struct OperandInfo {
        /// The class in each mode: wave64, wave32, gfx90a, gfx1250.
        pub(super) classes: [u16; 4],
        pub(super) name: u8,
        pub(super) ty: u8,
        pub(super) tied_to: u8,
        pub(super) early_clobber: u8,
    }

    /// Properties, and a run of implicit uses followed by implicit definitions.
    pub struct EffectsRow {
        pub properties: [u64; 2],
        pub start: u32,
        pub uses: u16,
        pub defs: u16,
    }

    /// An opcode exists on `cpus` when all of `needs` are on.
    pub struct SupportRow {
        pub cpus: [u64; 2],
        pub needs: FeatureSet,
        /// Bytes without a literal, from generation 6 on.
        pub sizes: [u8; 8],
    }

    /// A feature and those that go on, or off, with it.
    pub struct FeatureRow {
        pub implies: FeatureSet,
        pub implied_by: FeatureSet,
    }

    /// A cpu name.
    pub struct CpuRow {
        pub features: FeatureSet,
        /// The gfx cpu whose opcodes it has.
        pub canonical: u32,
        pub generation: u32,
    }

    /// A register with a name of its own. Rows are in the order of their first units.
    pub struct RegisterRow {
        pub first: u16,
        pub halves: u8,
        pub constant: u8,
    }

    /// What holds for every register that starts at a unit.
    pub struct UnitRow {
        /// The first named register that starts here.
        pub named: u16,
        pub number: u16,
        pub bank: u16,
    }

    /// A register class. Its members are given by first unit; their width follows from their bank.
    pub struct ClassRow {
        pub bits: u16,
        pub banks: u16,
        pub allocatable: u16,
        pub scalar_halves: u8,
        pub vector_halves: u8,
        pub subclasses: ClassSet,
        pub members: UnitSet,
    }
}
