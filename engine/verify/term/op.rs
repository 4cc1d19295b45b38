//! The operations of terms, and their meaning on concrete bits.

use super::float;

/// An address space. Flat accesses resolve to one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Space {
    Global,
    Lds,
    /// Private to each lane.
    Scratch,
}

impl Space {
    pub const ALL: [Self; 3] = [Self::Global, Self::Lds, Self::Scratch];

    pub fn name(self) -> &'static str {
        ["global", "lds", "scratch"][self as usize]
    }

    /// The width of an address.
    pub fn address_bits(self) -> u8 {
        if self == Self::Global { 64 } else { 32 }
    }
}

/// How an [`Op::Load`] reads memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Load {
    pub space: Space,
    /// Whether the scalar unit loads one value for the wave.
    pub is_uniform: bool,
    /// Whether no store changes the loaded bytes.
    pub is_invariant: bool,
    /// Whether the result is the mask of undefined bits instead of the value.
    pub is_shadow: bool,
}

/// An operation. Float operations take their format (16, 32 or 64 bits) from the width, round to nearest
/// even, keep denormals and give the one quiet NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Const(u64),
    Input(u32),
    Lane,
    And,
    Or,
    Xor,
    Add,
    Sub,
    Mul,
    /// The signed quotient, where there is one.
    Div,
    /// The unsigned quotient; all ones for a divisor of 0.
    UDiv,
    /// Shifts by the width or more shift everything out.
    Shl,
    Lshr,
    Ashr,
    Eq,
    Ult,
    Slt,
    Select,
    /// The bits from this one up.
    Extract(u8),
    Concat,
    SignExtend,
    CountOnes,
    LeadingZeros,
    Reverse,
    FAdd,
    FMul,
    Fma,
    FDiv,
    FLess,
    FEqual,
    FConvert,
    /// The float nearest to a signed integer.
    FromInt,
    /// A float rounded towards zero to a signed integer, saturating; NaN gives 0.
    ToInt,
    FFloor,
    FNearest,
    /// The lane mask of a bit.
    Ballot,
    /// Each lane's bit of a lane mask.
    OwnBit,
    /// The first argument in the lane that the second names.
    ReadLane,
    /// The sum over all lanes.
    Gather,
    /// An unknown function of two 64-bit values.
    Mix,
    /// An unknown function from a 64-bit key to a value such as programs meet.
    Draw,
    /// A function that the hardware approximates, numbered as in `float::approximate`. A solver treats it as unknown.
    Approximate(u8),
    /// The bytes at an address, or 0 where the second argument is clear. The third is the cache policy.
    Load(Load),
    /// The bytes that the memory identified by the first argument holds at an address before any store.
    Fetch,
}

/// The widths of an operation's result and first argument.
#[derive(Clone, Copy, Debug)]
pub struct Widths {
    pub result: u8,
    pub first: u8,
}

/// The low `width` bits.
#[inline]
pub fn mask(width: u8) -> u64 {
    u64::MAX >> (64 - u32::from(width))
}

/// The `width`-bit value as a signed number.
#[inline]
pub fn signed(value: u64, width: u8) -> i64 {
    let unused = 64 - u32::from(width);
    ((value << unused) as i64) >> unused
}

/// A hash of two values that is one-to-one in each.
#[inline]
pub fn mix(key: u64, value: u64) -> u64 {
    let x =
        (key.rotate_left(23).wrapping_add(0x9e37_79b9_7f4a_7c15) ^ value).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ (x >> 32)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 29)
}

impl Op {
    /// The number of arguments.
    pub fn arity(self) -> usize {
        use Op::*;
        match self {
            Const(_) | Input(_) | Lane => 0,
            Extract(_) | SignExtend | CountOnes | LeadingZeros | Reverse | FConvert | FromInt | ToInt
            | FFloor | FNearest | Ballot | OwnBit | Gather | Draw | Approximate(_) => 1,
            Select | Fma | Load(_) => 3,
            _ => 2,
        }
    }

    /// Whether the first two arguments can be exchanged.
    pub fn commutes(self) -> bool {
        use Op::*;
        matches!(self, And | Or | Xor | Add | Mul | Eq | FAdd | FMul | Fma | FEqual)
    }

    /// Whether it is an operation of IEEE 754.
    pub fn is_float(self) -> bool {
        use Op::*;
        matches!(
            self,
            FAdd | FMul | Fma | FDiv | FLess | FEqual | FConvert | FromInt | ToInt | FFloor | FNearest
        )
    }

    /// The result, for the operations that need nothing but their arguments in one lane.
    #[inline(always)]
    pub fn evaluate(self, widths: Widths, a: u64, b: u64, c: u64) -> Option<u64> {
        use Op::*;
        let Widths { result, first } = widths;
        let value = match self {
            Const(value) => value,
            And => a & b,
            Or => a | b,
            Xor => a ^ b,
            Add => a.wrapping_add(b),
            Sub => a.wrapping_sub(b),
            Mul => a.wrapping_mul(b),
            Div => signed(a, first).checked_div(signed(b, first)).unwrap_or(0) as u64,
            UDiv => a.checked_div(b).unwrap_or(u64::MAX),
            Shl => a.unbounded_shl(b.min(64) as u32),
            Lshr => a.unbounded_shr(b.min(64) as u32),
            Ashr => (signed(a, first) >> b.min(63)) as u64,
            Eq => u64::from(a == b),
            Ult => u64::from(a < b),
            Slt => u64::from(signed(a, first) < signed(b, first)),
            Select => std::hint::select_unpredictable(a != 0, b, c),
            Extract(low) => a >> low,
            Concat => a << (result - first) | b,
            SignExtend => signed(a, first) as u64,
            CountOnes => u64::from(a.count_ones()),
            LeadingZeros => u64::from(a.leading_zeros()) - u64::from(64 - first),
            Reverse => a.reverse_bits() >> (64 - first),
            FAdd => float::add(first, a, b),
            FMul => float::multiply(first, a, b),
            Fma => float::multiply_add(first, a, b, c),
            // A double has more than twice the precision of the narrower formats, so rounding twice is exact.
            FDiv => float::narrow(first, float::widen(first, a) / float::widen(first, b)),
            Approximate(function) => {
                float::narrow(first, float::approximate(function, float::widen(first, a)))
            }
            FLess => u64::from(float::widen(first, a) < float::widen(first, b)),
            FEqual => u64::from(float::widen(first, a) == float::widen(first, b)),
            FConvert => float::narrow(result, float::widen(first, a)),
            FromInt => float::from_int(result, signed(a, first)),
            ToInt => {
                let most = (mask(result) >> 1) as i64;
                (float::widen(first, a) as i64).clamp(!most, most) as u64
            }
            FFloor => float::narrow(first, float::widen(first, a).floor()),
            FNearest => float::narrow(first, float::widen(first, a).round_ties_even()),
            Mix => mix(a, b),
            Input(_) | Lane | Ballot | OwnBit | ReadLane | Gather | Draw | Load(_) | Fetch => return None,
        };
        Some(value & mask(result))
    }
}
