//! Boxing, unboxing, and arithmetic that is too long to inline.

use std::cell::Cell;

use crate::layout::*;
use crate::reserve::allocated;
use crate::{Global, Object, Owned, api, types};

/// The tag of an int holds its digit count above these bits, and its sign in the lowest two.
pub const TAG_COUNT_SHIFT: i64 = 3;
/// The bit of the tag that marks a negative int.
pub const TAG_NEGATIVE: i64 = 2;
/// The largest magnitude that one digit holds.
pub const COMPACT_MAX: i64 = (1 << INT_DIGIT_BITS) - 1;

pub fn small_int(value: i64) -> Object {
    Owned::int(value).expect("small ints are not allocated").leak()
}

/// The value of an int of at most one digit.
#[inline(always)]
pub fn compact(int: Object) -> Option<i64> {
    let tag: i64 = int.read(INT_TAG);
    (tag < 2 << TAG_COUNT_SHIFT).then(|| (1 - (tag & 3)) * i64::from(int.read::<u32>(INT_DIGITS)))
}

/// The value of an int of at most four digits.
#[inline(always)]
pub fn value(int: Object) -> Option<i128> {
    if let Some(value) = compact(int) {
        return Some(value.into());
    }
    let tag: i64 = int.read(INT_TAG);
    let digits = int.address().offset(INT_DIGITS).slice::<u32>((tag >> TAG_COUNT_SHIFT) as usize);
    (digits.len() <= 4).then(|| {
        let magnitude = digits.iter().rev().fold(0, |sum, &digit| sum << INT_DIGIT_BITS | i128::from(digit));
        if tag & TAG_NEGATIVE == 0 { magnitude } else { -magnitude }
    })
}

/// Where `unbox` leaves its result.
pub static UNBOXED: Global<Cell<u64>> = Global::new(Cell::new(0));

/// Reads an int as an i64, or as a u64 if `unsigned`. Returns whether it fits.
pub extern "C" fn unbox(int: Object, unsigned: u64) -> u64 {
    let fits = |value| if unsigned == 0 { i64::try_from(value).is_ok() } else { u64::try_from(value).is_ok() };
    value(int).filter(|&value| fits(value)).map(|value| UNBOXED.set(value as u64)).is_some().into()
}

/// Boxes an int of more than one digit, for which the pool had no box.
pub extern "C" fn box_long(bits: u64, unsigned: u64) -> Owned {
    crate::pools::INTS[1].miss((bits >> (2 * INT_DIGIT_BITS) == 0).into());
    box_int(bits, unsigned)
}

pub fn box_int(bits: u64, unsigned: u64) -> Owned {
    allocated(|| if unsigned == 0 { Owned::int(bits as i64) } else { api::PyLong_FromUnsignedLong(bits) })
}

pub fn box_float(bits: u64) -> Owned {
    allocated(|| api::PyFloat_FromDouble(f64::from_bits(bits)))
}

/// A 128-bit value modulo a positive one.
pub extern "C" fn wide_modulo(low: u64, high: i64, modulus: u64) -> u64 {
    let value = i128::from(high) << 64 | i128::from(low);
    let remainder = (value.unsigned_abs() % u128::from(modulus)) as u64;
    if value < 0 && remainder != 0 { modulus - remainder } else { remainder }
}

/// Python's `%` on floats, for a divisor other than zero.
pub extern "C" fn float_modulo(left: f64, right: f64) -> f64 {
    let remainder = left % right;
    if remainder == 0.0 {
        0f64.copysign(right)
    } else if (right < 0.0) != (remainder < 0.0) {
        remainder + right
    } else {
        remainder
    }
}

/// Python's `//` on floats, for a divisor other than zero.
pub extern "C" fn float_floor_divide(left: f64, right: f64) -> f64 {
    let remainder = left % right;
    let mut quotient = (left - remainder) / right;
    if remainder != 0.0 && (right < 0.0) != (remainder < 0.0) {
        quotient -= 1.0;
    }
    if quotient == 0.0 {
        return 0f64.copysign(left / right);
    }
    let floor = quotient.floor();
    if quotient - floor > 0.5 { floor + 1.0 } else { floor }
}

/// An int to a non-negative power, or `i64::MIN` if that does not fit.
pub extern "C" fn int_power(base: i64, exponent: i64) -> i64 {
    u32::try_from(exponent).ok().and_then(|exponent| base.checked_pow(exponent)).unwrap_or(i64::MIN)
}

pub extern "C" fn bit_length(value: i64) -> u64 {
    (u64::BITS - value.unsigned_abs().leading_zeros()).into()
}

pub extern "C" fn bit_count(value: i64) -> u64 {
    value.unsigned_abs().count_ones().into()
}

pub extern "C" fn square_root(value: u64) -> u64 {
    value.isqrt()
}

pub extern "C" fn common_divisor(mut left: u64, mut right: u64) -> u64 {
    while right != 0 {
        (left, right) = (right, left % right);
    }
    left
}

/// `pow(base, exponent, modulus)` for a non-negative exponent and a positive modulus.
pub extern "C" fn modular_power(base: i64, mut exponent: i64, modulus: i64) -> i64 {
    let multiply = |a: u64, b: u64| (u128::from(a) * u128::from(b) % modulus as u128) as u64;
    let (mut base, mut result) = (base.rem_euclid(modulus) as u64, 1 % modulus as u64);
    while exponent > 0 {
        if exponent & 1 == 1 {
            result = multiply(result, base);
        }
        base = multiply(base, base);
        exponent >>= 1;
    }
    result as i64
}

/// The C library's version of a one-argument `math` function, which is what CPython calls. Where
/// it gives a finite result for a finite argument, so does Python.
pub fn math_function(name: &str) -> Option<usize> {
    macro_rules! functions {
        ($($name:ident)*) => {{
            // SAFETY: these are the C library's functions of one double, defined for every input.
            unsafe extern "C" { $(safe fn $name(value: f64) -> f64;)* }
            $(if name == stringify!($name) { return Some($name as *const () as usize); })*
            None
        }};
    }
    functions!(sin cos tan asin acos atan sinh cosh tanh exp expm1 log log2 log10)
}

/// Whether `object` is exactly an int or a float.
#[inline(always)]
pub fn is_number(object: Object) -> bool {
    object.ty() == types::float() || object.ty() == types::int()
}

/// Whether raising the first of these to the power of the second, perhaps modulo a third, takes no more
/// than some milliseconds. One alone is raised to itself, which bounds its factorial.
pub extern "C" fn is_brief_power(operands: crate::Args, count: usize) -> u64 {
    const MAX_BITS: u64 = 200_000;
    const MAX_DIGIT_PRODUCTS: u64 = 100_000;
    let operands = operands.take(count);
    let digits = |int: Object| int.read::<u64>(INT_TAG) >> TAG_COUNT_SHIFT;
    let bits = |int: Object| compact(int).map_or(digits(int) * INT_DIGIT_BITS as u64, |small| bit_length(small));
    let is_brief = match *operands {
        _ if operands.iter().any(|operand| operand.ty() != types::int()) => true,
        [_, exponent, modulus] => {
            digits(exponent).saturating_mul(digits(modulus).saturating_pow(2)) <= MAX_DIGIT_PRODUCTS
        }
        [base, exponent] | [base @ exponent] => {
            compact(exponent).is_some_and(|exponent| exponent.unsigned_abs().saturating_mul(bits(base)) <= MAX_BITS)
        }
        _ => true,
    };
    is_brief.into()
}
