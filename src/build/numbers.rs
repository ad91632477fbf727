//! Unboxing, floats, and arithmetic that mixes the kinds of number.

use backedge_runtime::arrays::Element;
use backedge_runtime::{Object, Type, api, numbers, types};

use super::Builder;
use super::value::{Boxed, Int, Known, Number, Range, Val};
use crate::bytecode::{Binary, Comparison, Operation};
use crate::code::Observed;
use crate::ir::{Condition, FloatOp, IntOp, Memory, NumberKind, Op, Reason, Unboxing, Value};

const FLOAT: Unboxing = Unboxing { kind: NumberKind::Float, non_negative: false };

pub fn is_integer(class: Type) -> bool {
    class == types::int() || class == types::bool()
}

pub fn is_real(class: Type) -> bool {
    is_integer(class) || class == types::float()
}

impl Builder<'_> {
    /// How to unbox ints like those that were seen, and the range that it gives.
    fn unboxing(&self, observed: &Observed) -> Option<(Unboxing, Range)> {
        let seen = observed.ints.map_or(Range::SIGNED, |(low, high)| Range(low, high));
        let is_trusted = self.is_trusted();
        // Ints that have come near the limit of one digit will probably pass it.
        let is_compact = is_trusted && seen.within(Range(Range::COMPACT.0 / 2, Range::COMPACT.1));
        let kinds = [
            (NumberKind::Compact, Range::COMPACT),
            (NumberKind::Signed, Range::SIGNED),
            (NumberKind::Unsigned, Range::UNSIGNED),
        ];
        let (kind, range) = kinds.into_iter().skip(usize::from(!is_compact)).find(|&(_, range)| seen.within(range))?;
        let non_negative = seen.0 >= 0 && (!self.is_wary() || kind == NumberKind::Unsigned);
        Some((Unboxing { kind, non_negative }, if non_negative { range.meet(Range::NATURAL) } else { range }))
    }

    /// Guards that an unsure number is what it is in the register, and returns it.
    pub(super) fn make_sure(&mut self, number: Number, observed: &Observed) -> Option<Number> {
        let object = number.boxed.value()?;
        let (unboxing, range) = match number.range {
            Some(known) => self.unboxing(observed).map(|(unboxing, range)| (unboxing, Some(range.hull(known))))?,
            None => (FLOAT, None),
        };
        range.is_none_or(Range::fits_word).then_some(())?;
        let raw = self.checked(Op::UnboxUnsure(unboxing), &[number.raw, object], Reason::Type);
        let sure = Number { raw, range, boxed: Boxed::Maybe(object), ..number };
        self.state.update(|val| {
            if matches!(*val, Val::Number(copy) if copy.id == number.id) {
                *val = Val::Number(sure);
            }
        });
        Some(sure)
    }

    /// `val`, whose class is known, with an int or float out of its box and a bool as an int.
    pub(super) fn unbox(&mut self, val: Val, observed: &Observed) -> Option<Val> {
        let (object, class) = match val {
            Val::Object(object, Known { class: Some(class), constant: None, nullable: false, .. }) => (object, class),
            Val::Bool(flag) => {
                let int = match self.known_flag(flag) {
                    Some(known) => self.int_constant(known.into()),
                    None => Int { raw: self.emit(Op::FlagToInt, &[flag]), range: Range(0, 1) },
                };
                return Some(self.new_int(int));
            }
            Val::Number(number) => return number.is_sure().then_some(val),
            _ => return self.range_of(val).map(|_| val),
        };
        let (raw, range) = if class == types::float() {
            (self.emit(Op::Unbox(FLOAT), &[object]), None)
        } else {
            let (unboxing, range) = self.unboxing(observed).filter(|_| class == types::int())?;
            (self.checked(Op::Unbox(unboxing), &[object], Reason::Overflow), Some(range))
        };
        let number = self.number(raw, range, Boxed::Yes(object));
        self.state.replace(object, number);
        Some(number)
    }

    /// The operand at `depth` as a number in a register, or a wide int.
    pub(super) fn numeric(&mut self, depth: usize) -> Option<Val> {
        let class = self.class(depth)?;
        let val = self.peek(depth);
        if is_real(class) { self.unbox(val, &self.observed(depth).unwrap_or_default()) } else { None }
    }

    /// Turns each of the top two entries that is of a subclass of int, such as an `IntEnum`, into a plain
    /// int, if both are numbers that take these methods from their bases. Gives the classes that they then have.
    pub(super) fn as_plain_ints(&mut self, classes: [Type; 2], methods: &[Object]) -> [Type; 2] {
        let is_like_int =
            |class: Type| !class.is_permanent() && methods.iter().all(|&name| class.inherits(types::int(), name));
        if !classes.into_iter().all(|class| is_real(class) || is_like_int(class)) || !self.is_trusted() {
            return classes;
        }
        [1, 0].map(|depth| match (classes[1 - depth], self.peek(depth)) {
            (class, val @ Val::Object(object, _)) if is_like_int(class) && !class.has_finalizer() => {
                let unboxing = Unboxing { kind: NumberKind::Compact, non_negative: false };
                let raw = self.checked(Op::Unbox(unboxing), &[object], Reason::Overflow);
                let int = self.new_int(Int { raw, range: Range::COMPACT });
                self.take_top(depth + 1);
                self.state.set(self.entry(depth), super::state::Slot::Dirty(int));
                self.let_go(val);
                types::int()
            }
            (class, _) => class,
        })
    }

    /// The operand at `depth`, if it is an int or a bool that fits a signed word.
    pub(super) fn int(&mut self, depth: usize) -> Option<Int> {
        let is_index = |(element, _): &(Element, Val)| matches!(element, Element::Signed(_) | Element::Unsigned(_));
        let int = self.numeric(depth).or_else(|| Some(self.scalar(depth).filter(is_index)?.1))?.int()?;
        Some(self.speculate(int, depth, Range::SIGNED)).filter(|int| int.range.within(Range::SIGNED))
    }

    /// A number as a float. An int is rounded as `float()` does, or must be `exact`.
    pub(super) fn as_float(&mut self, val: Val, exact: bool) -> Option<Value> {
        match (val, val.int()) {
            (Val::Number(Number { raw, range: None, .. }), _) => Some(raw),
            (_, Some(int))
                if int.range.within(Range::SIGNED) && !(exact && self.is_wary()) || int.range.within(Range::EXACT) =>
            {
                let int = if exact { self.guard_within(int, Range::EXACT, Reason::Overflow) } else { int };
                Some(match int.range.constant() {
                    Some(value) => self.float_constant(value as f64),
                    None => self.emit(Op::IntToFloat, &[int.raw]),
                })
            }
            _ => None,
        }
    }

    pub(super) fn float(&mut self, depth: usize) -> Option<Value> {
        let val = self.numeric(depth).or_else(|| Some(self.scalar(depth)?.1))?;
        self.as_float(val, false)
    }

    pub(super) fn float_op(&mut self, op: FloatOp, args: &[Value]) -> Value {
        self.emit(Op::FloatOp(op), args)
    }

    pub(super) fn compare_float_with(&mut self, op: Comparison, raw: Value, constant: f64) -> Value {
        if let Op::Float(bits) = self.out.graph.op(raw)
            && let Some(order) = f64::from_bits(bits).partial_cmp(&constant)
        {
            return self.flag(op.holds(order));
        }
        let constant = self.float_constant(constant);
        self.emit(Op::FloatCompare(op), &[raw, constant])
    }

    /// Compares the magnitude of a float with a positive constant. A NaN's is greater than any.
    pub(super) fn compare_magnitude(&mut self, op: Comparison, raw: Value, constant: f64) -> Value {
        let (magnitude, constant) = (self.emit(Op::Magnitude, &[raw]), self.word((constant.to_bits() << 1) as i64));
        self.compare_words(Condition::Unsigned(op), magnitude, constant)
    }

    /// Exits unless the magnitude of a float is below `limit`.
    pub(super) fn guard_below(&mut self, raw: Value, limit: f64) {
        let is_below = self.compare_magnitude(Comparison::Less, raw, limit);
        self.guard(is_below, true, Reason::Value);
    }

    /// Exits unless a float is finite. A sum or product is only if its operands are, so that stands for their guards.
    pub(super) fn guard_finite(&mut self, raw: Value) {
        let is_finite = self.compare_magnitude(Comparison::Less, raw, f64::INFINITY);
        let (guard, graph) = (self.checked(Op::Guard(true), &[is_finite], Reason::Value), &mut self.out.graph);
        let place = (self.block, self.state.snapshot);
        if let Op::FloatOp(FloatOp::Add | FloatOp::Subtract | FloatOp::Multiply) = graph.op(raw) {
            let guards = graph.insts[raw].args.iter().filter_map(|operand| self.finite_guards.remove(operand));
            for (earlier, _) in guards.filter(|&(_, earlier_place)| earlier_place == place) {
                let insts = &mut graph.blocks[self.block].insts;
                insts.iter().rposition(|&inst| inst == earlier).map(|index| insts.remove(index));
            }
        }
        self.finite_guards.insert(raw, (guard, place));
    }

    /// Whether an instruction has raised or failed its guards too often to assume that it will not.
    pub(super) fn often_fails(&self) -> bool {
        self.is_wary() || self.site().raised.get() > 0
    }

    /// Goes on where `flag` is false. Where it is true, the instruction raises an exception of this
    /// class, or perhaps does something else if there is none.
    pub(super) fn unless_raising(&mut self, flag: Value, class: Option<Object>, reason: Reason) {
        if self.site().raised.get() == 0 {
            return self.guard(flag, false, reason);
        }
        let op = self.state.top().instruction().op;
        self.fork(flag, false, |builder| {
            if class.and_then(|class| builder.pretend_to_raise(Type(class))).is_none() {
                builder.generic(op);
            }
        });
    }

    /// A binary operation on the top two entries, if they are numbers that fit registers.
    pub(super) fn arithmetic(&mut self, op: Binary, classes: [Type; 2]) -> Option<Val> {
        classes.into_iter().all(is_real).then_some(())?;
        if let (Val::Bool(left), Val::Bool(right), Binary::And | Binary::Or | Binary::Xor) =
            (self.peek(1), self.peek(0), op)
        {
            let (either, both) = (self.or(left, right), self.and(left, right));
            let not_both = self.not(both);
            return Some(Val::Bool(if op == Binary::Xor {
                self.and(either, not_both)
            } else if op == Binary::And {
                both
            } else {
                either
            }));
        }
        let left = self.numeric(1)?;
        if op == Binary::Modulo
            && is_integer(classes[0])
            && self.peek(0).constant().and_then(numbers::value) == Some(1 << 64)
        {
            return self.truncate(left);
        }
        let right = self.numeric(0)?;
        let are_ints = classes.into_iter().all(is_integer);
        if matches!(op, Binary::Divide | Binary::FloorDivide | Binary::Modulo) && self.site().raised.get() > 0 {
            let is_nonzero = self.is_nonzero_number(0)?;
            let is_zero = self.not(is_nonzero);
            self.unless_raising(is_zero, Some(api::PyExc_ZeroDivisionError), Reason::Value);
        }
        if are_ints && op != Binary::Divide {
            return self.int_arithmetic(op, left, right);
        }
        let (left, right) = (self.as_float(left, are_ints)?, self.as_float(right, are_ints)?);
        let raw = self.float_arithmetic(op, left, right)?;
        Some(self.new_float(raw))
    }

    pub(super) fn float_arithmetic(&mut self, op: Binary, left: Value, right: Value) -> Option<Value> {
        if matches!(op, Binary::Divide | Binary::FloorDivide | Binary::Modulo) {
            let is_nonzero = self.compare_float_with(Comparison::NotEqual, right, 0.0);
            self.guard(is_nonzero, true, Reason::Value);
        }
        let helper = match op {
            Binary::Add => return Some(self.float_op(FloatOp::Add, &[left, right])),
            Binary::Subtract => return Some(self.float_op(FloatOp::Subtract, &[left, right])),
            Binary::Multiply => return Some(self.float_op(FloatOp::Multiply, &[left, right])),
            // Dividing by a power of two is multiplying by its exact inverse.
            Binary::Divide
                if let Op::Float(bits) = self.out.graph.op(right)
                    && bits << 12 == 0
                    && f64::from_bits(bits).is_normal()
                    && f64::from_bits(bits).recip().is_normal() =>
            {
                let inverse = self.float_constant(f64::from_bits(bits).recip());
                return Some(self.float_op(FloatOp::Multiply, &[left, inverse]));
            }
            Binary::Divide => return Some(self.float_op(FloatOp::Divide, &[left, right])),
            Binary::FloorDivide => helper!(numbers::float_floor_divide, Float),
            Binary::Modulo => helper!(numbers::float_modulo, Float),
            Binary::Power if !self.often_fails() => helper!(api::pow, Float),
            _ => return None,
        };
        let call = |builder: &mut Self| builder.call(helper.reading(Memory::NONE), &[left, right]);
        let raw = match (op == Binary::Power).then(|| self.square(left, right)).flatten() {
            Some((is_sure, square)) => self.unless(is_sure, square, call),
            None => call(self),
        };
        if op == Binary::Power {
            // Everything that Python treats specially gives an infinity or a NaN here.
            self.guard_finite(raw);
        }
        Some(raw)
    }

    /// If the exponent is 2: whether the C library's `pow` is sure to give the rounded product, and that product.
    /// Short of extreme magnitudes glibc's result is within 0.53 units in the last place, so no other float may be that near.
    fn square(&mut self, base: Value, exponent: Value) -> Option<(Value, Value)> {
        (self.out.graph.op(exponent) == Op::Float(2f64.to_bits()) && cfg!(target_env = "gnu")).then_some(())?;
        let square = self.float_op(FloatOp::Multiply, &[base, base]);
        let negated = self.float_op(FloatOp::Negate, &[square]);
        let (error, margin) = (self.float_op(FloatOp::MultiplyAdd, &[base, base, negated]), self.float_constant(1.08));
        let furthest = self.float_op(FloatOp::MultiplyAdd, &[error, margin, square]);
        let is_clear = self.emit(Op::FloatCompare(Comparison::Equal), &[furthest, square]);
        let is_large = self.compare_float_with(Comparison::Greater, square, 1e-60);
        let is_small = self.compare_float_with(Comparison::Less, square, 1e60);
        let is_ordinary = self.and(is_large, is_small);
        Some((self.and(is_clear, is_ordinary), square))
    }

    pub(super) fn unary(&mut self, operation: Operation) -> Option<()> {
        if self.class(0).is_some_and(|class| backedge_runtime::arrays::scalar_element(class).is_some()) {
            return self
                .scalar_unary(FloatOp::Negate, 0)
                .filter(|_| operation == Operation::Negate)
                .and_then(|result| self.give(1, result));
        }
        let is_int = self.is_class(0, types::int());
        let result = match self.numeric(0) {
            Some(Val::Number(Number { raw, range: None, .. })) if operation == Operation::Negate => {
                let raw = self.float_op(FloatOp::Negate, &[raw]);
                Some(self.new_float(raw))
            }
            Some(val) if is_int => {
                let from = self.int_constant(if operation == Operation::Negate { 0 } else { -1 });
                let from = self.new_int(from);
                self.int_arithmetic(Binary::Subtract, from, val)
            }
            _ if operation == Operation::Negate => self.negated_complex(true),
            _ => None,
        };
        match result {
            Some(result) => self.give(1, result),
            None => is_int.then(|| self.attempt_operation(operation, Known::LEAF))?,
        }
    }

    /// Compares the operands at two depths, if they are numbers.
    pub(super) fn compare_numbers(&mut self, op: Comparison, depths: [usize; 2]) -> Option<Value> {
        let [left, right] = [self.numeric(depths[0])?, self.numeric(depths[1])?];
        self.compare_values(op, left, right).or_else(|| {
            // One is signed and the other is not.
            let (left, right) = (
                self.speculate(left.int()?, depths[0], Range::NATURAL),
                self.speculate(right.int()?, depths[1], Range::NATURAL),
            );
            self.compare_ints(op, left, right)
        })
    }

    pub(super) fn compare_values(&mut self, op: Comparison, left: Val, right: Val) -> Option<Value> {
        if let Some((left, right)) = left.int().zip(right.int()) {
            return self.compare_ints(op, left, right);
        }
        let args = [self.as_float(left, true)?, self.as_float(right, true)?];
        Some(self.emit(Op::FloatCompare(op), &args))
    }

    pub(super) fn is_nonzero_number(&mut self, depth: usize) -> Option<Value> {
        let val = match self.scalar(depth) {
            Some((_, val)) => val,
            None => self.numeric(depth)?,
        };
        let zero = self.int_constant(0);
        let zero = self.new_int(zero);
        self.compare_values(Comparison::NotEqual, val, zero)
    }

    pub(super) fn absolute(&mut self, val: Val) -> Option<Val> {
        let Val::Number(number) = val else { return None };
        let Some(int) = val.int() else {
            let raw = self.float_op(FloatOp::Abs, &[number.raw]);
            return Some(self.new_float(raw));
        };
        if int.range.0 >= 0 {
            return Some(val);
        }
        let int = self.guard_within(int, Range(-i128::from(i64::MAX), i64::MAX.into()), Reason::Overflow);
        let zero = self.int_constant(0);
        let (is_negative, negated) =
            (self.compare_ints(Comparison::Less, int, zero)?, self.int_op(IntOp::Subtract, zero.raw, int.raw));
        let raw = self.select(is_negative, negated, int.raw);
        let boxed = number
            .boxed
            .value()
            .map_or(Boxed::No, |object| Boxed::Maybe(self.select(is_negative, self.common.unboxed, object)));
        Some(self.number(raw, Some(Range(0, int.range.1.max(-int.range.0))), boxed))
    }

    /// A float as an int, rounded by `rounding` and then truncated.
    pub(super) fn float_to_int(&mut self, raw: Value, rounding: Option<FloatOp>) -> Option<Val> {
        const LIMIT: i128 = 1 << 62;
        (!self.often_fails()).then(|| self.guard_below(raw, LIMIT as f64))?;
        let rounded = rounding.map_or(raw, |rounding| self.float_op(rounding, &[raw]));
        let raw = self.emit(Op::FloatToInt, &[rounded]);
        Some(self.new_int(Int { raw, range: Range(-LIMIT, LIMIT) }))
    }

    /// `min` or `max` of the top `count` entries, if they are all ints or all floats.
    pub(super) fn extreme(&mut self, op: Comparison, count: usize) -> Option<Val> {
        let class = self.class(0).filter(|&class| class == types::int() || class == types::float())?;
        if !(0..count).all(|depth| self.is_class(depth, class)) {
            return (count == 2).then(|| self.extreme_of_two(op))?;
        }
        let numbers: Option<Vec<Number>> = (0..count)
            .rev()
            .map(|depth| if let Val::Number(number) = self.numeric(depth)? { Some(number) } else { None })
            .collect();
        let mut numbers = numbers?.into_iter();
        let first = Val::Number(numbers.next()?);
        numbers.try_fold(first, |best, next| {
            let (is_better, Val::Number(best)) = (self.compare_values(op, Val::Number(next), best)?, best) else {
                return None;
            };
            let raw = self.select(is_better, next.raw, best.raw);
            let pick = if op == Comparison::Less { i128::min } else { i128::max };
            let range = next.range.zip(best.range).map(|(a, b)| Range(pick(a.0, b.0), pick(a.1, b.1)));
            let [a, b] = [next, best].map(|number| number.boxed.value().unwrap_or(self.common.unboxed));
            let boxed = match (next.boxed, best.boxed) {
                _ if range.is_some_and(|range| range.within(Range::SMALL)) => Boxed::No,
                (Boxed::No, Boxed::No) => Boxed::No,
                (Boxed::Yes(_), Boxed::Yes(_)) => Boxed::Yes(self.select(is_better, a, b)),
                _ => Boxed::Maybe(self.select(is_better, a, b)),
            };
            Some(self.number(raw, range, boxed))
        })
    }

    /// For an int and a float, the result has either type, so each gets a path.
    fn extreme_of_two(&mut self, op: Comparison) -> Option<Val> {
        let entries = self.operands;
        let is_better = (entries == 4).then(|| self.compare_numbers(op, [0, 1]))??;
        self.fork(is_better, false, |builder| {
            let second = builder.peek(0);
            builder.give(entries, second);
        });
        Some(self.peek(1))
    }
}
