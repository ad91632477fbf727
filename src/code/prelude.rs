//! The routines of `prelude.py`, and which of them steps an iterator.

use std::cell::OnceCell;
use std::ffi::CString;
use std::rc::Rc;

use backedge_runtime::code::{self, CodeObject};
use backedge_runtime::library::Itertool;
use backedge_runtime::records::{self, Field};
use backedge_runtime::{Global, Object, Type, api, library, name, private, types};

use super::{Code, Namespace};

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
        $(pub(super) static $constant: Routine = Routine {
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
    STARMAP = "starmap_next"; TAKEWHILE = "takewhile_next"; DROPWHILE = "dropwhile_next";
    FILTERFALSE = "filterfalse_next"; COMPRESS = "compress_next"; HEAP = "change_heap";
    CACHED = "cached_call"; UNPACK = "unpack"; DICT = "dict_items"; SORTED = "sorted_items";
    EXTEND = "extend_list"; BYTES = "byte_items"; PRODUCT = "multiply_items"; REDUCE = "reduce_items";
    NEXT = "next_item"; NEXT_OR_DEFAULT = "next_or_default";
    SUM = "sum_items"; EXTREME = "extreme"; ANY = "any_item"; ALL = "all_items"; COLLECT = "collect"; SET = "set_items";
}

/// The prelude's globals, which stay empty, and the object that stands for an argument that was not given.
pub(super) fn namespace() -> Option<(Object, Object)> {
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
        "tuple" => types::tuple().0,
        "set" => types::set().0,
        "abs" => code::builtin(c"abs")?,
        "issubclass" => code::builtin(c"issubclass")?,
        "builtin_sum" => code::builtin(c"sum")?,
        "builtin_next" => code::builtin(c"next")?,
        "str" => types::str().0,
        "bytes" => types::bytes().0,
        "bytearray" => types::bytearray().0,
        "TypeError" => api::PyExc_TypeError,
        "IndexError" => api::PyExc_IndexError,
        "RuntimeError" => api::PyExc_RuntimeError,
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
            return library::itertool(class).map(|tool| match tool {
                Itertool::Chain => &CHAIN,
                Itertool::Islice => &ISLICE,
                Itertool::Count => &COUNT,
                Itertool::Starmap => &STARMAP,
                Itertool::Takewhile => &TAKEWHILE,
                Itertool::Dropwhile => &DROPWHILE,
                Itertool::Filterfalse => &FILTERFALSE,
                Itertool::Compress => &COMPRESS,
            });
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
        library::is_cache(class).then_some(&CACHED)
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
pub(super) fn is_lazy(class: Type) -> bool {
    class == types::generator()
        || class == types::map()
        || class == types::filter()
        || class.python_method(name!(c"__next__")).is_some()
}
