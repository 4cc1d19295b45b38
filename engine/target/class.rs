//! Register classes and the lattice that they form.

use super::rows::{ClassRow, WIDTHS, has_bit};
use super::tables::{self, present, show_by_name};
use super::{Bank, PhysReg, SubReg};

/// A set of registers that a virtual register or an operand is limited to.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RegClass(pub(super) u16);

show_by_name!(RegClass);

impl RegClass {
    /// Every class; each comes before its subclasses.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..tables::class_names().count()).map(Self)
    }

    /// The class that MIR writes as `name`, such as `vgpr_32`.
    #[inline]
    pub fn from_name(name: impl AsRef<[u8]>) -> Option<Self> {
        tables::class_names().find(name).map(Self)
    }

    /// Its name in MIR.
    #[inline]
    pub fn name(self) -> &'static str {
        tables::class_names().get(self.0)
    }

    /// The class that LLVM gives a new register.
    pub(super) fn usual(bank: Bank, bits: u32, aligned: bool) -> Option<Self> {
        let dwords = bits as usize / 32;
        if dwords >= WIDTHS || bits != 16 && (bits == 0 || !bits.is_multiple_of(32)) {
            return None;
        }
        let slot = (bank as usize * 2 + usize::from(aligned)) * WIDTHS + dwords;
        present(*tables::usual_classes().get(slot)?).map(Self)
    }

    #[inline]
    fn row(self) -> &'static ClassRow {
        &tables::classes()[usize::from(self.0)]
    }

    /// The width of its registers; 1 for `vreg_1`.
    #[inline]
    pub fn bits(self) -> u32 {
        self.row().bits.into()
    }

    /// The bank of all its registers; `None` if they come from several, as in `av_32` and `vs_32`.
    #[inline]
    pub fn bank(self) -> Option<Bank> {
        match self.row().banks {
            1 => Some(Bank::Sgpr),
            2 => Some(Bank::Vgpr),
            4 => Some(Bank::Agpr),
            _ => None,
        }
    }

    /// Whether some of its registers are in `bank`.
    #[inline]
    pub fn has_bank(self, bank: Bank) -> bool {
        self.row().banks >> bank as u16 & 1 != 0
    }

    /// Whether a virtual register may have this class.
    pub fn is_allocatable(self) -> bool {
        self.row().allocatable != 0
    }

    /// The width of the member, if any, that starts at a unit.
    #[inline]
    fn halves_at(self, first: u16) -> Option<u8> {
        let row = self.row();
        has_bit(&row.members, first.into()).then(|| match (PhysReg { first, halves: 1 }).bank() {
            Bank::Vgpr | Bank::Agpr => row.vector_halves,
            Bank::Sgpr | Bank::Special => row.scalar_halves,
        })
    }

    /// Whether the register is a member.
    #[inline]
    pub fn contains(self, register: PhysReg) -> bool {
        self.halves_at(register.first) == Some(register.halves)
    }

    /// Its registers, in the order of their units.
    pub fn members(self) -> impl Iterator<Item = PhysReg> {
        set_bits(self.row().members)
            .filter_map(move |first| Some(PhysReg { first, halves: self.halves_at(first)? }))
    }

    /// Whether every member is in `other`; true of a class and itself.
    #[inline]
    pub fn is_subclass_of(self, other: Self) -> bool {
        has_bit(&other.row().subclasses, self.0.into())
    }

    /// The largest class within both.
    #[inline]
    pub fn common_subclass(self, other: Self) -> Option<Self> {
        if self.is_subclass_of(other) {
            return Some(self);
        }
        let (ours, theirs) = (&self.row().subclasses, &other.row().subclasses);
        set_bits(ours.iter().zip(theirs).map(|(ours, theirs)| ours & theirs)).next().map(Self)
    }

    /// The class of part `sub` of its members.
    #[inline]
    pub fn part(self, sub: SubReg) -> Option<Self> {
        if sub == SubReg::NONE {
            return Some(self);
        }
        let slot = usize::from(self.0) * tables::subregs().len() + usize::from(sub.position()?);
        present(tables::class_parts()[slot]).map(Self)
    }

    /// The class that a virtual register must take for its part `sub` to be in `wanted`.
    #[inline]
    pub(super) fn narrowed(self, sub: SubReg, wanted: Self) -> Option<Self> {
        if self.part(sub)?.is_subclass_of(wanted) {
            return Some(self);
        }
        self.with_part_in(sub, wanted).filter(|narrowed| narrowed.is_allocatable())
    }

    /// The largest subclass whose members all have their part `sub` in `wanted`.
    pub fn with_part_in(self, sub: SubReg, wanted: Self) -> Option<Self> {
        if sub == SubReg::NONE {
            return self.common_subclass(wanted);
        }
        self.part(sub)?.common_subclass(wanted)?;
        let wanted = &wanted.row().members;
        let fits = |class: &Self| {
            let mut carry = 0;
            class.row().members.iter().zip(wanted).all(|(&word, &wanted)| {
                let parts = word << sub.first | carry;
                carry = word.unbounded_shr(64 - u32::from(sub.first));
                parts & !wanted == 0
            })
        };
        set_bits(self.row().subclasses).map(Self).filter(|class| class.part(sub).is_some()).find(fits)
    }
}

/// The positions of the set bits, in ascending order.
fn set_bits(words: impl IntoIterator<Item = u64>) -> impl Iterator<Item = u16> {
    words.into_iter().zip(0..).flat_map(|(word, index): (u64, u16)| {
        let rest = |word: &u64| Some(word & (word - 1)).filter(|&rest| rest != 0);
        std::iter::successors((word != 0).then_some(word), rest)
            .map(move |word| index * 64 + word.trailing_zeros() as u16)
    })
}
