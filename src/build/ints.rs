//! Arithmetic on ints in words. Ranges decide which checks are needed.

use backedge_runtime::{numbers, types};

use super::Builder;
use super::value::{Int, Range, Val};
use crate::bytecode::{Binary, Comparison};
use crate::ir::{Condition, IntOp, Kind, Memory, Op, Reason, Value};

/// The range of the exact result of an operation that can overflow.
fn exact_range(op: Binary, Range(a, b): Range, Range(c, d): Range) -> Option<Range> {
    let corners = |c: i128, d: i128| {
        let products = [a.saturating_mul(c), a.saturating_mul(d), b.saturating_mul(c), b.saturating_mul(d)];
        Some(Range(*products.iter().min()?, *products.iter().max()?))
    };
    match op {
        Binary::Add => {
            Some(Range(a.saturating_add(c), b.saturating_add(d))).map(|sum| keep_saturated(sum, [a, c], [b, d]))
        }
        Binary::Subtract => exact_range(Binary::Add, Range(a, b), Range(d.saturating_neg(), c.saturating_neg())),
        Binary::Multiply => corners(c, d),
        Binary::LeftShift if c >= 0 && d < 64 => corners(1 << c, 1 << d),
        Binary::Or | Binary::Xor => {
            let ones = |magnitude: i128| u128::MAX.checked_shr(magnitude.leading_zeros()).unwrap_or(0) as i128;
            let all = ones([a, b, c, d].map(|bound| if bound < 0 { !bound } else { bound }).into_iter().max()?);
            Some(Range(if a < 0 || c < 0 { !all } else { 0 }, all))
        }
        _ => None,
    }
}

/// A bound that has saturated stands for anything beyond it, and so stays saturated.
fn keep_saturated(range: Range, lows: [i128; 2], highs: [i128; 2]) -> Range {
    Range(
        if lows.iter().any(|&low| low <= -i128::MAX) { i128::MIN } else { range.0 },
        if highs.contains(&i128::MAX) { i128::MAX } else { range.1 },
    )
}

fn machine_op(op: Binary) -> Option<IntOp> {
    Some(match op {
        Binary::Add => IntOp::Add,
        Binary::Subtract => IntOp::Subtract,
        Binary::Multiply => IntOp::Multiply,
        Binary::LeftShift => IntOp::ShiftLeft,
        Binary::Or => IntOp::Or,
        Binary::Xor => IntOp::Xor,
        _ => return None,
    })
}

