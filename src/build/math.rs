//! The functions of `math` that need no call of CPython.

use backedge_runtime::{api, numbers};

use super::Builder;
use super::numbers::is_integer;
use super::value::{Int, Range, Val};
use crate::bytecode::{Binary, Comparison};
use crate::ir::{Callee, FloatOp, Memory, Op, Reason, Rep, Value};

impl Builder<'_> {
    pub(super) fn math_function(&mut self, name: &str, count: usize) -> Option<Val> {
        (!self.often_fails()).then_some(())?;
        match (name, count) {
            ("floor", 1) => self.rounded(Some(FloatOp::Floor)),
            ("ceil", 1) => self.rounded(Some(FloatOp::Ceil)),
            ("trunc", 1) => self.numeric(0).and_then(|_| self.rounded(None)),
            ("isnan" | "isinf" | "isfinite", 1) => self.classify(name).map(Val::Bool),
            ("isqrt", 1) => self.on_naturals(helper!(numbers::square_root, Word), 1),
            ("gcd", 2) => self.on_naturals(helper!(numbers::common_divisor, Word), 2),
            (_, 1) => self.of_one_float(name).map(|raw| self.new_float(raw)),
            (_, 2) => self.of_two_floats(name).map(|raw| self.new_float(raw)),
            _ => None,
        }
    }

    fn classify(&mut self, name: &str) -> Option<Value> {
        let argument = self.float(0)?;
        let magnitude = self.float_op(FloatOp::Abs, &[argument]);
        Some(match name {
            "isnan" => self.emit(Op::FloatCompare(Comparison::NotEqual), &[argument, argument]),
            "isinf" => self.compare_float_with(Comparison::Equal, magnitude, f64::INFINITY),
            _ => self.compare_float_with(Comparison::Less, magnitude, f64::INFINITY),
        })
    }

    /// Calls a helper on ints that are not negative. Its result is no greater than the greatest of them.
    fn on_naturals(&mut self, helper: Callee, count: usize) -> Option<Val> {
        let natural = |depth| {
            let int = self.int(depth)?;
            Some(self.speculate(int, depth, Range::NATURAL)).filter(|int| int.range.0 >= 0)
        };
        let ints: Vec<Int> = (0..count).rev().map(natural).collect::<Option<_>>()?;
        let raw = self.call(helper.reading(Memory::NONE), &ints.iter().map(|int| int.raw).collect::<Vec<_>>());
        Some(self.new_int(Int { raw, range: Range(0, ints.iter().map(|int| int.range.1).max()?) }))
    }

    /// The operand at `depth` as the argument of a function. The logarithm of a large int goes its own way.
    fn argument(&mut self, name: &str, depth: usize) -> Option<Value> {
        if name.starts_with("log") && self.class(depth).is_some_and(is_integer) {
            self.int(depth)?;
        }
        self.float(depth)
    }

    /// Calls the C library, and exits unless the result is finite.
    fn call_library(&mut self, function: usize, args: &[Value]) -> Value {
        let raw =
            self.call(Callee::new("a function of the C library", function, Rep::Float).reading(Memory::NONE), args);
        self.guard_finite(raw);
        raw
    }

    fn of_one_float(&mut self, name: &str) -> Option<Value> {
        let argument = self.argument(name, 0)?;
        Some(match name {
            "fabs" => self.float_op(FloatOp::Abs, &[argument]),
            "sqrt" => {
                let is_allowed = self.compare_float_with(Comparison::GreaterOrEqual, argument, 0.0);
                self.guard(is_allowed, true, Reason::Value);
                self.float_op(FloatOp::Sqrt, &[argument])
            }
            "radians" | "degrees" => {
                let half_turn = std::f64::consts::PI;
                let factor = self.float_constant(if name == "radians" { half_turn / 180.0 } else { 180.0 / half_turn });
                self.float_op(FloatOp::Multiply, &[argument, factor])
            }
            _ => self.call_library(numbers::math_function(name)?, &[argument]),
        })
    }

    fn of_two_floats(&mut self, name: &str) -> Option<Value> {
        ["atan2", "log", "pow"].contains(&name).then_some(())?;
        let args = [self.argument(name, 1)?, self.argument(name, 0)?];
        match name {
            "atan2" => Some(self.call_library(api::atan2 as *const () as usize, &args)),
            "pow" => self.float_arithmetic(Binary::Power, args[0], args[1]),
            _ => {
                let logarithm = numbers::math_function(name)?;
                let [of_value, of_base] = args.map(|argument| self.call_library(logarithm, &[argument]));
                self.float_arithmetic(Binary::Divide, of_value, of_base)
            }
        }
    }
}
