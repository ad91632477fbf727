//! Calls of built-in classes: conversions, ranges, iterators over iterators, and exceptions.

use super::Builder;
use super::calls::Arguments;
use super::iterators::{RANGE_BOUNDS, dict_views};
use super::numbers::is_real;
use super::value::{Int, Known, Range, Val};
use crate::bytecode::{Comparison, Op as Bytecode};
use crate::code::Seen;
use crate::ir::{Kind, Memory, Op, Reason, Value};
use backedge_runtime::layout::OBJECT_TYPE;
use backedge_runtime::{Type, dict, name, records, text, types};

impl Builder<'_> {
    /// Calls a built-in class.
    pub(super) fn call_class(&mut self, class: Type, arguments: Arguments) -> Option<()> {
        if let Some(()) = self.call_replacement(&Seen::of(class.0)?, arguments) {
            return Some(());
        }
        let result = self
            .make_iterable(class, arguments)
            .or_else(|| arguments.names.is_empty().then(|| self.convert(class, arguments.count))?)
            .or_else(|| {
                let (object, _) = self.call_quietly(["type", &class.name()], arguments, None)?.reference()?;
                Some(Val::Object(object, Known::of(class)))
            })?;
        self.give(self.operands, result)
    }

    fn convert(&mut self, class: Type, count: usize) -> Option<Val> {
        let from = if count == 1 { self.class(0) } else { None };
        if class == types::metatype() && count == 1 {
            return self.type_of_top(from);
        } else if class.is_exception() {
            let arguments = self.peek_all(count);
            return self.new_exception(class, &arguments);
        } else if class == types::complex()
            && count == 2
            && (0..2).all(|depth| self.class(depth).is_some_and(is_real))
            && let Some(parts) = self.float(1).zip(self.float(0))
        {
            return Some(self.new_complex(parts.into()));
        } else if class == types::str()
            && count == 1
            && let Some(digits) = self.digits()
        {
            return Some(digits);
        } else if class == types::bool() && count == 1 {
            return self.truth(0).map(Val::Bool);
        } else if from == Some(class) && (class.is_leaf() || class == types::tuple()) {
            return Some(self.peek(0));
        } else if class == types::list() && count == 1 && self.can_list_quietly(0)
            || class == types::tuple() && from == Some(types::list())
        {
            return self.copy_as(class);
        } else if class == types::dict() && from == Some(class) {
            return self.copy_dict(helper!(dict::rebuild, Object));
        } else if let Some(number) = from.and_then(|from| self.convert_number(class, from)) {
            return Some(number);
        }
        let is_quiet = match () {
            _ if class == types::bytes() && from == Some(types::bytearray()) => true,
            // With two arguments, a complex one is deprecated, and the warning runs Python code.
            _ if class == types::complex() && count == 2 => (0..2).all(|depth| self.class(depth).is_some_and(is_real)),
            _ if class.is_leaf() => {
                self.are_leaves((0..count).collect()) && (class != types::str() && class != types::bytes() || count < 2)
            }
            _ if class == types::bytearray() => {
                count == 0
                    || from.is_some_and(|from| [types::int(), types::bytes(), types::bytearray()].contains(&from))
            }
            _ if class.is_defaultdict() => count == 1 && from.is_some_and(|from| from.is_metatype()),
            _ => class == types::dict() && count == 0,
        };
        let (object, _) = is_quiet.then(|| self.attempt_call(Memory::NONE))??.reference()?;
        Some(Val::Object(object, Known::of(class)))
    }

    /// An exception that is about to be raised, and that will probably not have to be made.
    pub(super) fn new_exception(&mut self, class: Type, arguments: &[Val]) -> Option<Val> {
        let is_caught = self.ends_step(class, self.depth()).is_some() || self.catching_frame().is_some();
        (self.is_followed_by(Bytecode::Raise) && is_caught && class.takes_any_arguments())
            .then(|| self.new_virtual(Kind::Exception(class), class, arguments))
    }

    fn type_of_top(&mut self, class: Option<Type>) -> Option<Val> {
        match class {
            Some(class) => (!self.is_approximate(0)).then(|| self.constant(class.0, class.is_permanent())),
            None => {
                let object = self.object_at(0);
                Some(Val::Object(self.load_object(object, OBJECT_TYPE, Memory::SLOW), Known::ANYTHING))
            }
        }
    }

    fn convert_number(&mut self, class: Type, from: Type) -> Option<Val> {
        let is_number = is_real(from) || self.scalar(0).is_some();
        let parses = from == types::str() && (self.is_trusted() || self.site().raised.get() > 0);
        if class == types::int() && is_number {
            self.rounded(None)
        } else if class == types::float() && is_number {
            self.float(0).map(|raw| self.new_float(raw))
        } else if class == types::int()
            && parses
            && self
                .site()
                .result()?
                .ints
                .is_some_and(|(low, high)| Range(low, high).within(Range(0, 10i128.pow(18) - 1)))
        {
            let text = self.object_at(0);
            let raw = self.call(helper!(text::parse_int, Word).reading(Memory::NONE), &[text]);
            let has_failed = self.equals(raw, text::NOT_PARSED);
            self.unless_not_a_number(has_failed, text);
            Some(self.new_int(Int { raw, range: Range(0, 10i128.pow(18)) }))
        } else if class == types::float()
            && from == types::str()
            && let Some(value) =
                self.peek(0).constant().map(|text| text::parse_float(text)).filter(|value| !value.is_nan())
        {
            let raw = self.float_constant(value);
            Some(self.new_float(raw))
        } else if class == types::float() && parses {
            let text = self.object_at(0);
            let raw = self.call(helper!(text::parse_float, Float).reading(Memory::NONE), &[text]);
            let has_failed = self.emit(Op::FloatCompare(Comparison::NotEqual), &[raw, raw]);
            self.unless_not_a_number(has_failed, text);
            Some(self.new_float(raw))
        } else {
            None
        }
    }

    /// Goes on where the quick parser has not failed. Some of what it fails on is plainly no number.
    fn unless_not_a_number(&mut self, has_failed: Value, text: Value) {
        if self.site().raised.get() > 0 {
            let has_parsed = self.not(has_failed);
            let is_hopeless = self.unless(has_parsed, self.flag(false), |builder| {
                let answer = builder.call(helper!(text::is_no_number, Word).reading(Memory::NONE), &[text]);
                builder.is_nonzero(answer)
            });
            self.unless_raising(is_hopeless, Some(backedge_runtime::api::PyExc_ValueError), Reason::Value);
        }
        self.unless_raising(has_failed, None, Reason::Value);
    }

    /// `range`, and the classes of iterators over other iterators.
    fn make_iterable(&mut self, class: Type, arguments: Arguments) -> Option<Val> {
        let positional = arguments.count - arguments.names.len();
        let option = |name| match arguments.names {
            [] => Some(None),
            [only] if *only == name => Some(Some(arguments.depth(positional))),
            _ => None,
        };
        let iterators = |builder: &mut Self, first: usize| {
            let sources: Vec<Val> =
                (first..positional).map(|index| builder.iterator(arguments.depth(index))).collect::<Option<_>>()?;
            Some(builder.new_tuple(&sources))
        };
        let constant = |builder: &mut Self, value: usize| {
            let int = builder.int_constant(value as i128);
            builder.new_int(int)
        };
        let fields = if class == types::range() && arguments.names.is_empty() {
            return self.make_range(positional);
        } else if class == types::reversed() && arguments.count == 1 && positional == 1 {
            return self.reversed();
        } else if class == types::enumerate() && (1..=2).contains(&arguments.count) && positional > 0 {
            let index = match option(name!(c"start"))?.or((positional == 2).then_some(0)) {
                Some(depth) => {
                    let start = self.int(depth)?;
                    let start = self.guard_within(start, RANGE_BOUNDS, Reason::Overflow);
                    self.new_int(Int { range: start.range.hull(Range(0, i64::MAX.into())), ..start })
                }
                None => self.new_int(Int { raw: self.common.zero, range: Range(0, i64::MAX.into()) }),
            };
            vec![index, self.iterator(arguments.depth(0))?, self.blank_result(2), Val::Null, constant(self, 1)]
        } else if (class == types::zip() && positional > 0) || (class == types::map() && positional > 1) {
            let is_strict = match option(name!(c"strict"))? {
                Some(depth) => self.truth(depth).and_then(|flag| self.known_flag(flag))?,
                None => false,
            };
            match class == types::zip() {
                true => {
                    vec![
                        constant(self, positional),
                        iterators(self, 0)?,
                        self.blank_result(positional),
                        constant(self, is_strict.into()),
                    ]
                }
                false => vec![iterators(self, 1)?, self.peek(arguments.depth(0)), constant(self, is_strict.into())],
            }
        } else if class == types::filter() && arguments.count == 2 && positional == 2 {
            vec![self.peek(1), self.iterator(0)?]
        } else {
            return None;
        };
        Some(self.new_record(class, &fields))
    }

    fn make_range(&mut self, count: usize) -> Option<Val> {
        ((1..=3).contains(&count) && !self.often_fails()).then_some(())?;
        let mut bounds = [self.int_constant(0), self.int_constant(0), self.int_constant(1)];
        for (index, depth) in (usize::from(count == 1)..).zip((0..count).rev()) {
            let mut bound = self.int(depth)?;
            if index == 2 {
                bound = self.speculate(bound, depth, Range::POSITIVE);
                bound = self.speculate(bound, depth, Range(i128::MIN, -1));
                self.guard_differs(bound.raw, 0, Reason::Value);
            }
            bounds[index] = self.guard_within(bound, RANGE_BOUNDS, Reason::Overflow);
        }
        let fields = bounds.map(|int| self.new_int(int));
        Some(self.new_virtual(Kind::Range, types::range(), &fields))
    }

    fn reversed(&mut self) -> Option<Val> {
        let (class, val) = (self.class(0)?, self.peek(0));
        if class == types::list() || records::is_reversed_by_index(class) {
            let len = self.len(0)?;
            let last = self.offset(len, -1, Range(-1, Range::LENGTH.1));
            let fields = [self.new_int(last), val];
            return Some(self.new_record(
                if class == types::list() { types::list_reverse_iterator() } else { types::reversed() },
                &fields,
            ));
        } else if class != types::range() {
            let is_view = dict_views().iter().any(|&(view, _)| view == class);
            return (is_view || class == types::dict() || class.is_deque()).then(|| self.attempt_call(Memory::NONE))?;
        }
        let [start, stop, step] = self.range_bounds(val)?;
        (step.range.constant() == Some(1)).then_some(())?;
        let [first, end] = [stop, start].map(|int| self.offset(int, -1, Range(int.range.0 - 1, int.range.1 - 1)));
        let step = self.int_constant(-1);
        self.range_iterator([first, end, step])
    }
}
