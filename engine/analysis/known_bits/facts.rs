//! The product of the integer and the float domain.

use super::{FloatFacts, IntegerFacts};

/// What holds for every value of a 32-bit register.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ValueFacts {
    /// Its bits, and its range as an integer.
    pub integer: IntegerFacts,
    /// Its range as a float.
    pub float: FloatFacts,
}

impl From<IntegerFacts> for ValueFacts {
    fn from(integer: IntegerFacts) -> Self {
        Self { integer, float: FloatFacts::from_integer(integer) }
    }
}

impl ValueFacts {
    /// Any value.
    pub const UNKNOWN: Self = Self { integer: IntegerFacts::UNKNOWN, float: FloatFacts::UNKNOWN };

    /// What holds for a value that is described by `self` or by `other`.
    pub fn union(self, other: Self) -> Self {
        Self { integer: self.integer.union(other.integer), float: self.float.union(other.float) }
    }

    /// What holds for a value that is described by both, as two members of an e-class are.
    pub fn intersect(self, other: Self) -> Self {
        Self { integer: self.integer.intersect(other.integer), float: self.float.intersect(other.float) }
    }

    pub(super) fn widen(self, next: Self) -> Self {
        Self { integer: self.integer.widen(next.integer), float: self.float.widen(next.float) }
    }
}
