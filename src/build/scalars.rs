//! NumPy's scalars.
//!
//! Where NumPy would wrap round, warn or promote in any way that is not written here, a guard fails.

use backedge_runtime::arrays::{self, *};

use super::Builder;
use super::numbers::is_integer;
use super::value::{Int, Range, Val};
use crate::bytecode::{Binary, Comparison};
use crate::ir::{FloatOp, Kind, Memory, Op, Reason, Value};

const FLOAT64: Element = Element::Float(8);

pub(super) fn range_of(element: Element) -> Option<Range> {
    let bits = 8 * u32::from(element.bytes());
    match element {
        Element::Signed(_) => Some(Range(-(1 << (bits - 1)), (1 << (bits - 1)) - 1)),
        Element::Unsigned(_) => Some(Range(0, (1 << bits) - 1)),
        Element::Bool => Some(Range(0, 1)),
        Element::Float(_) => None,
    }
}

/// The type in which NumPy works on two scalars.
fn promote(a: Element, b: Element) -> Option<Element> {
    let holds = |wide, narrow| match (range_of(wide), range_of(narrow)) {
        (Some(wide), Some(narrow)) => narrow.within(wide),
        _ => wide == narrow || wide == FLOAT64,
    };
    [(a, b), (b, a)].into_iter().find(|&(wide, narrow)| holds(wide, narrow)).map(|(wide, _)| wide)
}

