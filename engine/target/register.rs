//! Physical registers, their parts, and the masks of calls.
//!
//! A register is a range of 16-bit units in one linear space, so overlap is a range test and any run of
//! numbered registers is a tuple, whether or not LLVM 22 has it.

use std::fmt;
use std::ops::Range;

use bytemuck::AnyBitPattern;

use super::RegClass;
use super::rows::{RegisterRow, has_bit};
use super::tables::{self, FILES, present, show_by_name};

/// The widest register, in halves.
pub(super) const MAX_HALVES: u8 = 64;

/// A register file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Bank {
    /// Scalar registers, with `vcc`, `exec`, `m0`, `ttmp`, `null` and the like.
    Sgpr,
    /// Vector registers.
    Vgpr,
    /// Accumulator registers.
    Agpr,
    /// `scc`, `mode` and other state that no move reaches.
    Special,
}

/// A physical register, a half of one, or a tuple.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, AnyBitPattern)]
#[repr(C)]
pub struct PhysReg {
    /// The first unit.
    pub first: u16,
    /// The number of units.
    pub halves: u8,
}

impl PhysReg {
    /// The number of units in the space of all registers.
    pub const UNITS: usize = tables::UNITS;

    /// The numbered family that holds the first unit.
    pub(super) fn file(self) -> Option<(&'static str, Range<u16>)> {
        FILES.into_iter().find(|(_, units)| units.contains(&self.first))
    }

    /// The row of a register that has a name of its own.
    pub(super) fn named(self) -> Option<(u16, &'static RegisterRow)> {
        let start = present(tables::units().get(usize::from(self.first))?.named)?;
        (start..)
            .zip(&tables::registers()[usize::from(start)..])
            .take_while(|(_, row)| row.first == self.first)
            .find(|(_, row)| row.halves == self.halves)
    }

    /// Whether MIR has a name for this range of units.
    pub fn exists(self) -> bool {
        match self.file() {
            Some((_, file)) => {
                let whole = self.halves.is_multiple_of(2) && self.first.is_multiple_of(2);
                (self.halves == 1 || whole && (2..=MAX_HALVES).contains(&self.halves))
                    && self.units().end <= usize::from(file.end)
            }
            None => self.named().is_some(),
        }
    }

    /// Whether it is one of `sgprN`, `vgprN` and `agprN`, or a half or tuple of them.
    pub fn is_general(self) -> bool {
        self.file().is_some_and(|(prefix, _)| prefix.ends_with("gpr"))
    }

    /// The general register or tuple of `bits` that starts at register `number` of a bank.
    pub fn general(bank: Bank, number: u32, bits: u32) -> Option<Self> {
        let start = |file: &(_, Range<u16>)| Self { first: file.1.start, halves: 2 };
        let file = FILES.iter().find(|file| start(file).is_general() && start(file).bank() == bank)?;
        let first = file.1.start.checked_add(u16::try_from(number).ok()?.checked_mul(2)?)?;
        let register = Self { first, halves: u8::try_from(bits / 16).ok()? };
        (file.1.contains(&first) && register.exists()).then_some(register)
    }

    /// Its register file.
    #[inline]
    pub fn bank(self) -> Bank {
        let bank = tables::units()[usize::from(self.first)].bank;
        [Bank::Sgpr, Bank::Vgpr, Bank::Agpr, Bank::Special][usize::from(bank)]
    }

    /// Its width.
    pub fn bits(self) -> u32 {
        u32::from(self.halves) * 16
    }

    /// The hardware index of the first 32-bit register; 0 for those whose index depends on the cpu.
    pub fn number(self) -> u32 {
        tables::units()[usize::from(self.first)].number.into()
    }

    /// Its units.
    #[inline]
    pub fn units(self) -> Range<usize> {
        usize::from(self.first)..usize::from(self.first) + usize::from(self.halves)
    }

