//! Constants as symbols: what a rule computes from them, and for which of their values a run holds.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashSet;

use super::regions;
use crate::dsl::builtins::Number;
use crate::dsl::{Binary, RuleId};
use crate::matcher::{SymbolicTracer, Value};
use crate::mir::{Function, Instr, Int, Operand, SymbolId};
use crate::target::{Arg, OperandType, Subtarget};
use crate::verify::term::{Node, Op, Term, Terms, mask};

/// One run of a rule. Input `i` of the terms is constant `i` of the instance.
#[derive(Debug)]
pub struct PathTrace {
    pub terms: Terms,
    /// What each constant is in this run.
    pub values: Vec<i64>,
    /// One bit: whether the run would go the same way.
    pub condition: Term,
    /// That, without what only the encodings decided. Many runs share it.
    pub guards: Term,
    /// The expressions that were evaluated, by address, and whether they were true.
    pub outcomes: FxHashSet<(usize, bool)>,
    /// The first case that passed all checks.
    pub fired: Option<(RuleId, usize)>,
    /// The constants whose low bits this run has found to be as they are now, each with the number of those bits.
    pinned: Vec<(usize, u8)>,
    /// One bit: the values that later runs keep to.
    pub assumed: Term,
    /// The term of each [`SymbolId`].
    symbols: Vec<Term>,
    /// The distinct dwords that an analysis may compare, each with its value.
    pub(super) dwords: Vec<(Term, i32)>,
    pub(super) cpu: Subtarget,
}

impl PathTrace {
    pub fn new(mut terms: Terms, values: Vec<i64>, cpu: Subtarget) -> Self {
        let condition = terms.constant(1, 1);
        let dwords = Vec::from([0, -1].map(|value| (terms.constant(value as u64, 32), value)));
        Self {
            terms,
            values,
            condition,
            guards: condition,
            assumed: condition,
            outcomes: FxHashSet::default(),
            fired: None,
            pinned: Vec::new(),
            symbols: Vec::new(),
            dwords,
            cpu,
        }
    }

    pub fn get_term(&self, symbol: SymbolId) -> Term {
        self.symbols[symbol.index()]
    }

    pub(super) fn term(&mut self, number: Int) -> Term {
        match number.symbol {
            Some(symbol) => self.get_term(symbol),
            None => self.terms.constant(number.value as u64, 64),
        }
    }

    /// The integer that stands for a 64-bit term.
    pub fn number(&mut self, term: Term) -> Int {
        if let Some(value) = self.terms.value(term) {
            return (value as i64).into();
        }
        let index = self.symbols.iter().position(|&known| known == term).unwrap_or_else(|| {
            self.symbols.push(term);
            self.symbols.len() - 1
        });
        Int { value: self.evaluate(term), symbol: Some(SymbolId::from_index(index)) }
    }

    /// `function` with the current value of each symbol.
    pub fn substitute(&self, function: &Function) -> Function {
        let mut concrete = function.clone();
        for id in function.all_instrs() {
            for operand in &mut concrete[id].operands {
                if let Operand::Symbolic(symbol, _) = *operand {
                    *operand = Operand::Imm(self.evaluate(self.get_term(symbol)));
                }
            }
        }
        concrete
    }

    pub(super) fn evaluate(&self, term: Term) -> i64 {
        self.terms.evaluate(term, |input| self.values[input] as u64) as i64
    }

    /// Whether a bit is set in this run, which from now on holds only where it is the same.
    pub(super) fn decide(&mut self, bit: Term) -> bool {
        let holds = self.evaluate(bit) != 0;
        let same = self.terms.is(bit, holds.into());
        self.condition = self.terms.binary(Op::And, self.condition, same);
        self.guards = self.terms.binary(Op::And, self.guards, same);
        holds
    }

    fn concretize(&mut self, number: Int) -> i64 {
        let term = self.term(number);
        self.equals(term, number.value);
        number.value
    }

    /// Keeps later runs to the values for which `bit` is as it is now.
    pub(super) fn assume(&mut self, bit: Term) {
        let holds = self.decide(bit);
        let same = self.terms.is(bit, holds.into());
        self.assumed = self.terms.and(self.assumed, same);
    }

    pub(super) fn test(&mut self, op: Op, a: Term, b: Term) -> bool {
        let bit = self.terms.apply(op, 1, &[a, b]);
        let holds = self.decide(bit);
        if let Node { op: Op::Eq, args: [left, right, _], .. } = self.terms[bit]
            && holds
            && self.terms.value(right).is_some()
        {
            self.pinned.extend(self.low_bits_of_input(left));
        }
        holds
    }

    /// The input that a term is the low bits of, extended or not, and how many it takes.
    fn low_bits_of_input(&self, term: Term) -> Option<(usize, u8)> {
        let Node { op, args: [a, b, _], width, .. } = self.terms[term];
        match op {
            Op::Input(input) => Some((input as usize, width)),
            Op::Extract(0) => self.low_bits_of_input(a).map(|(input, bits)| (input, bits.min(width))),
            Op::SignExtend => self.low_bits_of_input(a),
            Op::Concat => self.low_bits_of_input(b),
            _ => None,
        }
    }

