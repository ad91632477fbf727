//! Which routine of `prelude.py` stands in for a builtin, and how it is called.

use std::cell::OnceCell;
use std::ffi::CString;
use std::rc::Rc;

use backedge_runtime::code::{self, CodeObject, Definition};
use backedge_runtime::records::{self, Field};
use backedge_runtime::{Global, Object, Type, api, name, private, types};
use smallvec::SmallVec;

use super::{Code, Detail, Namespace, Seen};

/// Iterators nested more deeply than this are stepped by CPython.
const MAX_NESTING: u8 = 6;

/// A function of the prelude, compiled when it is first needed.
pub struct Routine {
    name: &'static str,
    /// The fields of its first argument that are cleared when StopIteration comes out of it.
    pub cleared_at_end: &'static [Field],
    /// Whether an IndexError counts as a StopIteration, and whether any exception clears the fields.
    pub ends_on_index_error: bool,
    pub is_cleared_by_errors: bool,
    function: Global<OnceCell<Option<Object>>>,
}

macro_rules! routines {
    ($($constant:ident = $name:literal $(, clears [$($field:expr),+], $index_error:literal, $any_error:literal)?;)*) => {
        $(static $constant: Routine = Routine {
            name: $name,
            cleared_at_end: &[$($($field),+)?],
            ends_on_index_error: false $(|| $index_error)?,
            is_cleared_by_errors: false $(|| $any_error)?,
            function: Global::new(OnceCell::new()),
        };)*
    };
}

routines! {
    ENUMERATE = "enumerate_next"; ZIP2 = "zip2_next"; ZIP3 = "zip3_next"; ZIP4 = "zip4_next";
    ZIP5 = "zip5_next"; ZIP6 = "zip6_next";
    MAP1 = "map1_next"; MAP2 = "map2_next"; MAP3 = "map3_next"; FILTER = "filter_next";
    CALLABLE = "callable_next", clears [records::FUNCTION, records::SENTINEL], false, false;
    INDEX = "index_next", clears [records::SEQUENCE], true, false;
    ISLICE = "islice_next", clears [records::ISLICE_SOURCE], false, true;
    CHAIN = "chain_next"; COUNT = "count_next"; REVERSED = "reversed_next";
    CACHED = "cached_call"; UNPACK = "unpack"; DICT = "dict_items"; SORTED = "sorted_items";
    EXTEND = "extend_list"; BYTES = "byte_items"; PRODUCT = "multiply_items"; REDUCE = "reduce_items";
    NEXT = "next_item"; NEXT_OR_DEFAULT = "next_or_default";
    SUM = "sum_items"; EXTREME = "extreme"; ANY = "any_item"; ALL = "all_items"; COLLECT = "collect"; SET = "set_items";
}

/// The prelude's globals, which stay empty, and the object that stands for an argument that was not given.
fn namespace() -> Option<(Object, Object)> {
    static NAMESPACE: Global<OnceCell<Option<(Object, Object)>>> = Global::new(OnceCell::new());
    *NAMESPACE
        .get_or_init(|| Some((api::quietly(code::private_namespace())?.leak(), types::object().0.call(&[])?.leak())))
}

/// What a global name means in the prelude. Nothing holds a reference, which a program could count.
pub(super) fn global(name: Object) -> Option<Object> {
    Some(match &*name.text() {
        "missing" => namespace()?.1,
        "type" => types::metatype().0,
        "int" => types::int().0,
        "bool" => types::bool().0,
        "float" => types::float().0,
        "complex" => types::complex().0,
        "list" => types::list().0,
        "set" => types::set().0,
        "abs" => code::builtin(c"abs")?,
        "issubclass" => code::builtin(c"issubclass")?,
        "builtin_sum" => code::builtin(c"sum")?,
        "builtin_next" => code::builtin(c"next")?,
        "str" => types::str().0,
        "bytes" => types::bytes().0,
        "bytearray" => types::bytearray().0,
        "TypeError" => api::PyExc_TypeError,
        "len" => code::builtin(c"len")?,
        name @ ("sort_by" | "recall") => private::function(name)?,
        "StopIteration" => api::PyExc_StopIteration,
        "ValueError" => api::PyExc_ValueError,
        _ => return None,
    })
}

