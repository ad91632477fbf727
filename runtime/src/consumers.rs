//! Gets control when a builtin is about to consume a generator, which happens with no back edge
//! that could report it. Nothing about the builtins changes but the C function that they run.

use std::cell::{Cell, OnceCell};
use std::ffi::CStr;

use pyo3::ffi;

use crate::frame::Generator;
use crate::hooks::{contain_panic, redirect};
use crate::layout::GENERATOR_CREATED;
use crate::{Args, Global, Object, Raises, code, name, types};

/// Takes the builtin, its arguments, the names of the last ones, and the generator among them.
/// Gives the result of the call, if it has made it.
pub type Consumer = fn(Object, &[Object], &[Object], Generator) -> Option<Raises>;
type Function = extern "C" fn(Object, Args, usize, Option<Object>) -> Raises;
type Method = extern "C" fn(Object, Object) -> Raises;
type Original<F> = Cell<Option<(Object, F)>>;

const FUNCTIONS: [&CStr; 4] = [c"sum", c"min", c"max", c"sorted"];

static CONSUMER: Global<OnceCell<Consumer>> = Global::new(OnceCell::new());
/// Each builtin and the C function that it had: four with keywords, and then `list` and `set`.
static ORIGINALS: Global<[Original<Function>; 6]> = Global::new([const { Cell::new(None) }; 6]);
static JOIN: Global<Original<Method>> = Global::new(Cell::new(None));

#[inline(always)]
fn offer(builtin: Object, iterable: Object, arguments: &[Object], names: &[Object]) -> Option<Raises> {
    let is_fresh = iterable.ty() == types::generator() && Generator(iterable).state() == GENERATOR_CREATED;
    // Subinterpreters share the built-in types.
    let consumer = CONSUMER.get().filter(|_| is_fresh && crate::check::is_main_interpreter())?;
    contain_panic(|| consumer(builtin, arguments, names, Generator(iterable)))?
}

extern "C" fn call<const INDEX: usize>(this: Object, args: Args, flagged: usize, names: Option<Object>) -> Raises {
    let (builtin, original) = ORIGINALS[INDEX].get()?;
    let (count, keywords) =
        (flagged & !ffi::PY_VECTORCALL_ARGUMENTS_OFFSET, names.map_or(&[][..], Object::tuple_items));
    let result = (count == 1).then(|| offer(builtin, args.at(0), args.take(1 + keywords.len()), keywords)).flatten();
    result.unwrap_or_else(|| original(this, args, flagged, names))
}

extern "C" fn join(separator: Object, items: Object) -> Raises {
    let (method, original) = JOIN.get()?;
    offer(method, items, &[separator, items], &[]).unwrap_or_else(|| original(separator, items))
}

pub fn install(consumer: Consumer) {
    if CONSUMER.set(consumer).is_err() {
        return;
    }
    let calls: [Function; 6] = [call::<0>, call::<1>, call::<2>, call::<3>, call::<4>, call::<5>];
    for (index, name) in FUNCTIONS.into_iter().enumerate() {
        let takes_keywords = |builtin: &Object| {
            code::Definition::of(*builtin)
                .is_some_and(|definition| definition.fields().ml_flags == ffi::METH_FASTCALL | ffi::METH_KEYWORDS)
        };
        ORIGINALS[index]
            .set(code::builtin(name).filter(takes_keywords).map(|builtin| (builtin, redirect(builtin, calls[index]))));
    }
    for (index, class) in [(4, types::list()), (5, types::set())] {
        let field = class.0.address().offset(std::mem::offset_of!(ffi::PyTypeObject, tp_vectorcall) as i32);
        ORIGINALS[index].set(field.read::<Option<Function>>(0).map(|_| (class.0, field.replace(0, calls[index]))));
    }
    let takes_one = |method: &Object| {
        code::Definition::of(*method).is_some_and(|definition| definition.fields().ml_flags == ffi::METH_O)
    };
    JOIN.set(
        types::str().lookup(name!(c"join")).filter(takes_one).map(|method| (method, redirect(method, join as Method))),
    );
}