    /// Gives a constant another value, but for its pinned bits.
    pub fn set(&mut self, input: usize, value: u64) {
        let kept = self.pinned_bits(input).map_or(0, mask);
        self.values[input] = (self.values[input] as u64 & kept | value & !kept) as i64;
    }

    pub fn pinned_bits(&self, input: usize) -> Option<u8> {
        self.pinned.iter().filter(|pin| pin.0 == input).map(|pin| pin.1).max()
    }

    /// A constant that this path confines to a few small values or powers of two, and those values.
    pub fn narrow_constant(&self) -> Option<(usize, Vec<i64>)> {
        (0..self.values.len()).filter(|&input| self.pinned_bits(input).is_none()).find_map(|input| {
            let with =
                |value: i64, other: usize| if other == input { value } else { self.values[other] } as u64;
            let holds = |&value: &i64| self.terms.evaluate(self.condition, |other| with(value, other)) == 1;
            let near_powers = (7..32).flat_map(|bits| [-1, 0, 1].map(|step| (1i64 << bits) + step));
            let spellings = near_powers.chain([65]).flat_map(|value| [value, value << 32 >> 32]);
            let values: BTreeSet<_> = (-64..=64).chain(spellings).filter(holds).collect();
            (1..=64).contains(&values.len()).then(|| (input, Vec::from_iter(values)))
        })
    }

    /// Decides whether a term is that number.
    pub fn equals(&mut self, term: Term, number: i64) -> bool {
        let other = self.terms.constant(number as u64, self.terms.width(term));
        self.test(Op::Eq, term, other)
    }

    fn shift(&mut self, op: Op, a: Term, count: Term) -> Option<Term> {
        let limit = self.terms.constant(1 << 32, 64);
        self.test(Op::Ult, count, limit).then(|| self.terms.binary(op, a, count))
    }

    fn quotient(&mut self, a: Term, b: Term) -> Option<Term> {
        // A divider is slow to solve, and most divisors are powers of two.
        if let Some(divisor) =
            self.terms.value(b).filter(|divisor| divisor.is_power_of_two() && *divisor < 1 << 63)
        {
            let sign = self.terms.with(Op::Ashr, a, 63);
            let bias = self.terms.with(Op::And, sign, divisor - 1);
            let biased = self.terms.binary(Op::Add, a, bias);
            return Some(self.terms.with(Op::Ashr, biased, divisor.ilog2().into()));
        }
        let has_none = self.equals(b, 0) || self.equals(b, -1) && self.equals(a, i64::MIN);
        (!has_none).then(|| self.terms.binary(Op::Div, a, b))
    }

    fn binary(&mut self, operator: Binary, a: Int, b: Int) -> Option<Value> {
        let (a, b) = (self.term(a), self.term(b));
        let result = match operator {
            Binary::Equal => return Some(self.test(Op::Eq, a, b).into()),
            Binary::Less => return Some(self.test(Op::Slt, a, b).into()),
            Binary::Greater => return Some(self.test(Op::Slt, b, a).into()),
            Binary::LessOrEqual => return Some((!self.test(Op::Slt, b, a)).into()),
            Binary::GreaterOrEqual => return Some((!self.test(Op::Slt, a, b)).into()),
            Binary::BitOr => self.terms.binary(Op::Or, a, b),
            Binary::BitXor => self.terms.binary(Op::Xor, a, b),
            Binary::BitAnd => self.terms.binary(Op::And, a, b),
            Binary::Add => self.terms.binary(Op::Add, a, b),
            Binary::Subtract => self.terms.binary(Op::Sub, a, b),
            Binary::Multiply => self.terms.binary(Op::Mul, a, b),
            Binary::ShiftLeft => self.shift(Op::Shl, a, b)?,
            Binary::ShiftRight => self.shift(Op::Ashr, a, b)?,
            Binary::Divide => self.quotient(a, b)?,
            Binary::Remainder => {
                let quotient = self.quotient(a, b)?;
                let product = self.terms.binary(Op::Mul, quotient, b);
                self.terms.binary(Op::Sub, a, product)
            }
            _ => return None,
        };
        Some(self.number(result).into())
    }

    /// The low bits of `a`, if `bits` is a width.
    fn low_bits(&mut self, a: Term, bits: Int) -> Option<Term> {
        let bits = u8::try_from(self.concretize(bits)).ok().filter(|bits| (1..=64).contains(bits))?;
        Some(self.terms.extract(a, 0, bits))
    }