impl Builder<'_> {
    pub(super) fn ranged(&mut self, raw: Value, range: Range) -> Int {
        range.constant().map_or(Int { raw, range }, |value| self.int_constant(value))
    }

    /// `int + constant`, which the caller knows to be in `range`.
    pub(super) fn offset(&mut self, int: Int, constant: i64, range: Range) -> Int {
        Int { raw: self.int_op_with(IntOp::Add, int.raw, constant), range }
    }

    pub(super) fn compare_ints(&mut self, op: Comparison, left: Int, right: Int) -> Option<Value> {
        let (Range(a, b), Range(c, d)) = (left.range, right.range);
        let possible = [
            (a < d, std::cmp::Ordering::Less),
            (a <= d && c <= b, std::cmp::Ordering::Equal),
            (b > c, std::cmp::Ordering::Greater),
        ];
        let can_be = |answer| possible.iter().any(|&(possible, order)| possible && op.holds(order) == answer);
        if can_be(true) != can_be(false) {
            return Some(self.flag(can_be(true)));
        }
        let both = left.range.hull(right.range);
        let condition = if both.within(Range::SIGNED) {
            Condition::Signed(op)
        } else {
            both.within(Range::UNSIGNED).then_some(Condition::Unsigned(op))?
        };
        let flag = self.compare_words(condition, left.raw, right.raw);
        self.comparisons.insert(flag, (op, left, right));
        Some(flag)
    }

    /// Narrows ranges on a path where `flag` is known.
    pub(super) fn assume(&mut self, flag: Value, holds: bool) {
        if self.out.graph.op(flag) == Op::Not {
            return self.assume(self.out.graph.insts[flag].args[0], !holds);
        }
        let Some(&(op, left, right)) = self.comparisons.get(&flag) else { return };
        let op = if holds { op } else { op.negated() };
        for (op, int, Range(low, high)) in [(op, left, right.range), (op.swapped(), right, left.range)] {
            let range = match op {
                Comparison::Less => Range(i128::MIN, high - 1),
                Comparison::LessOrEqual => Range(i128::MIN, high),
                Comparison::Greater => Range(low + 1, i128::MAX),
                Comparison::GreaterOrEqual => Range(low, i128::MAX),
                Comparison::Equal => Range(low, high),
                Comparison::NotEqual if low == high && low == int.range.0 => Range(low + 1, i128::MAX),
                Comparison::NotEqual => continue,
            };
            self.narrow(int, range);
        }
    }

    pub(super) fn narrow(&mut self, int: Int, range: Range) -> Int {
        if !int.range.within(range) {
            self.state.update(|val| match val {
                Val::Number(number) if number.raw == int.raw && number.is_sure() => {
                    number.range = number.range.map(|known| known.meet(range))
                }
                _ => {}
            });
        }
        Int { range: int.range.meet(range), ..int }
    }

    /// Exits unless `int` is in `range`.
    pub(super) fn guard_within(&mut self, int: Int, range: Range, reason: Reason) -> Int {
        let Range(low, high) = Range(range.0.max(int.range.0), range.1.min(int.range.1));
        if low > high {
            self.leave(reason);
        } else if !int.range.within(range) {
            // One unsigned comparison tests both ends.
            let low = if low == int.range.0 { low.min(0) } else { low };
            let (shifted, span) = (
                if low == 0 { int.raw } else { self.int_op_with(IntOp::Subtract, int.raw, low as i64) },
                self.word((high - low) as i64),
            );
            let is_within = self.compare_words(Condition::Unsigned(Comparison::LessOrEqual), shifted, span);
            self.guard(is_within, true, reason);
        }
        self.narrow(int, range)
    }

    /// `int`, guarded to be in `range` if the operand at `depth` has only been seen there.
    pub(super) fn speculate(&mut self, int: Int, depth: usize, range: Range) -> Int {
        let seen = self.observed(depth).and_then(|observed| observed.ints).filter(|_| !self.is_wary());
        if seen.is_some_and(|(low, high)| Range(low, high).within(range)) {
            self.guard_within(int, range, Reason::Value)
        } else {
            int
        }
    }

    /// The range of an int in a word, or of one that is still its operands.
    pub(super) fn range_of(&self, val: Val) -> Option<Range> {
        match self.as_virtual(val) {
            Some(object) if let Kind::Wide(op) = object.kind => {
                exact_range(op, self.range_of(object.fields[0])?, self.range_of(object.fields[1])?)
            }
            _ => Some(val.int()?.range),
        }
    }

    fn wide_parts(&self, val: Val) -> Option<(Binary, Val, Val)> {
        let object = self.as_virtual(val)?;
        if let Kind::Wide(op) = object.kind { Some((op, object.fields[0], object.fields[1])) } else { None }
    }

    /// The lowest 64 bits.
    pub(super) fn low_word(&mut self, val: Val) -> Option<Value> {
        let Some((op, left, right)) = self.wide_parts(val) else { return Some(val.int()?.raw) };
        let (left, right) = (self.low_word(left)?, self.low_word(right)?);
        Some(self.int_op(machine_op(op)?, left, right))
    }

    /// The lowest 128 bits, low word first.
    pub(super) fn both_words(&mut self, val: Val) -> Option<[Value; 2]> {
        let Some((op, left, right)) = self.wide_parts(val) else {
            let int = val.int()?;
            return Some([
                int.raw,
                if int.range.0 >= 0 { self.word(0) } else { self.int_op_with(IntOp::ShiftRight, int.raw, 63) },
            ]);
        };
        let ([a, a_high], [b, b_high]) = (self.both_words(left)?, self.both_words(right)?);
        let low = self.int_op(machine_op(op)?, a, b);
        let high = match op {
            Binary::Add | Binary::Subtract => {
                let (smaller, larger) = if op == Binary::Add { (low, a) } else { (a, b) };
                let carry = self.compare_words(Condition::Unsigned(Comparison::Less), smaller, larger);
                let (carry, high) = (self.emit(Op::FlagToInt, &[carry]), self.int_op(machine_op(op)?, a_high, b_high));
                self.int_op(machine_op(op)?, high, carry)
            }
            Binary::Multiply => {
                let mut high = self.int_op(IntOp::MultiplyHighUnsigned, a, b);
                for (low, other_high) in [(a, b_high), (b, a_high)] {
                    if self.out.graph.op(other_high) != Op::Word(0) {
                        let cross = self.int_op(IntOp::Multiply, low, other_high);
                        high = self.int_op(IntOp::Add, high, cross);
                    }
                }
                high
            }
            Binary::LeftShift => {
                let count = right.int()?.range.constant().filter(|&count| count > 0)? as i64;
                let (kept, carried) = (
                    self.int_op(IntOp::ShiftLeft, a_high, b),
                    self.int_op_with(IntOp::ShiftRightUnsigned, a, 64 - count),
                );
                self.int_op(IntOp::Or, kept, carried)
            }
            _ => self.int_op(machine_op(op)?, a_high, b_high),
        };
        Some([low, high])
    }

    /// The range of the results that the profile has seen.
    fn seen_results(&self) -> Option<Range> {
        self.site().result()?.ints.map(|(low, high)| Range(low, high))
    }

    /// An operation on two ints, each in a word or wide. `right` is the top of the stack.
    pub(super) fn int_arithmetic(&mut self, op: Binary, left: Val, mut right: Val) -> Option<Val> {
        if matches!(op, Binary::LeftShift | Binary::RightShift) && right.int()?.range.constant().is_none() {
            let count = self.speculate(right.int()?, 0, Range(0, 63));
            right = self.new_int(count);
        }
        let (a, b) = (self.range_of(left)?, self.range_of(right)?);
        let result = match op {
            Binary::And => {
                let mask = [a, b]
                    .into_iter()
                    .filter(|range| range.within(Range::UNSIGNED))
                    .map(|range| Range(0, range.1))
                    .min_by_key(|range| range.1);
                let range = mask.or(a.hull(b).within(Range::SIGNED).then_some(Range::SIGNED))?;
                let (left, right) = (self.low_word(left)?, self.low_word(right)?);
                Int { raw: self.int_op(IntOp::And, left, right), range }
            }
            Binary::RightShift => self.shift_right(left, a, right.int()?)?,
            Binary::Modulo if left.int().is_none() => self.wide_modulo(left, a, right.int()?)?,
            Binary::FloorDivide | Binary::Modulo => {
                self.divide(left.int()?, right.int()?)?[usize::from(op == Binary::Modulo)]
            }
            Binary::Power => return self.power(left, right.int()?),
            _ => return self.overflowing(op, left, right, exact_range(op, a, b)?),
        };
        Some(self.new_int(result))
    }

    fn overflowing(&mut self, op: Binary, left: Val, right: Val, range: Range) -> Option<Val> {
        let is_signed = |val: Val| val.int().is_some_and(|int| int.range.within(Range::SIGNED));
        let stays_signed = self.seen_results().is_none_or(|seen| seen.within(Range::SIGNED)) && !self.is_wary();
        let can_check = is_signed(left) && is_signed(right) && stays_signed;
        // A result that may need the top bit is checked instead, while none has: signed values mix better.
        let result = if range.within(Range::SIGNED) || range.within(Range::UNSIGNED) && !can_check {
            let (left, right) = (self.low_word(left)?, self.low_word(right)?);
            let raw = self.int_op(machine_op(op)?, left, right);
            self.ranged(raw, range)
        } else if can_check {
            let (left, mut right) = (left.int()?, right.int()?);
            if op == Binary::Multiply
                && let Some(product) = self.scale(left, right).or_else(|| self.scale(right, left))
            {
                return Some(self.new_int(product));
            }
            if op == Binary::LeftShift {
                right = self.guard_within(right, Range(0, 62), Reason::Overflow);
                let one = self.word(1);
                right.raw = self.int_op(IntOp::ShiftLeft, one, right.raw);
            }
            let checked = if op == Binary::LeftShift { IntOp::Multiply } else { machine_op(op)? };
            Int {
                raw: self.checked(Op::Checked(checked), &[left.raw, right.raw], Reason::Overflow),
                range: range.meet(Range::SIGNED),
            }
        } else {
            /// Each level of a wide int is computed again at each use.
            const MAX_PARTS: usize = 12;
            let mut parts = 0;
            let is_large = [left, right]
                .into_iter()
                .any(|val| self.state.contains(val, &mut |_| (parts += 1, parts > MAX_PARTS).1));
            return (!is_large).then(|| self.new_virtual(Kind::Wide(op), types::int(), &[left, right]));
        };
        Some(self.new_int(result))
    }

    /// Multiplies by a positive constant, if the products have been far from overflowing. The other factor is
    /// checked and not the product, which makes that sooner known and leaves room to add to it with no check.
    fn scale(&mut self, int: Int, factor: Int) -> Option<Int> {
        let constant = factor.range.constant().filter(|&constant| constant > 0 && int.range.0 >= 0)?;
        self.seen_results().filter(|seen| seen.1 < 1 << 56 && self.is_trusted())?;
        let int = self.guard_within(int, Range(0, (1 << 62) / constant), Reason::Overflow);
        let range = exact_range(Binary::Multiply, int.range, factor.range)?;
        Some(Int { raw: self.int_op(IntOp::Multiply, int.raw, factor.raw), range })
    }

    fn shift_right(&mut self, left: Val, Range(low, high): Range, count: Int) -> Option<Int> {
        let is_exact = low > -i128::MAX && high < i128::MAX && count.range.within(Range(0, 127));
        let range = is_exact.then(|| {
            Range((low >> count.range.0).min(low >> count.range.1), (high >> count.range.0).max(high >> count.range.1))
        })?;
        let raw = match left.int() {
            Some(int) if count.range.1 < 64 => {
                self.int_op(if low >= 0 { IntOp::ShiftRightUnsigned } else { IntOp::ShiftRight }, int.raw, count.raw)
            }
            _ => {
                let count = count.range.constant().filter(|&count| count > 0 && range.fits_word())? as i64;
                let [low, high] = self.both_words(left)?;
                if count >= 64 {
                    self.int_op_with(IntOp::ShiftRight, high, count - 64)
                } else {
                    let (kept, carried) = (
                        self.int_op_with(IntOp::ShiftRightUnsigned, low, count),
                        self.int_op_with(IntOp::ShiftLeft, high, 64 - count),
                    );
                    self.int_op(IntOp::Or, kept, carried)
                }
            }
        };
        Some(Int { raw, range })
    }

    fn power(&mut self, base: Val, exponent: Int) -> Option<Val> {
        if exponent.range.constant() == Some(2) {
            let range = self.range_of(base)?;
            return self.overflowing(
                Binary::Multiply,
                base,
                base,
                exact_range(Binary::Multiply, range, range)?.meet(Range::NATURAL),
            );
        }
        let base = base.int().filter(|base| base.range.hull(exponent.range).within(Range::SIGNED))?;
        (self.result_type() == Some(types::int()) && self.seen_results()?.within(Range::SIGNED)).then_some(())?;
        let raw = self.call(helper!(numbers::int_power, Word).reading(Memory::NONE), &[base.raw, exponent.raw]);
        self.guard_differs(raw, i64::MIN, Reason::Overflow);
        Some(self.new_int(Int { raw, range: Range::SIGNED }))
    }
}
