//! Which routine of `prelude.py` stands in for a builtin, and how it is called.

use std::cell::OnceCell;
use std::ffi::CString;
use std::rc::Rc;

use backedge_runtime::code::{self, CodeObject, Definition};
use backedge_runtime::records::{self, Field};
use backedge_runtime::{Global, Object, Type, api, name, types};
use smallvec::{SmallVec, smallvec};

use super::{Code, Detail, Namespace, Seen};

/// Iterators nested more deeply than this are stepped by CPython.
const MAX_NESTING: u8 = 6;

/// A function of the prelude, compiled when it is first needed.
pub struct Routine {
    name: &'static str,
    /// The field of its first argument that is cleared when StopIteration comes out of it.
    pub cleared_at_end: Option<Field>,
    /// Whether an IndexError counts as a StopIteration.
    pub ends_on_index_error: bool,
    function: Global<OnceCell<Option<Object>>>,
}

macro_rules! routines {
    ($($constant:ident = $name:literal $(, clears $field:expr, $index_error:literal)?;)*) => {
        $(static $constant: Routine = Routine {
            name: $name,
            cleared_at_end: [$(Some($field),)? None][0],
            ends_on_index_error: false $(|| $index_error)?,
            function: Global::new(OnceCell::new()),
        };)*
    };
}

routines! {
    ENUMERATE = "enumerate_next"; ZIP2 = "zip2_next"; ZIP3 = "zip3_next"; ZIP4 = "zip4_next";
    MAP1 = "map1_next"; MAP2 = "map2_next"; FILTER = "filter_next";
    CALLABLE = "callable_next", clears records::FUNCTION, false;
    INDEX = "index_next", clears records::SEQUENCE, true;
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

    pub(super) fn instantiate(&'static self, depth: u8) -> Option<Rc<Code>> {
        let function = self.function().filter(|_| depth < MAX_NESTING)?;
        let globals = Namespace::of(namespace()?.0)?;
        Code::new(CodeObject::of_function(function), Some((self, depth)), globals.clone(), globals, false)
    }

    /// The routine that steps an iterator of this type over `width` sources, which is not strict
    /// unless it is a zip of two.
    pub fn stepping(class: Type, width: usize) -> Option<&'static Self> {
        let candidates = [
            (types::enumerate(), 1, &ENUMERATE),
            (types::zip(), 2, &ZIP2),
            (types::zip(), 3, &ZIP3),
            (types::zip(), 4, &ZIP4),
            (types::map(), 1, &MAP1),
            (types::map(), 2, &MAP2),
            (types::filter(), 1, &FILTER),
            (types::callable_iterator(), 1, &CALLABLE),
            (types::index_iterator(), 1, &INDEX),
        ];
        candidates
            .into_iter()
            .find(|&(candidate, sources, _)| candidate == class && sources == width)
            .map(|(_, _, routine)| routine)
    }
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
    pub arguments: SmallVec<[Argument; 4]>,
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
            Detail::Builtin(definition, origin) if callable.class.is(types::builtin()) == (&**origin == "builtins") => {
                (origin, definition.name())
            }
            Detail::Class(class) if class.is(types::list()) || class.is(types::tuple()) => ("builtins", "sorted"),
            Detail::Class(class) if class.is(types::set()) => ("builtins", "set"),
            _ => return None,
        };
        let (routine, arguments): (_, SmallVec<_>) = match (origin, name, count - keywords.len(), keywords.len()) {
            ("builtins", "next", 1, 0) => (&NEXT, smallvec![Given(0)]),
            ("builtins", "next", 2, 0) => (&NEXT_OR_DEFAULT, smallvec![Given(0), Given(1)]),
            ("builtins", "sum", 1, 0) => (&SUM, smallvec![Given(0)]),
            ("builtins", "any", 1, 0) => (&ANY, smallvec![Given(0)]),
            ("builtins", "all", 1, 0) => (&ALL, smallvec![Given(0)]),
            ("builtins", "set", 1, 0) => (&SET, smallvec![Given(0)]),
            ("builtins", "sorted", 1, 0) => (&COLLECT, smallvec![Given(0), Callable, none]),
            ("str", "join", 2, 0) => (&COLLECT, smallvec![Given(1), Callable, Given(0)]),
            ("builtins", "min" | "max", 1, named) => {
                let (default, key) = (keyword(name!(c"default")), keyword(name!(c"key")));
                let missing = Fixed(namespace()?.1);
                (named == default.iter().chain(&key).count()).then_some(())?;
                (
                    &EXTREME,
                    smallvec![
                        Given(0),
                        default.unwrap_or(missing),
                        key.unwrap_or(none),
                        Fixed(Object::bool(name == "max"))
                    ],
                )
            }
            _ => return None,
        };
        Some(Self { routine, arguments })
    }

    /// Whether the replacement is exact for an iterable of this type, and could be faster.
    pub fn suits(&self, iterable: Type) -> bool {
        let is_next = std::ptr::eq(self.routine, &NEXT) || std::ptr::eq(self.routine, &NEXT_OR_DEFAULT);
        let is_keyed = std::ptr::eq(self.routine, &EXTREME) && matches!(self.arguments[2], Argument::Given(_));
        let is_summed_view = std::ptr::eq(self.routine, &SUM) && iterable == types::dict_values();
        let adapter = iterable == types::map() || iterable == types::filter() || is_summed_view;
        iterable == types::generator()
            || adapter
            || is_next
                && (records::is_builtin_iterator(iterable) && iterable.iterates_itself()
                    || iterable.python_method(name!(c"__next__")).is_some())
            || is_keyed
                && [types::list(), types::tuple(), types::range(), types::dict(), types::set()].contains(&iterable)
    }

    /// Whether `callable` could have a replacement at all. This is quick.
    #[inline]
    pub fn may_exist(callable: Object) -> bool {
        match Definition::of(callable) {
            Some(definition) => {
                matches!(definition.name(), "next" | "sum" | "any" | "all" | "sorted" | "join" | "min" | "max")
            }
            None => callable == types::list().0 || callable == types::tuple().0 || callable == types::set().0,
        }
    }
}
