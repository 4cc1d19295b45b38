//! What the engine's analyses can observe of symbolic constants.
//!
//! The analyses read the values of the current run and tell the tracer nothing. So everything that they can observe
//! is made part of the path condition before the run: which dwords are equal, and how accesses overlap.

use super::constants::PathTrace;
use super::regions;
use crate::mir::{Function, Instr, Int};
use crate::target::{Bitwise, OperandName, OperandType};
use crate::verify::term::{Op, Term};

/// With more distinct dwords than this, later ones are not explored for equality with earlier ones: the number of
/// partitions grows too fast. Constants that are equal in the instance stay equal.
const MAX_PARTITIONED_DWORDS: usize = 5;

impl PathTrace {
    /// Decides which of the known dwords, if any, equals the 32 bits of `term` from bit `low` up.
    pub(super) fn classify_dword(&mut self, term: Term, low: u8) {
        let dword = self.terms.extract(term, low, 32);
        let is_explored = self.dwords.len() < MAX_PARTITIONED_DWORDS;
        for (known, _) in self.dwords.clone() {
            if !is_explored {
                let is_equal = self.terms.equal(dword, known);
                self.assume(is_equal);
            }
            if self.test(Op::Eq, dword, known) {
                return;
            }
        }
        self.dwords.push((dword, self.evaluate(dword) as i32));
    }

    /// The integer for the known dword with that `value`.
    pub(super) fn lift_dword(&mut self, value: i32) -> Int {
        let Some(&(dword, _)) = self.dwords.iter().find(|known| known.1 == value) else {
            return i64::from(value).into();
        };
        let extended = self.terms.resize_signed(dword, 64);
        self.number(extended)
    }

    /// Records what the analysis of scalar values and the literal counts see of the constants in `function`.
    pub fn record_dwords(&mut self, function: &Function) {
        for instr in function.all_instrs().map(|id| &function[id]) {
            for (operand, info) in instr.operands.iter().zip(instr.opcode.operands()) {
                let Some(number) = operand.as_int().filter(|number| number.symbol.is_some()) else {
                    continue;
                };
                let (term, kind) = (self.term(number), instr.opcode.bitwise());
                if info.ty().is_source() && info.ty().bits() == Some(32) {
                    let dword = self.terms.extract(term, 0, 32);
                    let extended = self.terms.resize_signed(dword, 64);
                    let is_inline = regions::inline(&mut self.terms, extended, &self.cpu, OperandType::I32);
                    self.decide(is_inline);
                    self.classify_dword(term, 0);
                }
                match kind {
                    Some(Bitwise::MoveShort) => {
                        let low = self.terms.extract(term, 0, 16);
                        let extended = self.terms.resize_signed(low, 32);
                        self.classify_dword(extended, 0);
                    }
                    Some(Bitwise::Reverse) => {
                        let low = self.terms.extract(term, 0, 32);
                        let reversed = self.terms.unary(Op::Reverse, low);
                        self.classify_dword(reversed, 0);
                    }
                    Some(kind) if kind != Bitwise::Compare && info.ty().bits() == Some(64) => {
                        self.record_wide_constant(term)
                    }
                    _ => {}
                }
            }
        }
    }

    /// The analysis knows a 64-bit constant only if every cpu extends it alike.
    fn record_wide_constant(&mut self, term: Term) {
        let limit = self.terms.constant(1 << 31, 64);
        let is_inline = regions::inline(&mut self.terms, term, &self.cpu, OperandType::I64);
        let is_small = self.terms.apply(Op::Ult, 1, &[term, limit]);
        let is_known = self.terms.or(is_inline, is_small);
        if self.decide(is_known) {
            self.classify_dword(term, 0);
            self.classify_dword(term, 32);
        }
    }

    /// The first byte of each range that `instr` accesses, as a term, with the length of the range.
    fn find_ranges(&mut self, instr: &Instr) -> Option<Vec<(Term, i64)>> {
        let cpu = self.cpu.clone();
        let get_ranges = |changed: Option<usize>| {
            let get_immediate = |index| Some(instr.get_immediate(index)? + i64::from(changed == Some(index)));
            Some(cpu.get_accessed_bytes(instr.opcode, get_immediate)?.ranges)
        };
        let ranges = get_ranges(None)?;
        let mut starts: Vec<_> =
            ranges.iter().map(|range| self.terms.constant(range.start as u64, 64)).collect();
        // Each start is linear in the offset operands.
        for index in [OperandName::OFFSET, OperandName::OFFSET0, OperandName::OFFSET1]
            .into_iter()
            .filter_map(|name| instr.opcode.operand_index(name))
        {
            let number = instr.operands[index].as_int()?;
            let term = self.term(number);
            let change = self.terms.with(Op::Add, term, number.value.wrapping_neg() as u64);
            for ((start, range), moved) in starts.iter_mut().zip(&ranges).zip(get_ranges(Some(index))?) {
                let scaled = self.terms.with(Op::Mul, change, (moved.start - range.start) as u64);
                *start = self.terms.binary(Op::Add, *start, scaled);
            }
        }
        Some(starts.into_iter().zip(ranges.iter().map(|range| range.end - range.start)).collect())
    }

    /// Records, for each two accesses that share an address register, whether they are disjoint, adjacent or identical.
    pub fn record_overlaps(&mut self, function: &Function) {
        let find_address = |instr: &Instr| {
            let mut operands = instr.opcode.operands().iter().zip(&instr.operands);
            operands.find_map(|(info, operand)| {
                Some(operand.as_reg().filter(|_| info.name().is_some_and(OperandName::is_address))?.reg)
            })
        };
        let mut accesses = Vec::new();
        for instr in function.all_instrs().map(|id| &function[id]) {
            let (address, ranges) = (find_address(instr), self.find_ranges(instr).unwrap_or_default());
            for &(start, length) in &ranges {
                for &(_, earlier_start, earlier_length) in
                    accesses.iter().filter(|access: &&(_, Term, i64)| access.0 == address)
                {
                    let distance = self.terms.binary(Op::Sub, start, earlier_start);
                    if [0, earlier_length, -length].into_iter().any(|special| self.equals(distance, special))
                    {
                        continue;
                    }
                    let shifted = self.terms.with(Op::Add, distance, length as u64);
                    let span = self.terms.constant((length + earlier_length) as u64, 64);
                    self.test(Op::Ult, shifted, span);
                }
            }
            accesses.extend(ranges.into_iter().map(|(start, length)| (address, start, length)));
        }
    }
}