    fn builtin(&mut self, builtin: Number, a: Int, second: Int) -> Option<Value> {
        let (a, b) = (self.term(a), self.term(second));
        let result = match builtin {
            Number::Sext | Number::FitsSigned => {
                let low = self.low_bits(a, second)?;
                self.terms.resize_signed(low, 64)
            }
            Number::Zext | Number::FitsUnsigned => {
                let low = self.low_bits(a, second)?;
                self.terms.resize(low, 64)
            }
            Number::ReverseBits => {
                let low = self.low_bits(a, second)?;
                let reversed = self.terms.unary(Op::Reverse, low);
                self.terms.resize_signed(reversed, 64)
            }
            Number::Lshr => match self.shift(Op::Lshr, a, b) {
                Some(shifted) => shifted,
                None => return Some(Value::None),
            },
            Number::Popcount => self.terms.unary(Op::CountOnes, a),
            Number::TrailingZeros => {
                let reversed = self.terms.unary(Op::Reverse, a);
                self.terms.unary(Op::LeadingZeros, reversed)
            }
            Number::BitLength => {
                let (all, zeros) = (self.terms.constant(64, 64), self.terms.unary(Op::LeadingZeros, a));
                self.terms.binary(Op::Sub, all, zeros)
            }
            Number::Min | Number::Max => {
                let less =
                    self.terms.apply(Op::Slt, 1, &if builtin == Number::Min { [a, b] } else { [b, a] });
                self.terms.select(less, a, b)
            }
            _ => return None,
        };
        Some(match builtin {
            Number::FitsSigned | Number::FitsUnsigned => self.test(Op::Eq, result, a).into(),
            _ => self.number(result).into(),
        })
    }

    /// Each constant keeps its kind of encoding, and two literals stay equal or unequal.
    fn encode(&mut self, instr: &Instr, args: &[Arg]) {
        let symbol =
            |(index, operand): (usize, &Operand)| Some((index, self.get_term(operand.as_int()?.symbol?)));
        let symbols: Vec<_> = instr.operands[..args.len()].iter().enumerate().filter_map(symbol).collect();
        if symbols.is_empty() {
            return;
        }
        let (cpu, opcode, guards, mut neutral) = (self.cpu.clone(), instr.opcode, self.guards, args.to_vec());
        symbols.iter().for_each(|&(index, _)| neutral[index] = Arg::Imm(0));
        for &(index, term) in &symbols {
            let (value, encoding) = (self.evaluate(term), regions::encoding(&cpu, opcode, &neutral, index));
            let actual = encoding(value);
            let alike = regions::operand_region(&mut self.terms, term, (opcode, index), |other| {
                encoding(other) == actual
            });
            self.decide(alike);
        }
        let literal = |at: usize| match (args[at], opcode.operands().get(at)) {
            (Arg::Imm(value), Some(info)) if !cpu.is_inline(value, info.ty()) => Some((at, value)),
            _ => None,
        };
        let mut words = Vec::new();
        for (at, value) in (0..args.len()).filter_map(literal) {
            let term = symbols
                .iter()
                .find(|symbol| symbol.0 == at)
                .map_or_else(|| self.term(value.into()), |it| it.1);
            let is_double = opcode.operands()[at].ty() == OperandType::F64;
            let word = self.terms.extract(term, if is_double { 32 } else { 0 }, 32);
            words.iter().for_each(|&other| _ = self.test(Op::Eq, word, other));
            words.push(word);
        }
        self.guards = guards;
    }
}

/// A [`PathTrace`] that the matcher can hold.
#[derive(Debug)]
pub struct Tracer(pub Mutex<PathTrace>);

impl Tracer {
    pub fn trace(&self) -> MutexGuard<'_, PathTrace> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl SymbolicTracer for Tracer {
    fn apply_binary(&self, operator: Binary, a: Int, b: Int) -> Option<Value> {
        self.trace().binary(operator, a, b)
    }

    fn apply_builtin(&self, builtin: Number, a: Int, b: Int) -> Option<Value> {
        self.trace().builtin(builtin, a, b)
    }

    fn test_inline(&self, a: Int, ty: OperandType) -> bool {
        let trace = &mut *self.trace();
        let term = trace.term(a);
        let bit = regions::inline(&mut trace.terms, term, &trace.cpu, ty);
        trace.decide(bit)
    }

    fn record_encoding(&self, instr: &Instr, args: &[Arg]) {
        self.trace().encode(instr, args);
    }

    fn concretize(&self, a: Int) -> i64 {
        self.trace().concretize(a)
    }

    fn assume(&self, a: Int) -> i64 {
        let trace = &mut *self.trace();
        let term = trace.term(a);
        let is_current = trace.terms.is(term, a.value as u64);
        trace.assume(is_current);
        trace.concretize(a)
    }

    fn record_analysis_argument(&self, a: Int) {
        let trace = &mut *self.trace();
        let term = trace.term(a);
        trace.classify_dword(term, 0);
    }

    fn lift_dword(&self, value: i32) -> Int {
        self.trace().lift_dword(value)
    }

    fn record_condition(&self, id: usize, is_true: bool) {
        self.trace().outcomes.insert((id, is_true));
    }

    fn record_fired(&self, rule: RuleId, case: usize) {
        self.trace().fired.get_or_insert((rule, case));
    }
}