impl Routine {
    pub fn function(&self) -> Option<Object> {
        *self.function.get_or_init(|| {
            let definition = include_str!("prelude.py")
                .split("\n\n\n")
                .find(|part| part.starts_with(&format!("def {}(", self.name)))?;
            let source = CString::new(format!("from __future__ import annotations\n{definition}")).ok()?;
            Some(api::quietly(code::compile_function(&source, namespace()?.0))?.leak())
        })
    }

    /// Whether the iterator that it steps keeps its last tuple.
    pub fn reuses_result(&self) -> bool {
        self.name.starts_with("zip") || self.name.starts_with("enumerate")
    }

    pub(super) fn instantiate(&'static self, depth: u8) -> Option<Rc<Code>> {
        let function = self.function().filter(|_| depth < MAX_NESTING)?;
        let globals = Namespace::of(namespace()?.0)?;
        Code::new(CodeObject::of_function(function), Some((self, depth)), globals.clone(), globals, false)
    }

    /// The routine that steps an iterator of this type over `width` sources, which is not strict
    /// unless it is a zip of two or three.
    pub fn stepping(class: Type, width: usize) -> Option<&'static Self> {
        if !class.is_permanent() {
            return records::itertool(class).map(|index| [&CHAIN, &ISLICE, &COUNT][index]);
        }
        let candidates: [(_, &[_]); 7] = [
            (types::enumerate(), &[Some(&ENUMERATE)]),
            (types::zip(), &[None, Some(&ZIP2), Some(&ZIP3), Some(&ZIP4), Some(&ZIP5), Some(&ZIP6)]),
            (types::map(), &[Some(&MAP1), Some(&MAP2), Some(&MAP3)]),
            (types::filter(), &[Some(&FILTER)]),
            (types::reversed(), &[Some(&REVERSED)]),
            (types::callable_iterator(), &[Some(&CALLABLE)]),
            (types::index_iterator(), &[Some(&INDEX)]),
        ];
        *candidates.into_iter().find(|&(candidate, _)| candidate == class)?.1.get(width.checked_sub(1)?)?
    }

    /// The routine that does what a call of an instance of this type would, with no keywords, if its `CACHE_SETTINGS` are as given.
    pub fn calling(class: Type) -> Option<&'static Self> {
        records::is_cache(class).then_some(&CACHED)
    }

    /// The routine that makes a tuple of an iterator of this type, for this many targets.
    pub fn unpacking(class: Type, count: usize) -> Option<&'static Self> {
        (is_lazy(class) && class.is_permanent() && (2..=4).contains(&count)).then_some(&UNPACK)
    }
}

/// The most sources that a `zip` of the prelude has, and the most that a strict one has.
pub const WIDEST_ZIP: usize = 6;
pub const WIDEST_STRICT_ZIP: usize = 3;

/// Whether iterating over an instance is likely to run Python code, which could be inlined.
fn is_lazy(class: Type) -> bool {
    class == types::generator()
        || class == types::map()
        || class == types::filter()
        || class.python_method(name!(c"__next__")).is_some()
}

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
    /// of the call, and `gives_pairs` whether the items of the iterable are sure to be tuples of two.
    pub fn suits(&self, mut class: impl FnMut(usize) -> Option<Type>, gives_pairs: impl FnOnce() -> bool) -> bool {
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
                || records::itertool(iterable).is_some()
        } else if is(&REDUCE) {
            is_container || is_lazy(iterable) && iterable.is_permanent()
        } else if is(&EXTEND) || is(&BYTES) || is(&SET) && given(1).is_some() {
            let target = if is(&SET) { types::set() } else { types::list() };
            is_lazy(iterable) && iterable.is_permanent() && given(1).is_none_or(|class| class == Some(target))
        } else if is(&DICT) {
            gives_pairs()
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
        const NAMES: [&str; 12] =
            ["next", "sum", "any", "all", "sorted", "join", "min", "max", "extend", "update", "prod", "reduce"];
        match Definition::of(callable) {
            Some(definition) => NAMES.contains(&definition.name()),
            None => consuming_classes().iter().any(|(class, _)| class.0 == callable),
        }
    }
}
