//! Known bits and a signed range of a 32-bit value. Each tightens the other.

use crate::target::IntegerOperator;

const SIGN_BIT: u32 = 1 << 31;

/// What holds for every value that a 32-bit register can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntegerFacts {
    /// The bits that are 0.
    pub zeros: u32,
    /// The bits that are 1.
    pub ones: u32,
    /// The least value, read as signed.
    pub min: i32,
    /// The greatest value, read as signed.
    pub max: i32,
}

/// A mask of the low `count` bits.
pub(super) fn low_mask(count: u32) -> u32 {
    !u32::MAX.unbounded_shl(count)
}

impl IntegerFacts {
    /// Any value.
    pub const UNKNOWN: Self = Self { zeros: 0, ones: 0, min: i32::MIN, max: i32::MAX };

    /// Exactly `value`.
    pub fn constant(value: u32) -> Self {
        Self { zeros: !value, ones: value, min: value as i32, max: value as i32 }
    }

    pub(super) fn from_bits(zeros: u32, ones: u32) -> Self {
        Self { zeros, ones, ..Self::UNKNOWN }.normalize()
    }

    /// The low 32 bits of the integers from `min` to `max`.
    pub(super) fn from_range(min: i64, max: i64) -> Self {
        if max.abs_diff(min) > u32::MAX.into() || min as i32 > max as i32 {
            return Self::UNKNOWN;
        }
        Self { min: min as i32, max: max as i32, ..Self::UNKNOWN }.normalize()
    }

    fn normalize(self) -> Self {
        let common_prefix = !low_mask(32 - (self.min ^ self.max).leading_zeros());
        let zeros = self.zeros | !self.min as u32 & common_prefix;
        let ones = self.ones | self.min as u32 & common_prefix;
        let min = (ones | !zeros & SIGN_BIT) as i32;
        let max = (!zeros & !SIGN_BIT | ones & SIGN_BIT) as i32;
        Self { zeros, ones, min: self.min.max(min), max: self.max.min(max) }
    }

    /// The value, if all of its bits are known.
    pub fn as_constant(self) -> Option<u32> {
        (self.zeros | self.ones == u32::MAX).then_some(self.ones)
    }

    /// Whether `value` agrees with the facts.
    pub fn contains(self, value: u32) -> bool {
        value & self.zeros == 0 && !value & self.ones == 0 && (self.min..=self.max).contains(&(value as i32))
    }

    /// The least and the greatest value, read as signed or as unsigned.
    pub fn bounds(self, is_signed: bool) -> (i64, i64) {
        if is_signed {
            (self.min.into(), self.max.into())
        } else if (self.min < 0) == (self.max < 0) {
            ((self.min as u32).into(), (self.max as u32).into())
        } else {
            (self.ones.into(), (!self.zeros).into())
        }
    }

    /// What holds for a value that is described by `self` or by `other`.
    pub fn union(self, other: Self) -> Self {
        let (min, max) = (self.min.min(other.min), self.max.max(other.max));
        Self { zeros: self.zeros & other.zeros, ones: self.ones & other.ones, min, max }
    }

    /// What holds for a value that is described by both.
    pub fn intersect(self, other: Self) -> Self {
        let (min, max) = (self.min.max(other.min), self.max.min(other.max));
        Self { zeros: self.zeros | other.zeros, ones: self.ones | other.ones, min, max }.normalize()
    }

    /// A superset of `next`, which includes `self`, with the bounds that moved dropped. An induction
    /// variable would otherwise lose one high bit per iteration.
    pub(super) fn widen(self, next: Self) -> Self {
        if next == self {
            return self;
        }
        let kept = low_mask(next.known_low_bit_count());
        let min = if next.min < self.min { i32::MIN } else { next.min };
        let max = if next.max > self.max { i32::MAX } else { next.max };
        Self { zeros: next.zeros & kept, ones: next.ones & kept, min, max }.normalize()
    }

    fn known_low_bit_count(self) -> u32 {
        (self.zeros | self.ones).trailing_ones()
    }

    pub(super) fn complement(self) -> Self {
        Self { zeros: self.ones, ones: self.zeros, min: !self.max, max: !self.min }
    }

    /// The low `bits`, extended to 32.
    pub(super) fn extend(self, bits: u32, is_signed: bool) -> Self {
        if bits == 0 {
            return Self::constant(0);
        }
        let unused = 32 - bits.min(32);
        let all = Self::UNKNOWN.shift_right(unused, is_signed);
        if all.min <= self.min && self.max <= all.max {
            return self;
        }
        self.shift_left(unused).shift_right(unused, is_signed)
    }