impl Builder<'_> {
    /// Rounds to a float type. Exits where single precision overflows or underflows.
    pub(super) fn fit_float(&mut self, raw: Value, element: Element) -> Option<Value> {
        if element == FLOAT64 {
            return Some(raw);
        }
        self.guard_below(raw, f32::MAX.into());
        self.guard_not_tiny(raw, f32::MIN_POSITIVE.into(), &[raw]);
        Some(self.float_op(FloatOp::Narrow, &[raw]))
    }

    /// Exits if the magnitude of `raw` is below `least`, unless that is because of a zero among `operands`.
    fn guard_not_tiny(&mut self, raw: Value, least: f64, operands: &[Value]) {
        let mut flags = vec![self.compare_magnitude(Comparison::GreaterOrEqual, raw, least)];
        flags.extend(operands.iter().map(|&operand| self.compare_float_with(Comparison::Equal, operand, 0.0)));
        flags.retain(|&flag| self.known_flag(flag) != Some(false));
        self.checked(Op::GuardAny, &flags, Reason::Value);
    }

    pub(super) fn new_scalar(&mut self, element: Element, number: Val) -> Option<Val> {
        Some(self.new_virtual(Kind::Scalar(element), arrays::scalar_type(element)?, &[number]))
    }

    /// The type and the value of the operand at `depth`, if it is a NumPy scalar.
    pub(super) fn scalar(&mut self, depth: usize) -> Option<(Element, Val)> {
        let element = arrays::scalar_element(self.class(depth)?)?;
        Some(match self.peek(depth) {
            Val::Virtual(id) => (element, self.state.virtuals[id].fields[0]),
            val => {
                let object = self.object(val);
                (element, self.load_number(object, SCALAR_VALUE, Memory::NONE, element))
            }
        })
    }

    /// The top two entries, of which at least one is a scalar, in the type that NumPy works in.
    fn scalar_operands(&mut self) -> Option<(Element, [Val; 2])> {
        let scalars = [self.scalar(1), self.scalar(0)];
        let element = match scalars {
            [Some((a, _)), Some((b, _))] => promote(a, b)?,
            [Some((element, _)), None] | [None, Some((element, _))] => {
                let is_weak_int = self.class(usize::from(scalars[0].is_none())).is_some_and(is_integer);
                if is_weak_int || range_of(element).is_none() { element } else { FLOAT64 }
            }
            [None, None] => return None,
        };
        let mut operand = |depth: usize| {
            let (is_weak, val) =
                (scalars[1 - depth].is_none(), scalars[1 - depth].map(|(_, val)| val).or_else(|| self.numeric(depth))?);
            Some(match range_of(element) {
                Some(range) => {
                    let int = self.guard_within(val.int()?, range, Reason::Overflow);
                    self.new_int(int)
                }
                None => {
                    let raw = self.as_float(val, true)?;
                    let raw = if is_weak { self.fit_float(raw, element)? } else { raw };
                    self.new_float(raw)
                }
            })
        };
        Some((element, [operand(1)?, operand(0)?]))
    }

    pub(super) fn scalar_arithmetic(&mut self, op: Binary) -> Option<()> {
        (!self.often_fails()).then_some(())?;
        let (mut element, [left, right]) = self.scalar_operands()?;
        let is_bitwise = matches!(op, Binary::And | Binary::Or | Binary::Xor);
        (element != Element::Bool || is_bitwise && self.scalar(0).is_some() && self.scalar(1).is_some())
            .then_some(())?;
        let number = match range_of(element).filter(|_| op != Binary::Divide) {
            Some(range) => {
                let right = if matches!(op, Binary::LeftShift | Binary::RightShift) {
                    self.guard_within(right.int()?, Range(0, 8 * i128::from(element.bytes()) - 1), Reason::Value)
                } else {
                    right.int()?
                };
                let right = self.new_int(right);
                let int = (op != Binary::Power || right.int()?.range.constant() == Some(2))
                    .then(|| self.int_arithmetic(op, left, right))??
                    .int()?;
                let int = self.guard_within(int, range, Reason::Overflow);
                self.new_int(int)
            }
            None => {
                element = if range_of(element).is_some() { FLOAT64 } else { element };
                let is_exact = matches!(op, Binary::Add | Binary::Subtract);
                (is_exact || matches!(op, Binary::Multiply | Binary::Divide) || element == FLOAT64).then_some(())?;
                let operands = [self.as_float(left, true)?, self.as_float(right, true)?];
                let raw = self.float_arithmetic(op, operands[0], operands[1])?;
                if op == Binary::FloorDivide {
                    let quotient = self.float_op(FloatOp::Divide, &operands);
                    self.guard_finite(quotient);
                    self.guard_not_tiny(quotient, f64::MIN_POSITIVE, &operands);
                }
                if element == FLOAT64 {
                    self.guard_finite(raw);
                    if !is_exact && !matches!(op, Binary::Modulo | Binary::FloorDivide) {
                        self.guard_not_tiny(raw, f64::MIN_POSITIVE, &operands);
                    }
                }
                let raw = self.fit_float(raw, element)?;
                self.new_float(raw)
            }
        };
        let result = self.new_scalar(element, number)?;
        self.give(2, result)
    }

    pub(super) fn scalar_comparison(&mut self, op: Comparison, to_bool: bool) -> Option<()> {
        let (_, [left, right]) = (!self.is_wary()).then(|| self.scalar_operands())??;
        let flag = self.compare_values(op, left, right)?;
        let number = self.unbox(Val::Bool(flag), &crate::code::Observed::default())?;
        let result = if to_bool { Val::Bool(flag) } else { self.new_scalar(Element::Bool, number)? };
        self.give(2, result)
    }

    /// Negates the scalar at `depth`, or takes its magnitude.
    pub(super) fn scalar_unary(&mut self, op: FloatOp, depth: usize) -> Option<Val> {
        let (element, Val::Number(number)) =
            self.scalar(depth).filter(|&(element, _)| element != Element::Bool && !self.is_wary())?
        else {
            return None;
        };
        let result = match (range_of(element), op) {
            (None, _) => {
                let raw = self.float_op(op, &[number.raw]);
                self.new_float(raw)
            }
            (Some(range), _) => {
                let zero = self.new_int(Int { raw: self.common.zero, range: Range(0, 0) });
                let int = if op == FloatOp::Abs {
                    self.absolute(Val::Number(number))
                } else {
                    self.int_arithmetic(Binary::Subtract, zero, Val::Number(number))
                }?
                .int()?;
                let int = self.guard_within(int, range, Reason::Overflow);
                self.new_int(int)
            }
        };
        self.new_scalar(element, result)
    }

    /// `min` or `max` of two values, of which at least one is a scalar.
    pub(super) fn scalar_extreme(&mut self, op: Comparison, count: usize) -> Option<Val> {
        let (_, [first, second]) = (count == 2 && !self.is_wary()).then(|| self.scalar_operands())??;
        let is_better = self.compare_values(op, second, first)?;
        self.fork(is_better, false, |builder| {
            let second = builder.peek(0);
            builder.give(builder.operands, second);
        });
        Some(self.peek(1))
    }
}
