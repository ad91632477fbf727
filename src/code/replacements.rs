//! Which calls of builtins have a routine of the prelude to stand in for them, and with which arguments.

use backedge_runtime::code::Definition;
use backedge_runtime::{Object, Type, library, name, records, types};
use smallvec::SmallVec;

use super::prelude::*;
use super::{Detail, Seen};

/// The classes whose calls have a replacement, each with the name of the one that it is like.
fn consuming_classes() -> [(Type, &'static str); 6] {
    let (list, tuple, bytes, bytearray) = (types::list(), types::tuple(), types::bytes(), types::bytearray());
    [
        (list, "list"),
        (tuple, "list"),
        (types::dict(), "dict"),
        (types::set(), "set"),
        (bytes, "bytes"),
        (bytearray, "bytes"),
    ]
}

/// An argument of a routine.
#[derive(Clone, Copy)]
pub enum Argument {
    /// This argument of the call that it replaces, counting a receiver.
    Given(usize),
    /// What was called.
    Callable,
    Fixed(Object),
}

/// What a replacement asks of the items of its iterable.
#[derive(Clone, Copy, PartialEq)]
pub enum Items {
    /// They are tuples of two. The answer must be sure.
    Pairs,
    /// Their `__lt__` is written in Python. The answer may be a guess.
    OrderedInPython,
}

/// A routine that does what a call of a builtin would.
pub struct Replacement {
    pub routine: &'static Routine,
    pub arguments: SmallVec<Argument, 4>,
}

impl Replacement {
    /// The replacement for a call with `count` arguments, of which the last have these names.
    /// The first of its own arguments is the iterable.
    pub fn of(callable: &Seen, count: usize, keywords: &[Object]) -> Option<Self> {
        use Argument::{Callable, Fixed, Given};
        let none = Fixed(Object::none());
        let keyword = |name| {
            keywords.iter().position(|&keyword| keyword == name).map(|index| Given(count - keywords.len() + index))
        };
        let (origin, name): (&str, &str) = match &callable.detail {
            // A method that is already bound has no receiver among the arguments.
            Detail::Builtin(definition, origin)
                if callable.class.is(types::builtin()) != ["str", "list", "set"].contains(&&**origin) =>
            {
                (origin, definition.name())
            }
            Detail::Class(class) => ("builtins", consuming_classes().into_iter().find(|known| class.is(known.0))?.1),
            _ => return None,
        };
        let (routine, arguments): (_, SmallVec<_, 4>) = match (origin, name, count - keywords.len(), keywords.len()) {
            ("builtins", "next", 1, 0) => (&NEXT, [Given(0)].into()),
            ("builtins", "next", 2, 0) => (&NEXT_OR_DEFAULT, [Given(0), Given(1)].into()),
            ("builtins", "sum", 1, 0) => (&SUM, [Given(0), Fixed(backedge_runtime::numbers::small_int(0))].into()),
            ("builtins", "sum", 2, 0) => (&SUM, [Given(0), Given(1)].into()),
            ("builtins", "sum", 1, 1) => (&SUM, [Given(0), keyword(name!(c"start"))?].into()),
            ("builtins", "dict", 1, 0) => (&DICT, [Given(0)].into()),
            ("builtins", "any", 1, 0) => (&ANY, [Given(0)].into()),
            ("builtins", "all", 1, 0) => (&ALL, [Given(0)].into()),
            ("builtins", "set", 1, 0) => (&SET, [Given(0), none].into()),
            ("set", "update", 2, 0) => (&SET, [Given(1), Given(0)].into()),
            ("list", "extend", 2, 0) => (&EXTEND, [Given(1), Given(0)].into()),
            ("builtins", "bytes", 1, 0) => (&BYTES, [Given(0), Callable].into()),
            ("math", "prod", 1, 0) => (&PRODUCT, [Given(0)].into()),
            ("_functools", "reduce", 2, 0) => (&REDUCE, [Given(1), Given(0), Fixed(namespace()?.1)].into()),
            ("_functools", "reduce", 3, 0) => (&REDUCE, [Given(1), Given(0), Given(2)].into()),
            ("builtins", "sorted" | "list", 1, 0) => (&COLLECT, [Given(0), Callable, none].into()),
            ("builtins", "sorted", 1, named) => {
                let (key, reverse) = (keyword(name!(c"key")), keyword(name!(c"reverse")));
                (named == key.iter().chain(&reverse).count()).then_some(())?;
                (&SORTED, [Given(0), key.unwrap_or(none), reverse.unwrap_or(Fixed(Object::bool(false)))].into())
            }
            ("_heapq", "heappop", 1, 0) => (&HEAP, [Given(0), Fixed(namespace()?.1), Fixed(Object::bool(true))].into()),
            ("_heapq", "heappush" | "heapreplace", 2, 0) => {
                (&HEAP, [Given(0), Given(1), Fixed(Object::bool(name == "heapreplace"))].into())
            }
            ("str", "join", 2, 0) => (&COLLECT, [Given(1), Callable, Given(0)].into()),
            ("builtins", "min" | "max", 1, named) => {
                let (default, key) = (keyword(name!(c"default")), keyword(name!(c"key")));
                let missing = Fixed(namespace()?.1);
                (named == default.iter().chain(&key).count()).then_some(())?;
                (
                    &EXTREME,
                    [Given(0), default.unwrap_or(missing), key.unwrap_or(none), Fixed(Object::bool(name == "max"))]
                        .into(),
                )
            }
            _ => return None,
        };
        Some(Self { routine, arguments })
    }

    /// Whether the replacement is exact, and could be faster. `class` gives the type of an argument
    /// of the call, and `gives` whether the iterable has items of some kind.
    pub fn suits(&self, mut class: impl FnMut(usize) -> Option<Type>, gives: impl FnOnce(Items) -> bool) -> bool {
        let is = |routine| std::ptr::eq(self.routine, routine);
        let mut given =
            |index: usize| if let Argument::Given(index) = self.arguments[index] { Some(class(index)) } else { None };
        let Some(Some(iterable)) = given(0) else { return false };
        let containers =
            [types::list, types::tuple, types::range, types::dict, types::set, types::dict_items, types::dict_values];
        let is_container = containers.iter().any(|container| container() == iterable);
        if is(&NEXT) || is(&NEXT_OR_DEFAULT) {
            is_lazy(iterable)
                || records::is_builtin_iterator(iterable) && iterable.iterates_itself()
                || library::itertool(iterable).is_some()
        } else if is(&REDUCE) {
            is_container || is_lazy(iterable) && iterable.is_permanent()
        } else if is(&EXTEND) || is(&BYTES) || is(&SET) && given(1).is_some() {
            let target = if is(&SET) { types::set() } else { types::list() };
            is_lazy(iterable) && iterable.is_permanent() && given(1).is_none_or(|class| class == Some(target))
        } else if is(&DICT) {
            gives(Items::Pairs)
        } else if is(&HEAP) {
            iterable == types::list() && gives(Items::OrderedInPython)
        } else if is(&SUM) {
            let starts_simply =
                given(1).is_none_or(|start| start == Some(types::int()) || start == Some(types::float()));
            starts_simply && is_lazy(iterable)
        } else if is(&SORTED) {
            given(2).is_none_or(|reverse| reverse == Some(types::bool()))
                && (is_lazy(iterable) && iterable.is_permanent() || is_container && given(1).is_some())
        } else {
            // Where the length is hinted at, `list` asks for the hint.
            let asks_length = is(&COLLECT) && !iterable.is_permanent();
            // `set` copies a table without iterating, and `join` looks at its receiver first.
            let is_table = is(&SET) && [types::set(), types::frozenset()].iter().any(|&base| iterable.is_subtype(base));
            let is_misused = is(&COLLECT) && given(2).is_some_and(|receiver| receiver != Some(types::str()));
            let is_adapter = is(&COLLECT) && [types::zip(), types::enumerate()].contains(&iterable);
            !is_misused && (is_adapter || is_lazy(iterable) && !asks_length && !is_table)
                || is(&EXTREME) && (is_container || iterable.is_subtype(types::dict())) && given(2).is_some()
        }
    }

    /// Whether `callable` could have a replacement at all. This is quick.
    #[inline]
    pub fn may_exist(callable: Object) -> bool {
        const NAMES: [&str; 15] = [
            "next",
            "sum",
            "any",
            "all",
            "sorted",
            "join",
            "min",
            "max",
            "extend",
            "update",
            "prod",
            "reduce",
            "heappush",
            "heappop",
            "heapreplace",
        ];
        match Definition::of(callable) {
            Some(definition) => NAMES.contains(&definition.name()),
            None => consuming_classes().iter().any(|(class, _)| class.0 == callable),
        }
    }
}
