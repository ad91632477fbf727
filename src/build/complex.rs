//! Complex numbers, kept as their two parts.

use backedge_runtime::layout::COMPLEX_VALUE;
use backedge_runtime::{Type, numbers, types};

use super::Builder;
use super::numbers::is_real;
use super::value::Val;
use crate::bytecode::Binary;
use crate::ir::{FloatOp, Kind, Memory, Value, Width};

impl Builder<'_> {
    pub(super) fn new_complex(&mut self, parts: [Value; 2]) -> Val {
        let fields = parts.map(|raw| self.new_float(raw));
        self.new_virtual(Kind::Complex, types::complex(), &fields)
    }

    /// The real and imaginary part of the operand at `depth`.
    pub(super) fn complex(&mut self, depth: usize) -> Option<[Value; 2]> {
        let val = self.is_class(depth, types::complex()).then(|| self.peek(depth))?;
        if let Some(fields) = self.fields_of(val, &Kind::Complex) {
            return Some([self.as_float(fields[0], false)?, self.as_float(fields[1], false)?]);
        }
        let object = self.object(val);
        Some([0, 8].map(|offset| self.load(object, COMPLEX_VALUE + offset, Memory::NONE, Width::Float(8))))
    }

    /// A real operand has no imaginary part, not even a zero, whose sign could show.
    pub(super) fn complex_arithmetic(&mut self, op: Binary, classes: [Type; 2]) -> Option<Val> {
        use FloatOp::{Add, Multiply, Negate, Subtract};
        (classes.iter().all(|&class| class == types::complex() || is_real(class)) && !self.often_fails())
            .then_some(())?;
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
            // Elsewhere the C compiler may have fused CPython's products into its sums.
            (Binary::Multiply, Some(b), Some(d)) if cfg!(target_arch = "x86_64") => {
                let [ac, bd, ad, bc] = [[a, c], [b, d], [a, d], [b, c]].map(|pair| self.float_op(Multiply, &pair));
                [self.float_op(Subtract, &[ac, bd]), self.float_op(Add, &[ad, bc])]
            }
            (Binary::Multiply, Some(b), None) => [self.float_op(Multiply, &[a, c]), self.float_op(Multiply, &[b, c])],
            (Binary::Multiply, None, Some(d)) => [self.float_op(Multiply, &[a, c]), self.float_op(Multiply, &[a, d])],
            _ => return None,
        };
        if op == Binary::Multiply {
            // CPython recovers infinities from a product of NaNs.
            self.guard_below(parts[0], f64::INFINITY);
        }
        Some(self.new_complex(parts))
    }

    pub(super) fn complex_magnitude(&mut self) -> Option<Val> {
        let parts = (!self.often_fails()).then(|| self.complex(0))??;
        let raw = self.call(helper!(numbers::hypot, Float).reading(Memory::NONE), &parts);
        self.guard_below(raw, f64::INFINITY);
        Some(self.new_float(raw))
    }
}
