//! Complex numbers, as their two parts.

use std::cell::OnceCell;

use crate::layout::COMPLEX_VALUE;
use crate::native::SECOND_RESULT;
use crate::{Global, Owned, api, numbers, pools};

/// The real and the imaginary part, as CPython passes them.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Parts(f64, f64);

pub extern "C" fn new(real: f64, imaginary: f64) -> Owned {
    let object = pools::blank_complex();
    object.write(COMPLEX_VALUE, real);
    object.write(COMPLEX_VALUE + 8, imaginary);
    object
}

/// Gives the real part, and leaves the other in `SECOND_RESULT`.
fn hand_over(Parts(real, imaginary): Parts) -> f64 {
    SECOND_RESULT.set(imaginary.to_bits());
    real
}

/// `(a + bj) / (c + dj)`, for a divisor other than zero.
pub extern "C" fn divide(a: f64, b: f64, c: f64, d: f64) -> f64 {
    hand_over(api::_Py_c_quot(Parts(a, b), Parts(c, d)))
}

/// The same for a real dividend.
pub extern "C" fn divide_real(a: f64, c: f64, d: f64) -> f64 {
    hand_over(api::_Py_rc_quot(a, Parts(c, d)))
}

/// The C library's, as in CPython's `abs`.
pub extern "C" fn magnitude(real: f64, imaginary: f64) -> f64 {
    real.hypot(imaginary)
}

/// Whether this CPython begins a whole power with a factor of `1 + 0j`, which shows in the sign of a zero.
pub fn powers_start_from_one() -> Option<bool> {
    static ANSWER: Global<OnceCell<Option<bool>>> = Global::new(OnceCell::new());
    *ANSWER.get_or_init(|| {
        let square = api::quietly(new(1.0, -0.0).attribute(c"__pow__")?.call(&[numbers::small_int(2)]))?;
        Some(square.read::<f64>(COMPLEX_VALUE + 8).is_sign_positive())
    })
}
