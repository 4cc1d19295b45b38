//! The transfer function: the effect of one instruction on the scalar registers.

use smallvec::SmallVec;

use super::bdd::{Bdd, BddManager};
use super::state::{DwordValue, ScalarState};
use crate::analysis::access;
use crate::analysis::scalar_regs::{self, ScalarRegSet};
use crate::mir::{Instr, Operand, Reg, RegFlags};
use crate::target::{AND, Bitwise, OperandType, PhysReg, Subtarget};

/// The dwords of a value, lowest first. `$scc` is one dword, all ones when it is set.
pub type Dwords = SmallVec<Bdd, 4>;

/// The constant that a scalar instruction computes from an immediate alone.
pub fn materialized_constant(instr: &Instr) -> Option<i64> {
    let &[Operand::Reg(result), Operand::Imm(value) | Operand::Symbolic(_, value), ..] = &instr.operands[..]
    else {
        return None;
    };
    if !matches!(result.reg, Reg::Phys(reg) if reg.bits() == 32) {
        return None;
    }
    match instr.opcode.bitwise()? {
        Bitwise::Move => Some((value as i32).into()),
        Bitwise::MoveShort => Some((value as i16).into()),
        Bitwise::Reverse => Some((value as i32).reverse_bits().into()),
        _ => None,
    }
}

/// Updates one state at one timestamp.
pub struct Transfer<'a> {
    pub state: &'a mut ScalarState,
    pub bdds: &'a mut BddManager,
    pub subtarget: &'a Subtarget,
    pub timestamp: u32,
}

impl Transfer<'_> {
    /// The value of `reg`. An unknown dword gets a new variable, which later reads share.
    pub fn read_reg(&mut self, reg: PhysReg) -> Option<Dwords> {
        let read_dword = |index| {
            if let Some(value) = self.state.get(index) {
                return value.bdd;
            }
            let bdd = self.bdds.new_variable();
            self.state.set(index, DwordValue { bdd, timestamp: self.timestamp });
            bdd
        };
        Some(scalar_regs::dword_indexes(reg)?.map(read_dword).collect())
    }

    /// Applies `instr`, which may write the dwords `written`.
    pub fn apply_instr(&mut self, instr: &Instr, written: ScalarRegSet) {
        let results = self.evaluate_results(instr).unwrap_or_default();
        self.state.invalidate(written);
        for (reg, dwords) in results {
            for (index, bdd) in scalar_regs::dword_indexes(reg).into_iter().flatten().zip(dwords) {
                self.state.set(index, DwordValue { bdd, timestamp: self.timestamp });
            }
        }
        // Every vector instruction reads `$exec`, so it must always have a value.
        self.read_reg(self.subtarget.exec());
    }

    fn read_source(&mut self, operand: Operand, dword_count: usize) -> Option<Dwords> {
        match operand {
            Operand::Reg(source) if !source.flags.contains(RegFlags::UNDEF) => {
                let Reg::Phys(reg) = source.reg else { return None };
                self.read_reg(reg).filter(|dwords| dwords.len() == dword_count)
            }
            Operand::Imm(value) | Operand::Symbolic(_, value) => {
                // How any other literal extends to 64 bits depends on its sign and on the cpu.
                let is_unambiguous = dword_count == 1
                    || (0..1 << 31).contains(&value)
                    || self.subtarget.is_inline(value, OperandType::I64);
                if !is_unambiguous || dword_count > 2 {
                    return None;
                }
                Some(
                    (0..dword_count)
                        .map(|index| self.bdds.intern_constant((value >> (32 * index)) as i32))
                        .collect(),
                )
            }
            _ => None,
        }
    }

    /// An unknown subset of the active lanes.
    fn new_exec_subset(&mut self) -> Option<Dwords> {
        let mut mask = self.read_reg(self.subtarget.exec())?;
        for dword in &mut mask {
            let condition = self.bdds.new_variable();
            *dword = self.bdds.select(condition, *dword, Bdd::ZEROS);
        }
        Some(mask)
    }

    /// The results of `instr` whose values are known.
    fn evaluate_results(&mut self, instr: &Instr) -> Option<SmallVec<(PhysReg, Dwords), 2>> {
        let (operation, exec) = (instr.opcode.bitwise()?, self.subtarget.exec());
        let Reg::Phys(result) = access::writes(instr).next()?.reg else { return None };
        if operation == Bitwise::Compare {
            let mask = self.new_exec_subset()?;
            let mut results = SmallVec::from([(result, mask.clone())]);
            if instr.opcode.implicit_defs().iter().any(|reg| reg.overlaps(exec)) {
                results.push((exec, mask));
            }
            return Some(results);
        }
        // Only the nesting of masks matters. A new variable for each condition keeps their BDDs small.
        let reads_exec = || access::reads(instr).any(|source| source.reg == Reg::Phys(exec));
        if operation == Bitwise::Logic(AND) && result == exec && reads_exec() {
            return Some(SmallVec::from([(exec, self.new_exec_subset()?)]));
        }
        if let Some(value) = materialized_constant(instr) {
            return Some(SmallVec::from([(
                result,
                SmallVec::from([self.bdds.intern_constant(value as i32)]),
            )]));
        }
        let dword_count = scalar_regs::dword_indexes(result)?.len();
        let sources = instr.operands.get(1..instr.explicit_count())?;
        let left = self.read_source(*sources.first()?, dword_count)?;
        let right = match operation {
            Bitwise::SaveExec(_) => self.read_reg(exec).filter(|dwords| dwords.len() == dword_count)?,
            _ => self.read_source(*sources.last()?, dword_count)?,
        };
        let pairs = left.iter().copied().zip(right.iter().copied());
        let value = match operation {
            Bitwise::Move => left,
            Bitwise::Logic(table) => pairs.map(|(left, right)| self.bdds.apply(table, left, right)).collect(),
            Bitwise::Select => {
                let condition = self.read_reg(PhysReg::SCC)?[0];
                pairs.map(|(left, right)| self.bdds.select(condition, left, right)).collect()
            }
            Bitwise::SaveExec(table) if !result.overlaps(exec) => {
                let mask = match table {
                    AND => self.new_exec_subset()?,
                    _ => pairs.map(|(left, right)| self.bdds.apply(table, left, right)).collect(),
                };
                return Some(SmallVec::from([(result, right), (exec, mask)]));
            }
            _ => return None,
        };
        Some(SmallVec::from([(result, value)]))
    }
}
