//! IEEE 754 arithmetic on bit patterns. Rust's `f32` and `f64` are IEEE but for NaN payloads, which are
//! dropped here; `rustc_apfloat` supplies binary16.

use rustc_apfloat::ieee::{Double, Half};
use rustc_apfloat::{Float, FloatConvert};

fn half(bits: u64) -> Half {
    Half::from_bits(bits.into())
}

#[inline]
fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

fn half_bits(value: Half) -> u64 {
    if value.is_nan() { 0x7e00 } else { value.to_bits() as u64 }
}

#[inline]
fn single_bits(value: f32) -> u64 {
    if value.is_nan() { 0x7fc0_0000 } else { value.to_bits().into() }
}

#[inline]
fn double_bits(value: f64) -> u64 {
    if value.is_nan() { 0x7ff8 << 48 } else { value.to_bits() }
}

fn widen_half(bits: u64) -> f64 {
    let wide: Double = half(bits).convert(&mut false).value;
    f64::from_bits(wide.to_bits() as u64)
}

/// The exact value of a float of any of the three widths.
#[inline]
pub fn widen(width: u8, bits: u64) -> f64 {
    match width {
        32 => single(bits).into(),
        64 => f64::from_bits(bits),
        _ => widen_half(bits),
    }
}

/// The nearest float of `width` bits.
#[inline]
pub fn narrow(width: u8, value: f64) -> u64 {
    match width {
        32 => single_bits(value as f32),
        64 => double_bits(value),
        _ => half_bits(Double::from_bits(value.to_bits().into()).convert(&mut false).value),
    }
}

#[inline]
pub fn from_int(width: u8, value: i64) -> u64 {
    match width {
        32 => single_bits(value as f32),
        64 => double_bits(value as f64),
        _ => half_bits(Half::from_i128(value.into()).value),
    }
}

#[inline]
pub fn add(width: u8, a: u64, b: u64) -> u64 {
    match width {
        32 => single_bits(single(a) + single(b)),
        64 => double_bits(f64::from_bits(a) + f64::from_bits(b)),
        _ => half_bits((half(a) + half(b)).value),
    }
}

#[inline]
pub fn multiply(width: u8, a: u64, b: u64) -> u64 {
    match width {
        32 => single_bits(single(a) * single(b)),
        64 => double_bits(f64::from_bits(a) * f64::from_bits(b)),
        _ => half_bits((half(a) * half(b)).value),
    }
}

#[inline]
pub fn multiply_add(width: u8, a: u64, b: u64, c: u64) -> u64 {
    match width {
        32 => single_bits(single(a).mul_add(single(b), single(c))),
        64 => double_bits(f64::from_bits(a).mul_add(f64::from_bits(b), f64::from_bits(c))),
        _ => half_bits(half(a).mul_add(half(b), half(c)).value),
    }
}

/// The reciprocal (0), reciprocal square root, square root, base-2 exponential, base-2 logarithm, sine or cosine (6)
/// of `value`. Angles count revolutions.
pub fn approximate(function: u8, value: f64) -> f64 {
    match function {
        0 => value.recip(),
        1 => value.sqrt().recip(),
        2 => value.sqrt(),
        3 => value.exp2(),
        4 => value.log2(),
        5 => (value.fract() * std::f64::consts::TAU).sin(),
        _ => (value.fract() * std::f64::consts::TAU).cos(),
    }
}

#[cfg(test)]
mod tests {
    use rustc_apfloat::ieee::Single;

    use super::*;

    #[test]
    fn native_single_precision_agrees_with_apfloat() {
        let mut random = fastrand::Rng::with_seed(1);
        let soft = |bits: u64| Single::from_bits(bits.into());
        let bits = |value: Single| if value.is_nan() { 0x7fc0_0000 } else { value.to_bits() as u64 };
        for _ in 0..20_000 {
            let [a, b, c] = [(); 3].map(|()| u64::from(random.u32(..) >> random.u32(..2) >> random.u32(..9)));
            assert_eq!(add(32, a, b), bits((soft(a) + soft(b)).value));
            assert_eq!(multiply(32, a, b), bits((soft(a) * soft(b)).value));
            assert_eq!(multiply_add(32, a, b, c), bits(soft(a).mul_add(soft(b), soft(c)).value));
        }
    }
}