    /// Whether the two share a unit.
    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        self.first < other.first + u16::from(other.halves)
            && other.first < self.first + u16::from(self.halves)
    }

    /// Whether `other` is this register or a part of it.
    #[inline]
    pub fn contains(self, other: Self) -> bool {
        self.first <= other.first
            && other.first + u16::from(other.halves) <= self.first + u16::from(self.halves)
    }

    /// The part that `sub` selects, if there is such a register.
    pub fn part(self, sub: SubReg) -> Option<Self> {
        if sub == SubReg::NONE {
            return Some(self);
        }
        let part = Self { first: self.first + u16::from(sub.first), halves: sub.halves };
        (self.contains(part) && part.exists()).then_some(part)
    }

    /// Whether every read gives the same value, whatever was written.
    pub fn is_constant(self) -> bool {
        self.named().is_some_and(|(_, row)| row.constant != 0)
    }

    /// The class that LLVM takes as its own; `None` for a tuple that LLVM 22 lacks.
    pub fn class(self) -> Option<RegClass> {
        let slot = usize::from(self.halves / 2) * Self::UNITS + usize::from(self.first);
        present(*tables::base_classes().get(slot)?).map(RegClass)
    }
}

impl fmt::Debug for PhysReg {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "${self}")
    }
}

/// A subregister index: a range of halves within a register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SubReg {
    /// The first half.
    pub first: u8,
    /// The number of halves.
    pub halves: u8,
}

impl SubReg {
    /// The whole register.
    pub const NONE: Self = Self { first: 0, halves: 0 };

    /// Every index that LLVM has, narrowest first.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        tables::subregs().iter().map(|&[first, halves]| Self { first, halves })
    }

    /// The index with that name, such as `sub0_sub1`.
    #[inline]
    pub fn from_name(name: impl AsRef<[u8]>) -> Option<Self> {
        let [first, halves] = tables::subregs()[usize::from(tables::subreg_names().find(name)?)];
        Some(Self { first, halves })
    }

    /// The index that LLVM 22 gives that number, which some pseudos hold as an immediate; 0 is [`Self::NONE`].
    pub fn from_number(number: u32) -> Option<Self> {
        tables::subregs_by_number().get(number as usize).map(|&[first, halves]| Self { first, halves })
    }

    /// Its name, if LLVM has such an index.
    pub fn name(self) -> Option<&'static str> {
        self.position().map(|position| tables::subreg_names().get(position))
    }

    /// Its place in [`Self::all`].
    #[inline]
    pub(super) fn position(self) -> Option<u16> {
        let slot = usize::from(self.halves / 2) * 64 + usize::from(self.first);
        let position = present(*tables::subregs_by_range().get(slot)?)?;
        (tables::subregs()[usize::from(position)] == [self.first, self.halves]).then_some(position)
    }

    /// Its width; 0 for [`Self::NONE`].
    pub fn bits(self) -> u32 {
        u32::from(self.halves) * 16
    }

    /// The index of part `inner` of this part, if it fits and LLVM has it.
    pub fn compose(self, inner: Self) -> Option<Self> {
        if self == Self::NONE || inner == Self::NONE {
            return Some(self.max(inner));
        }
        let both = Self { first: self.first.checked_add(inner.first)?, halves: inner.halves };
        (inner.first.checked_add(inner.halves)? <= self.halves && both.position().is_some()).then_some(both)
    }

    /// A bit for each half, as in LLVM's lane masks; all ones for [`Self::NONE`].
    #[inline]
    pub fn lanes(self) -> u64 {
        match self.halves {
            0 | MAX_HALVES.. => !0,
            halves => ((1u64 << halves) - 1).unbounded_shl(self.first.into()),
        }
    }
}

/// The set of registers that a call preserves.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RegMask(u16);

impl RegMask {
    /// Every mask.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..tables::mask_names().count()).map(Self)
    }

    /// The mask with that name, such as `csr_amdgpu`.
    pub fn from_name(name: &str) -> Option<Self> {
        tables::mask_names().find(name).map(Self)
    }

    /// Its name in MIR.
    pub fn name(self) -> &'static str {
        tables::mask_names().get(self.0)
    }

    /// Whether all of the register survives the call.
    pub fn preserves(self, register: PhysReg) -> bool {
        let units = &tables::masks()[usize::from(self.0)];
        register.units().all(|unit| has_bit(units, unit))
    }
}

show_by_name!(RegMask);
