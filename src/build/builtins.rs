//! Built-in functions that need no call, or no true frame.

use backedge_runtime::layout::BUILTIN_SELF;
use backedge_runtime::{Type, abstract_classes, formats, heap, numbers, plain, sums, text, types};

use super::Builder;
use super::calls::Arguments;
use super::text::CODE_POINTS;
use super::value::{Int, Known, Range, Val};
use crate::bytecode::{Binary, Comparison};
use crate::code::{Detail, Seen, Special};
use crate::ir::{Callee, FloatOp, Memory, Op, Reason, Rep, Value};

impl Builder<'_> {
    pub(super) fn call_builtin(&mut self, class: Type, arguments: Arguments) -> Option<()> {
        let seen = self.builtin_of(class)?;
        let Detail::Builtin(definition, origin) = &seen.detail else { return None };
        if let Some(()) = self.call_replacement(&seen, arguments) {
            return Some(());
        }
        let (name, count) = (definition.name(), arguments.count);
        let is_function = super::quiet::MODULES.contains(&&**origin);
        let result = match &**origin {
            _ if class == types::method_descriptor() => return self.call_descriptor(*definition, origin, arguments),
            "builtins" if name == "sorted" => self.sorted(arguments),
            _ if !arguments.names.is_empty() => None,
            "builtins"
                if count == 1
                    && Special::BUILTINS.contains(&name)
                    && let Some((function, link)) = Special::of_builtin(name, self.class(0)?) =>
            {
                let receiver = self.peek(0);
                return self.call_method(function, &[receiver], &[], link, self.operands);
            }
            "builtins" => self.builtin_function(name, count),
            "math" => self.math_function(name, count),
            "_operator" => self.operator_function(name, count),
            "_bisect" => self.bisect_function(name, count),
            "_heapq" => self.heap_function(name, count),
            "backedge" if name == "recall" => {
                return self.is_class(2, types::dict()).then(|| self.get_from_dict(2, false))?;
            }
            "type" => self.allocate(count),
            _ if is_function => None,
            _ => return self.call_bound_builtin(*definition, origin, arguments),
        };
        let result = result.or_else(|| is_function.then(|| self.call_quietly([origin, name], arguments, None))?)?;
        self.give(self.operands, result)
    }

    fn operator_function(&mut self, name: &str, count: usize) -> Option<Val> {
        match count {
            1 => (name == "index" && self.is_class(0, types::int())).then(|| self.peek(0)),
            2 if self.site().raised.get() == 0 => {
                let (op, classes) = (Binary::named(name.trim_end_matches('_'))?, [self.class(1)?, self.class(0)?]);
                self.arithmetic(op, classes)
            }
            _ => None,
        }
    }

    fn bisect_function(&mut self, name: &str, count: usize) -> Option<Val> {
        let is_search = name.starts_with("bisect_") && (count == 2 || count == 4);
        (is_search && self.is_class(count - 1, types::list()) && self.is_trusted()).then_some(())?;
        let len = self.len(count - 1)?;
        let bounds = if count == 4 { [self.int(1)?.raw, self.int(0)?.raw] } else { [self.common.zero, len.raw] };
        let args = [
            self.object_at(count - 1),
            self.object_at(count - 2),
            bounds[0],
            bounds[1],
            self.word((name == "bisect_right").into()),
        ];
        let raw = self.call(helper!(heap::bisect, Word).reading(Memory::LISTS), &args);
        let position = self.guard_within(Int { raw, range: Range::SIGNED }, Range::LENGTH, Reason::Key);
        Some(self.new_int(position))
    }

    fn builtin_function(&mut self, name: &str, count: usize) -> Option<Val> {
        Some(match (name, count) {
            ("len", 1) => self.len(0).map(|len| self.new_int(len))?,
            ("abs", 1) => match self.numeric(0) {
                Some(val) => self.absolute(val)?,
                None => self.complex_magnitude().or_else(|| self.scalar_unary(FloatOp::Abs, 0))?,
            },
            ("min" | "max", 2..) => {
                let op = if name == "min" { Comparison::Less } else { Comparison::Greater };
                self.scalar_extreme(op, count).or_else(|| self.extreme(op, count))?
            }
            ("min" | "max", 1) if self.is_trusted() && self.site().raised.get() == 0 => {
                let args = [self.collection()?, self.word((name == "max").into())];
                Val::Object(
                    self.checked(Op::Call(helper!(sums::extreme, Object)), &args, Reason::Type),
                    Known::ANYTHING,
                )
            }
            ("sum", 1) if self.result_type() == Some(types::int()) && self.is_trusted() => {
                let raw = self.sum(helper!(sums::of_ints, Word))?;
                self.guard_differs(raw, i64::MIN, Reason::Type);
                self.new_int(Int { raw, range: Range::SIGNED })
            }
            ("sum", 1) if self.result_type() == Some(types::float()) && self.is_trusted() => {
                let raw = self.sum(helper!(sums::of_floats, Float))?;
                let has_failed = self.emit(Op::FloatCompare(Comparison::NotEqual), &[raw, raw]);
                self.guard(has_failed, false, Reason::Type);
                self.new_float(raw)
            }
            ("ord", 1) => self.point(0).map(|point| self.new_int(point))?,
            ("chr", 1) if !self.often_fails() => {
                let point = self.int(0)?;
                let point = self.speculate(point, 0, Range::BYTE);
                let point = self.guard_within(point, CODE_POINTS, Reason::Value);
                self.new_character(point)
            }
            ("divmod", 2) if !self.often_fails() => {
                let (dividend, divisor) = (self.numeric(1)?.int()?, self.numeric(0)?.int()?);
                let parts = self.divide(dividend, divisor)?.map(|int| self.new_int(int));
                self.new_tuple(&parts)
            }
            ("round", 1) => self.rounded(Some(FloatOp::Nearest))?,
            ("round", 2) if self.is_class(1, types::float()) && self.is_trusted() => {
                let args = [self.float(1)?, self.int(0)?.raw];
                let raw = self.call(helper!(formats::round, Float).reading(Memory::NONE), &args);
                let has_failed = self.emit(Op::FloatCompare(Comparison::NotEqual), &[raw, raw]);
                self.guard(has_failed, false, Reason::Value);
                self.new_float(raw)
            }
            ("pow", 2) if self.site().raised.get() == 0 => {
                let classes = [self.class(1)?, self.class(0)?];
                self.arithmetic(Binary::Power, classes)?
            }
            ("pow", 3) if !self.often_fails() && (0..3).all(|depth| self.is_class(depth, types::int())) => {
                let (base, exponent, modulus) = (self.int(2)?, self.int(1)?, self.int(0)?);
                let (exponent, modulus) = (
                    self.guard_within(exponent, Range::NATURAL, Reason::Value),
                    self.guard_within(modulus, Range::POSITIVE, Reason::Value),
                );
                let raw = self.call(
                    helper!(numbers::modular_power, Word).reading(Memory::NONE),
                    &[base.raw, exponent.raw, modulus.raw],
                );
                self.new_int(Int { raw, range: Range(0, modulus.range.1 - 1) })
            }
            ("isinstance", 2) => {
                let Some(class) = (!self.has_abstract_class()).then(|| self.class(1)).flatten() else {
                    return self.ask(helper!(plain::is_instance, Word), 2).map(Val::Bool);
                };
                let answer = (!self.is_approximate(1)).then(|| self.is_subclass(class, 0))??;
                Val::Bool(self.flag(answer))
            }
            ("hasattr", 2) | ("getattr", 2 | 3) => {
                let name = self
                    .peek(count - 2)
                    .constant()
                    .filter(|&name| name.ty() == types::str() && text::is_interned(name))?;
                self.prepare_quiet_lookup(count - 1, name).and_then(|()| self.attempt_call(Memory::NONE))?
            }
            ("iter", 1) => self.iterator(0)?,
            ("iter", 2) if [types::function(), types::method(), types::builtin()].contains(&self.class(1)?) => {
                let fields = self.peek_all(2);
                self.new_record(types::callable_iterator(), &fields)
            }
            _ => return None,
        })
    }

    /// Whether the class on top of the stack, or one in a tuple there, has been one of `ABCMeta`.
    fn has_abstract_class(&mut self) -> bool {
        let val = self.peek(0);
        let items = self.items_of(val).unwrap_or_else(|| [val].into_iter().collect());
        let seen = self.observed(0).unwrap_or_default().cases;
        let known = items.into_iter().filter_map(|item| item.constant()?.as_type());
        known.chain(seen.iter().filter_map(Seen::as_class)).any(abstract_classes::is_abstract)
    }

    /// Whether the operand is a virtual iterator, whose real class could be another.
    pub(super) fn is_approximate(&mut self, depth: usize) -> bool {
        let val = self.peek(depth);
        self.as_virtual(val).is_some_and(|object| object.is_approximate())
    }

    /// The top of the stack as an int, after `rounding` if it is a float.
    pub(super) fn rounded(&mut self, rounding: Option<FloatOp>) -> Option<Val> {
        let val = match self.scalar(0) {
            Some((_, val)) if rounding.is_none() => val,
            _ => self.numeric(0)?,
        };
        if self.range_of(val).is_some() {
            Some(val)
        } else {
            self.as_float(val, false).and_then(|raw| self.float_to_int(raw, rounding))
        }
    }

    fn heap_function(&mut self, name: &str, count: usize) -> Option<Val> {
        (count > 0 && self.is_class(count - 1, types::list()) && self.is_trusted()).then_some(())?;
        let callee = match (name, count) {
            ("heappush", 2) => helper!(heap::push, Word),
            ("heappop", 1) => helper!(heap::pop, Object),
            ("heapreplace" | "heappushpop", 2) => helper!(heap::replace, Object),
            _ => return None,
        };
        let mut args = self.objects(count);
        args.extend((callee.result == Rep::Object && count == 2).then(|| self.word((name == "heappushpop").into())));
        let result = self.checked(Op::Call(callee.writing(Memory::LISTS)), &args, Reason::Key);
        Some(if name == "heappush" { self.none() } else { Val::Object(result, Known::ANYTHING) })
    }

    /// The top of the stack, if `sums` can go through it. A view that has not been made is its dict.
    fn collection(&mut self) -> Option<Value> {
        // The dict could be the globals.
        if self.class(0).filter(|&class| sums::can_sum(class))? == types::dict_values() {
            self.write_back_globals();
        }
        Some(self.dict_of_view(0).unwrap_or_else(|| self.object_at(0)))
    }

    fn sum(&mut self, helper: Callee) -> Option<Value> {
        let items = self.collection()?;
        Some(self.call(helper.reading(Memory::LISTS | Memory::TABLES | Memory::GLOBALS), &[items]))
    }

    /// The object that a bound built-in method, which is the callable, belongs to.
    pub(super) fn bound_receiver(&mut self) -> Value {
        let callable = self.object_at(self.operands - 1);
        self.load_object(callable, BUILTIN_SELF, Memory::NONE)
    }
}