    pub(super) fn shift_left(self, count: u32) -> Self {
        let range = Self::from_range(i64::from(self.min) << count, i64::from(self.max) << count);
        Self::from_bits(self.zeros << count | low_mask(count), self.ones << count).intersect(range)
    }

    pub(super) fn shift_right(self, count: u32, is_signed: bool) -> Self {
        if count == 0 {
            return self;
        }
        let (min, max) = self.bounds(is_signed);
        let bits = if is_signed {
            Self::from_bits((self.zeros as i32 >> count) as u32, (self.ones as i32 >> count) as u32)
        } else {
            Self::from_bits(!(!self.zeros >> count), self.ones >> count)
        };
        bits.intersect(Self::from_range(min >> count, max >> count))
    }

    /// The union of `evaluate` over the values that the low 5 bits can have.
    pub(super) fn union_over_counts(self, evaluate: impl Fn(u32) -> Self) -> Self {
        let counts = self.extend(5, false);
        let possible = (0..32).filter(|&count| counts.contains(count));
        possible.map(evaluate).reduce(Self::union).unwrap_or(Self::UNKNOWN)
    }

    /// `self + other + carry`. A carry into a bit is known if the least and the greatest sum agree on it.
    fn add(self, other: Self, carry: u32) -> Self {
        let greatest = (!self.zeros).wrapping_add(!other.zeros).wrapping_add(carry);
        let least = self.ones.wrapping_add(other.ones).wrapping_add(carry);
        let known_carries = !(greatest ^ self.zeros ^ other.zeros) | (least ^ self.ones ^ other.ones);
        let known = known_carries & (self.zeros | self.ones) & (other.zeros | other.ones);
        let sum = |a: i32, b: i32| i64::from(a) + i64::from(b) + i64::from(carry);
        let range = Self::from_range(sum(self.min, other.min), sum(self.max, other.max));
        Self::from_bits(!least & known, least & known).intersect(range)
    }

    fn multiply(self, other: Self) -> Self {
        let known = low_mask(self.known_low_bit_count().min(other.known_low_bit_count()));
        let low_product = self.ones.wrapping_mul(other.ones);
        let low_zeros = low_mask(self.zeros.trailing_ones() + other.zeros.trailing_ones());
        let ((a, b), (c, d)) = (self.bounds(true), other.bounds(true));
        let range = Self::from_range(
            (a * c).min(a * d).min(b * c).min(b * d),
            (a * c).max(a * d).max(b * c).max(b * d),
        );
        Self::from_bits(!low_product & known | low_zeros, low_product & known).intersect(range)
    }

    /// `self operator other`
    pub(super) fn apply(self, operator: IntegerOperator, other: Self) -> Self {
        let combine_bounds = |is_signed, combine: fn(i64, i64) -> i64| {
            let ((a, b), (c, d)) = (self.bounds(is_signed), other.bounds(is_signed));
            Self::from_range(combine(a, c), combine(b, d))
        };
        match operator {
            IntegerOperator::And => Self::from_bits(self.zeros | other.zeros, self.ones & other.ones),
            IntegerOperator::Or => Self::from_bits(self.zeros & other.zeros, self.ones | other.ones),
            IntegerOperator::Xor => Self::from_bits(
                self.zeros & other.zeros | self.ones & other.ones,
                self.zeros & other.ones | self.ones & other.zeros,
            ),
            IntegerOperator::Add => self.add(other, 0),
            IntegerOperator::Subtract => self.add(other.complement(), 1),
            IntegerOperator::Multiply => self.multiply(other),
            IntegerOperator::MultiplyHighUnsigned => {
                combine_bounds(false, |a, b| ((a as u64 * b as u64) >> 32) as i64)
            }
            IntegerOperator::Multiply24 { is_signed } => {
                self.extend(24, is_signed).multiply(other.extend(24, is_signed))
            }
            IntegerOperator::ShiftLeft => other.union_over_counts(|count| self.shift_left(count)),
            IntegerOperator::ShiftRight { is_signed } => {
                other.union_over_counts(|count| self.shift_right(count, is_signed))
            }
            IntegerOperator::Minimum { is_signed } => {
                self.union(other).intersect(combine_bounds(is_signed, i64::min))
            }
            IntegerOperator::Maximum { is_signed } => {
                self.union(other).intersect(combine_bounds(is_signed, i64::max))
            }
        }
    }
}
