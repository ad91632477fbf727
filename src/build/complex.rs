//! Complex numbers, kept as their two parts.

use backedge_runtime::layout::COMPLEX_VALUE;
use backedge_runtime::native::SECOND_RESULT;
use backedge_runtime::{Address, Type, complex, types};

use super::Builder;
use super::numbers::is_real;
use super::value::Val;
use crate::bytecode::{Binary, Comparison};
use crate::ir::{Callee, FloatOp, Kind, Memory, Reason, Value, Width};

/// The greatest constant power that is multiplied out.
const MAX_EXPONENT: i128 = 8;
/// Elsewhere the C compiler may have fused CPython's products into its sums.
const ROUNDS_PRODUCTS: bool = cfg!(target_arch = "x86_64");

impl Builder<'_> {
    pub(super) fn new_complex(&mut self, parts: [Value; 2]) -> Val {
        let fields = parts.map(|raw| self.new_float(raw));
        self.new_virtual(Kind::Complex, types::complex(), &fields)
    }

    /// The parts of a complex number that is virtual.
    pub(super) fn parts_of(&mut self, val: Val) -> Option<[Value; 2]> {
        let fields = self.fields_of(val, &Kind::Complex)?;
        Some([self.as_float(fields[0], false)?, self.as_float(fields[1], false)?])
    }

    /// The real and imaginary part of the operand at `depth`.
    pub(super) fn complex(&mut self, depth: usize) -> Option<[Value; 2]> {
        let val = self.is_class(depth, types::complex()).then(|| self.peek(depth))?;
        self.parts_of(val).or_else(|| {
            let object = self.object(val);
            Some([0, 8].map(|offset| self.load(object, COMPLEX_VALUE + offset, Memory::NONE, Width::Float(8))))
        })
    }

    /// A real operand has no imaginary part, not even a zero, whose sign could show.
    pub(super) fn complex_arithmetic(&mut self, op: Binary, classes: [Type; 2]) -> Option<Val> {
        use FloatOp::{Add, Divide, Multiply, Negate, Subtract};
        (classes.iter().all(|&class| class == types::complex() || is_real(class)) && !self.often_fails())
            .then_some(())?;
        if op == Binary::Power {
            return self.complex_power(classes[1]).map(|parts| self.new_complex(parts));
        }
        let mut operand = |depth| {
            self.complex(depth)
                .map(|[real, imaginary]| (real, Some(imaginary)))
                .or_else(|| Some((self.float(depth)?, None)))
        };
        let ((a, b), (c, d)) = (operand(1)?, operand(0)?);
        let parts = match (op, b, d) {
            (Binary::Add, Some(b), Some(d)) => [self.float_op(Add, &[a, c]), self.float_op(Add, &[b, d])],
            (Binary::Add, ..) => [self.float_op(Add, &[a, c]), b.or(d)?],
            (Binary::Subtract, Some(b), Some(d)) => {
                [self.float_op(Subtract, &[a, c]), self.float_op(Subtract, &[b, d])]
            }
            (Binary::Subtract, Some(b), None) => [self.float_op(Subtract, &[a, c]), b],
            (Binary::Subtract, None, Some(d)) => [self.float_op(Subtract, &[a, c]), self.float_op(Negate, &[d])],
            (Binary::Multiply, Some(b), Some(d)) if ROUNDS_PRODUCTS => self.complex_product([a, b], [c, d]),
            (Binary::Multiply, Some(b), None) => [self.float_op(Multiply, &[a, c]), self.float_op(Multiply, &[b, c])],
            (Binary::Multiply, None, Some(d)) => [self.float_op(Multiply, &[a, c]), self.float_op(Multiply, &[a, d])],
            (Binary::Divide, Some(b), Some(d)) => self.complex_quotient(helper!(complex::divide, Float), &[a, b, c, d]),
            (Binary::Divide, None, Some(d)) => self.complex_quotient(helper!(complex::divide_real, Float), &[a, c, d]),
            (Binary::Divide, Some(b), None) => [self.float_arithmetic(op, a, c)?, self.float_op(Divide, &[b, c])],
            _ => return None,
        };
        if op == Binary::Multiply {
            // CPython recovers infinities from a product of NaNs.
            self.guard_finite(parts[0]);
        }
        Some(self.new_complex(parts))
    }

    fn complex_product(&mut self, [a, b]: [Value; 2], [c, d]: [Value; 2]) -> [Value; 2] {
        let [ac, bd, ad, bc] = [[a, c], [b, d], [a, d], [b, c]].map(|pair| self.float_op(FloatOp::Multiply, &pair));
        [self.float_op(FloatOp::Subtract, &[ac, bd]), self.float_op(FloatOp::Add, &[ad, bc])]
    }

    /// The last two of `parts` are those of the divisor.
    fn complex_quotient(&mut self, divide: Callee, parts: &[Value]) -> [Value; 2] {
        let [real, imaginary] =
            [2, 1].map(|back| self.compare_float_with(Comparison::NotEqual, parts[parts.len() - back], 0.0));
        let is_nonzero = self.or(real, imaginary);
        self.guard(is_nonzero, true, Reason::Value);
        let (real, place) =
            (self.call(divide.writing(Memory::SCRATCH), parts), self.address(Address::of(&SECOND_RESULT)));
        [real, self.load(place, 0, Memory::SCRATCH, Width::Float(8))]
    }

    /// A small constant power, as the product of the squares that its bits stand for.
    fn complex_power(&mut self, exponent: Type) -> Option<[Value; 2]> {
        let exponent =
            (exponent == types::int() && ROUNDS_PRODUCTS).then(|| self.peek(0).int()?.range.constant())??;
        let mut square = (2..=MAX_EXPONENT).contains(&exponent).then(|| self.complex(1))??;
        let mut product = complex::powers_start_from_one()?.then(|| [1.0, 0.0].map(|part| self.float_constant(part)));
        for bit in 0..=exponent.ilog2() {
            if exponent >> bit & 1 == 1 {
                product = Some(product.map_or(square, |product| self.complex_product(product, square)));
            }
            square = self.complex_product(square, square);
        }
        // An infinity or a NaN on the way is one at the end too.
        product?.into_iter().for_each(|part| self.guard_finite(part));
        product
    }

    /// The top of the stack with its imaginary part negated, and its real part too if `whole`.
    pub(super) fn negated_complex(&mut self, whole: bool) -> Option<Val> {
        let [real, imaginary] = self.complex(0)?;
        let real = if whole { self.float_op(FloatOp::Negate, &[real]) } else { real };
        let imaginary = self.float_op(FloatOp::Negate, &[imaginary]);
        Some(self.new_complex([real, imaginary]))
    }

    pub(super) fn complex_magnitude(&mut self) -> Option<Val> {
        let parts = (!self.often_fails()).then(|| self.complex(0))??;
        let raw = self.call(helper!(complex::magnitude, Float).reading(Memory::NONE), &parts);
        self.guard_finite(raw);
        Some(self.new_float(raw))
    }
}
