//! The interval and the NaNs of a 32-bit float. Results hold in every rounding and denormal mode.

use super::IntegerFacts;

const INFINITY_BITS: u32 = 0x7f80_0000;

/// Which NaNs a value can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NanKind {
    /// None.
    Never,
    /// Only quiet ones.
    Quiet,
    /// Signalling ones too.
    Any,
}

/// What holds for a register, read as a float. The two zeros count as equal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FloatFacts {
    /// The least value other than a NaN.
    pub min: f32,
    /// The greatest value other than a NaN.
    pub max: f32,
    /// The NaNs.
    pub nan: NanKind,
}

impl FloatFacts {
    /// Any value.
    pub const UNKNOWN: Self = Self { min: f32::NEG_INFINITY, max: f32::INFINITY, nan: NanKind::Any };

    /// What follows from the bits.
    pub(super) fn from_integer(facts: IntegerFacts) -> Self {
        let magnitude = facts.extend(31, false);
        let [least, greatest] =
            [magnitude.min, magnitude.max].map(|bits| f32::from_bits((bits as u32).min(INFINITY_BITS)));
        let nan = if magnitude.max as u32 <= INFINITY_BITS || facts.zeros & INFINITY_BITS != 0 {
            NanKind::Never
        } else if facts.ones & 1 << 22 != 0 {
            NanKind::Quiet
        } else {
            NanKind::Any
        };
        let min = if facts.min < 0 { -greatest } else { least };
        Self { min, max: if facts.max < 0 { -least } else { greatest }, nan }
    }

    /// What holds for a value that is described by `self` or by `other`.
    pub fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max), nan: self.nan.max(other.nan) }
    }

    /// What holds for a value that is described by both.
    pub fn intersect(self, other: Self) -> Self {
        Self { min: self.min.max(other.min), max: self.max.min(other.max), nan: self.nan.min(other.nan) }
    }

    /// A superset of `next`, which includes `self`, with each bound that moved taken to zero or infinity.
    pub(super) fn widen(self, next: Self) -> Self {
        let limit = |keeps_sign, infinity| if keeps_sign { 0.0 } else { infinity };
        let min = if next.min < self.min { limit(next.min >= 0.0, f32::NEG_INFINITY) } else { next.min };
        let max = if next.max > self.max { limit(next.max <= 0.0, f32::INFINITY) } else { next.max };
        Self { min, max, nan: next.nan }
    }

    /// The floats that a real number from `min` to `max` can round or be flushed to.
    pub(super) fn round_outward(min: f64, max: f64, nan: NanKind) -> Self {
        let round_up = |bound: f64| match bound {
            _ if bound.is_nan() => f32::INFINITY,
            ..=0.0 => (bound as f32).next_up().min(0.0),
            _ => (bound as f32).next_up(),
        };
        Self { min: -round_up(-min), max: round_up(max), nan }.flush()
    }

    /// Adds the zero that a denormal may be flushed to.
    pub(super) fn flush(self) -> Self {
        let min = if self.min.is_subnormal() { self.min.min(0.0) } else { self.min };
        let max = if self.max.is_subnormal() { self.max.max(0.0) } else { self.max };
        Self { min, max, nan: self.nan }
    }

    pub(super) fn negate(self) -> Self {
        Self { min: -self.max, max: -self.min, nan: self.nan }
    }

    pub(super) fn absolute(self) -> Self {
        Self { min: self.min.max(-self.max).max(0.0), max: self.max.max(-self.min), nan: self.nan }
    }

    /// The NaNs of a sum or a product: those of the sources, and the one that an infinity can give.
    fn propagate_nan(self, other: Self) -> NanKind {
        let is_finite = [self.min, self.max, other.min, other.max].iter().all(|bound| bound.is_finite());
        self.nan.max(other.nan).max(if is_finite { NanKind::Never } else { NanKind::Quiet })
    }

    pub(super) fn add(self, other: Self) -> Self {
        let sum = |a: f32, b: f32| f64::from(a) + f64::from(b);
        Self::round_outward(sum(self.min, other.min), sum(self.max, other.max), self.propagate_nan(other))
    }

    pub(super) fn multiply(self, other: Self) -> Self {
        // Next to the corner 0 * infinity lie zeros, and infinities that another corner has too.
        let product =
            |(a, b): (f32, f32)| if a == 0.0 || b == 0.0 { 0.0 } else { f64::from(a) * f64::from(b) };
        let corners =
            [(self.min, other.min), (self.min, other.max), (self.max, other.min), (self.max, other.max)];
        let [a, b, c, d] = corners.map(product);
        Self::round_outward(a.min(b).min(c).min(d), a.max(b).max(c).max(d), self.propagate_nan(other))
    }

    pub(super) fn maximum(self, other: Self) -> Self {
        // A source bounds the result from below only if it is a number.
        let lower_bound =
            |facts: Self| if facts.nan == NanKind::Never { facts.min } else { f32::NEG_INFINITY };
        let min = self.min.min(other.min).max(lower_bound(self)).max(lower_bound(other));
        let may_signal = self.nan.max(other.nan) == NanKind::Any;
        let nan = if may_signal { NanKind::Any } else { self.nan.min(other.nan) };
        Self { min, max: self.max.max(other.max), nan }
    }
}
