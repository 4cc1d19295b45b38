//! Bit sets of scalar dwords. Each SGPR, each half of `$vcc` and `$exec`, and `$scc` has an index.

use std::ops::Range;
use std::sync::LazyLock;

use super::access;
use crate::mir::{Instr, Operand, Reg, RegFlags};
use crate::target::{Bank, PhysReg};

/// One bit for each dword index.
pub type ScalarRegSet = u128;

/// The special registers, each with the index of its first dword. An SGPR's index is its number.
const SPECIAL_REGS: [(PhysReg, u8); 3] = [(PhysReg::VCC, 120), (PhysReg::EXEC, 122), (PhysReg::SCC, 124)];

/// The set of all SGPRs.
pub const SGPRS: ScalarRegSet = (1 << SPECIAL_REGS[0].1) - 1;

/// The dword index of each 16-bit register unit that has one.
static INDEX_OF_UNIT: LazyLock<Vec<Option<u8>>> = LazyLock::new(|| {
    let mut table = vec![None; PhysReg::UNITS];
    for index in iter(ScalarRegSet::MAX) {
        if let Some(reg) = to_reg(index) {
            table[reg.units()].fill(Some(index));
        }
    }
    table
});

#[inline]
fn overlapped_indexes(reg: PhysReg) -> Option<Range<u8>> {
    let first = INDEX_OF_UNIT[usize::from(reg.first)]?;
    Some(first..first + reg.halves.div_ceil(2))
}

/// The indexes of `reg`, if it is a scalar register made of whole dwords.
pub fn dword_indexes(reg: PhysReg) -> Option<Range<u8>> {
    if reg.halves.is_multiple_of(2) { overlapped_indexes(reg) } else { None }
}

/// The dwords that `reg` overlaps.
#[inline]
pub fn from_reg(reg: Reg) -> ScalarRegSet {
    let Reg::Phys(reg) = reg else { return 0 };
    overlapped_indexes(reg).map_or(0, |indexes| ((1 << indexes.len()) - 1) << indexes.start)
}

/// The indexes in `set`, in ascending order.
pub fn iter(mut set: ScalarRegSet) -> impl Iterator<Item = u8> {
    std::iter::from_fn(move || {
        let index = std::num::NonZero::new(set)?.trailing_zeros();
        set &= set - 1;
        Some(index as u8)
    })
}

/// The 32-bit register with that index.
pub fn to_reg(index: u8) -> Option<PhysReg> {
    let Some(&(special, first)) = SPECIAL_REGS.iter().rfind(|&&(_, first)| first <= index) else {
        return PhysReg::general(Bank::Sgpr, index.into(), 32);
    };
    let dword = PhysReg { first: special.first + 2 * u16::from(index - first), halves: 2 };
    special.contains(dword).then_some(dword)
}

/// The dwords that `instr` may write.
pub fn written_by(instr: &Instr) -> ScalarRegSet {
    let (mut written, mut has_unnamed_writes) = (0, instr.opaque.is_some());
    for operand in &instr.operands {
        match operand {
            Operand::Reg(result) if result.flags.contains(RegFlags::DEF) => written |= from_reg(result.reg),
            Operand::RegMask(_) | Operand::CustomRegMask(_) => has_unnamed_writes = true,
            _ => {}
        }
    }
    if !has_unnamed_writes {
        return written;
    }
    let is_written = |&index: &u8| to_reg(index).is_some_and(|reg| access::may_write(instr, Reg::Phys(reg)));
    iter(ScalarRegSet::MAX).filter(is_written).fold(0, |set, index| set | 1 << index)
}
