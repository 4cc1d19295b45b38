//! Sets of physical registers.

use super::PhysReg;

/// A set of physical registers, with a bit for each 16-bit unit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PhysRegSet([u64; PhysReg::UNITS.div_ceil(64) + 1]);

impl Default for PhysRegSet {
    fn default() -> Self {
        Self([0; _])
    }
}

/// The index of the first word that `reg` has bits in, and its bits in that word and the next.
#[inline]
fn split_mask(reg: PhysReg) -> (usize, [u64; 2]) {
    let mask = ((1_u128 << reg.halves) - 1) << (reg.first % 64);
    (usize::from(reg.first / 64), [mask as u64, (mask >> 64) as u64])
}

impl PhysRegSet {
    /// Adds every unit of `reg`.
    #[inline]
    pub fn insert(&mut self, reg: PhysReg) {
        let (index, [low, high]) = split_mask(reg);
        self.0[index] |= low;
        self.0[index + 1] |= high;
    }

    /// Whether any unit of `reg` is in the set.
    #[inline]
    pub fn overlaps(&self, reg: PhysReg) -> bool {
        let (index, [low, high]) = split_mask(reg);
        self.0[index] & low | self.0[index + 1] & high != 0
    }
}

impl Extend<PhysReg> for PhysRegSet {
    fn extend<I: IntoIterator<Item = PhysReg>>(&mut self, regs: I) {
        regs.into_iter().for_each(|reg| self.insert(reg));
    }
}

impl FromIterator<PhysReg> for PhysRegSet {
    fn from_iter<I: IntoIterator<Item = PhysReg>>(regs: I) -> Self {
        let mut set = Self::default();
        set.extend(regs);
        set
    }
}
