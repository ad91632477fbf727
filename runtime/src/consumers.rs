//! Gets control when a builtin is about to consume a generator, which happens with no back edge
//! that could report it. A call site that CPython has specialised goes past, and is in a hot loop anyway.

use std::cell::{Cell, OnceCell};

use pyo3::ffi;

use crate::hooks::{Vectorcall, contain_panic, redirect};
use crate::layout::GENERATOR_CREATED;
use crate::{Args, Generator, Global, Object, Raises, check, code, name, sums, text, types};

/// Takes the builtin, its arguments, the names of the last ones, and the generator among them.
/// Gives the result of the call, if it has made it.
pub type Consumer = fn(Object, &[Object], &[Object], Generator) -> Option<Raises>;

const LONG_LIST: usize = 16;

/// The places of `sum` and `max`, between which is `min`; and of `str.join`, whose iterable comes second.
const SUM: usize = 0;
const MAX: usize = 2;
const JOIN: usize = 7;

static CONSUMER: Global<OnceCell<Consumer>> = Global::new(OnceCell::new());
static ORIGINALS: Global<[Cell<Option<Vectorcall>>; 8]> = Global::new([const { Cell::new(None) }; 8]);

extern "C" fn call<const INDEX: usize>(builtin: Object, args: Args, flagged: usize, names: Option<Object>) -> Raises {
    let (count, keywords) =
        (flagged & !ffi::PY_VECTORCALL_ARGUMENTS_OFFSET, names.map_or(&[][..], Object::tuple_items));
    let offer = || {
        let (arguments, iterable) =
            (args.take(count + keywords.len()), args.at(usize::from(INDEX == JOIN).min(count.checked_sub(1)?)));
        let is_fresh = iterable.ty() == types::generator() && Generator(iterable).state() == GENERATOR_CREATED;
        // Subinterpreters share the built-in types.
        let applies = is_fresh && (INDEX != JOIN || arguments[0].ty() == types::str()) && check::is_main_interpreter();
        let consumer = CONSUMER.get().filter(|_| applies)?;
        contain_panic(|| consumer(builtin, arguments, keywords, Generator(iterable)))?
    };
    // A long list is a loop too.
    let reduce = || {
        let list = Some(args.at(count - 1)).filter(|list| list.ty() == types::list() && list.size() >= LONG_LIST)?;
        check::is_main_interpreter().then_some(())?;
        match INDEX {
            SUM => sums::of(list),
            JOIN => (args.at(0).ty() == types::str()).then(|| text::join(args.at(0), Some(list)))?.map(Some),
            _ => sums::extreme(list, (INDEX == MAX).into()).map(Some),
        }
    };
    ((INDEX <= MAX && count == 1 || INDEX == JOIN && count == 2) && names.is_none())
        .then(reduce)
        .flatten()
        .or_else(offer)
        .unwrap_or_else(|| ORIGINALS[INDEX].get()?(builtin, args, flagged, names))
}

pub fn install(consumer: Consumer) {
    if CONSUMER.set(consumer).is_err() {
        return;
    }
    let functions = [c"sum", c"min", c"max", c"sorted"].map(code::builtin);
    let others =
        [Some(types::list().0), Some(types::set().0), Some(types::dict().0), types::str().lookup(name!(c"join"))];
    let calls: [Vectorcall; 8] =
        [call::<0>, call::<1>, call::<2>, call::<3>, call::<4>, call::<5>, call::<6>, call::<7>];
    for (index, builtin) in functions.into_iter().chain(others).enumerate() {
        ORIGINALS[index].set(builtin.and_then(|builtin| redirect(builtin, calls[index])));
    }
}
