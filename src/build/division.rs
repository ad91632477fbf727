//! Floored division of ints in words, and its remainder.

use backedge_runtime::numbers;

use super::Builder;
use super::value::{Int, Range, Val};
use crate::bytecode::Comparison;
use crate::ir::{Condition, IntOp, Memory, Op, Reason, Value};

impl Builder<'_> {
    /// `left % modulus`, for a constant modulus of 2^64.
    pub(super) fn truncate(&mut self, left: Val) -> Option<Val> {
        // The same bits now mean another number, so what is learnt of one must not be taken for the other.
        let low = self.low_word(left)?;
        let raw = self.int_op_with(IntOp::And, low, -1);
        Some(self.new_int(Int { raw, range: Range::UNSIGNED }))
    }

    pub(super) fn wide_modulo(&mut self, left: Val, range: Range, modulus: Int) -> Option<Int> {
        let modulus = Some(self.speculate(modulus, 0, Range::POSITIVE)).filter(|modulus| modulus.range.0 > 0)?;
        let raw = if let Some(power) = modulus.range.constant().filter(|&modulus| modulus.count_ones() == 1) {
            let low = self.low_word(left)?;
            self.int_op_with(IntOp::And, low, (power - 1) as i64)
        } else {
            let [low, high] = (range.0 > -i128::MAX && range.1 < i128::MAX).then(|| self.both_words(left))??;
            self.call(helper!(numbers::wide_modulo, Word).reading(Memory::NONE), &[low, high, modulus.raw])
        };
        Some(Int { raw, range: Range(0, modulus.range.1 - 1) })
    }

    /// The floored quotient and the remainder. `divisor` is the top of the stack.
    pub(super) fn divide(&mut self, dividend: Int, divisor: Int) -> Option<[Int; 2]> {
        let divisor = self.speculate(divisor, 0, Range::POSITIVE);
        if divisor.range.0 <= 0 {
            return self.divide_signed(dividend, divisor);
        }
        let (Range(low, high), Range(least, most)) = (dividend.range, divisor.range);
        let quotient_range =
            Range(low.div_euclid(least).min(low.div_euclid(most)), high.div_euclid(least).max(high.div_euclid(most)));
        let remainder_range = Range(0, if low >= 0 { high.min(most - 1) } else { most - 1 });
        let [quotient, remainder] = if least == most && most.count_ones() == 1 {
            let shift = if low >= 0 { IntOp::ShiftRightUnsigned } else { IntOp::ShiftRight };
            [
                self.int_op_with(shift, dividend.raw, most.trailing_zeros().into()),
                self.int_op_with(IntOp::And, dividend.raw, (most - 1) as i64),
            ]
        } else if let Some(results) = self.divide_short(dividend, divisor) {
            results
        } else {
            // Flooring a negative number is truncating its complement.
            let dividend = self.speculate(dividend, 1, Range::NATURAL);
            let sign = (dividend.range.0 < 0).then(|| self.int_op_with(IntOp::ShiftRight, dividend.raw, 63));
            let magnitude = sign.map_or(dividend.raw, |sign| self.int_op(IntOp::Xor, dividend.raw, sign));
            let narrow = Range(0, u32::MAX.into());
            let is_narrow = least != most
                && self.speculate(dividend, 1, narrow).range.within(narrow)
                && self.speculate(divisor, 0, narrow).range.within(narrow);
            let truncated = if least == most && high <= i64::MAX.into() && most <= i64::MAX.into() {
                // For n < 2^63 and d <= 2^bits, n / d is n * ceil(2^(63 + bits) / d) >> (63 + bits).
                let bits = (most as u128).next_power_of_two().trailing_zeros();
                let high = self.int_op_with(
                    IntOp::MultiplyHighUnsigned,
                    magnitude,
                    (1u128 << (63 + bits)).div_ceil(most as u128) as i64,
                );
                self.int_op_with(IntOp::ShiftRightUnsigned, high, i64::from(bits) - 1)
            } else {
                self.int_op(if is_narrow { IntOp::DivideNarrow } else { IntOp::DivideUnsigned }, magnitude, divisor.raw)
            };
            let quotient = sign.map_or(truncated, |sign| self.int_op(IntOp::Xor, truncated, sign));
            let remainder = if sign.is_none() && least != most {
                self.int_op(
                    if is_narrow { IntOp::RemainderNarrow } else { IntOp::RemainderUnsigned },
                    magnitude,
                    divisor.raw,
                )
            } else {
                let product = self.int_op(IntOp::Multiply, quotient, divisor.raw);
                self.int_op(IntOp::Subtract, dividend.raw, product)
            };
            [quotient, remainder]
        };
        Some([self.ranged(quotient, quotient_range), self.ranged(remainder, remainder_range)])
    }

    /// The same for a constant divisor, where the dividend is not negative and the two have at most 64 bits between them.
    fn divide_short(&mut self, dividend: Int, divisor: Int) -> Option<[Value; 2]> {
        let constant = divisor.range.constant().filter(|&constant| constant < 1 << 62)?;
        if dividend.range.within(Range(0, 2 * constant - 1)) {
            let (wraps, rest) = (
                self.compare_words(Condition::Signed(Comparison::GreaterOrEqual), dividend.raw, divisor.raw),
                self.int_op(IntOp::Subtract, dividend.raw, divisor.raw),
            );
            return Some([self.emit(Op::FlagToInt, &[wraps]), self.select(wraps, rest, dividend.raw)]);
        }
        let short = Range(0, i128::from(u64::MAX) / constant);
        let seen = self.observed(1).and_then(|observed| observed.ints).filter(|_| self.is_trusted());
        (dividend.range.within(short) || seen.is_some_and(|(low, high)| low >= 0 && high <= short.1 / 16))
            .then_some(())?;
        self.guard_within(dividend, short, Reason::Value);
        // With m = ceil(2^64 / d), n * m is 2^64 * n / d and less than n more. That is less than 2^64 / d more,
        // so its high word is the quotient, and its low word times d has the remainder as its high word.
        let inverse = (1u128 << 64).div_ceil(constant as u128) as i64;
        let [quotient, fraction] =
            [IntOp::MultiplyHighUnsigned, IntOp::Multiply].map(|op| self.int_op_with(op, dividend.raw, inverse));
        Some([quotient, self.int_op(IntOp::MultiplyHighUnsigned, fraction, divisor.raw)])
    }

    fn divide_signed(&mut self, dividend: Int, divisor: Int) -> Option<[Int; 2]> {
        (dividend.range.hull(divisor.range).within(Range::SIGNED) && !self.is_wary()).then_some(())?;
        self.guard_differs(divisor.raw, 0, Reason::Value);
        self.guard_differs(dividend.raw, i64::MIN, Reason::Overflow);
        let (quotient, remainder) = (
            self.int_op(IntOp::Divide, dividend.raw, divisor.raw),
            self.int_op(IntOp::Remainder, dividend.raw, divisor.raw),
        );
        let (signs, zero) = (self.int_op(IntOp::Xor, remainder, divisor.raw), self.word(0));
        let (differ, is_inexact) =
            (self.compare_words(Condition::Signed(Comparison::Less), signs, zero), self.is_nonzero(remainder));
        let rounded_up = self.and(differ, is_inexact);
        let (lower, larger) =
            (self.int_op_with(IntOp::Subtract, quotient, 1), self.int_op(IntOp::Add, remainder, divisor.raw));
        Some(
            [self.select(rounded_up, lower, quotient), self.select(rounded_up, larger, remainder)]
                .map(|raw| Int { raw, range: Range::SIGNED }),
        )
    }
}
