//! Sorting a list by keys that have already been made, for the prelude.

use std::cell::OnceCell;

use crate::hooks::builtin_function;
use crate::layout::*;
use crate::{Address, Args, Global, Object, Owned, Raises, api, name, numbers, types};

/// `sort_by`, the object that it is bound to, and the definition of the key function.
static FUNCTIONS: Global<OnceCell<Option<(Object, Object, Object)>>> = Global::new(OnceCell::new());

fn functions() -> Option<(Object, Object, Object)> {
    *FUNCTIONS.get_or_init(|| {
        let owner = api::quietly(types::object().0.call(&[]))?.leak();
        let make = |name, function| Some(api::quietly(builtin_function(name, function, Some(owner)))?.leak());
        Some((make(c"sort_by", sort_by)?, owner, make(c"next_key", next_key)?))
    })
}

/// `sort_by(items, keys, reverse)`, which uses the keys up. They may be the items themselves.
pub fn function() -> Option<Object> {
    Some(functions()?.0)
}

/// What that function is bound to, if it has been made.
pub(crate) fn owner() -> Option<Object> {
    Some((*FUNCTIONS.get()?)?.1)
}

extern "C" fn sort_by(_: Object, args: Args, _: usize, _: usize) -> Raises {
    let [items, keys, reverse] = [0, 1, 2].map(|index| args.at(index));
    let mut key = Object::none().own();
    if keys != items {
        // `list.sort` asks for each key once, in order. It must come to own them, so that they die when they would.
        api::PyList_Reverse(keys);
        key = api::PyCMethod_New(functions()?.2.read::<Address>(BUILTIN_DEF), Some(keys), None, None)?;
    }
    let names = Owned::tuple(&[name!(c"key"), name!(c"reverse")])?;
    api::PyObject_Vectorcall(types::list().lookup(name!(c"sort"))?, Args::of(&[items, *key, reverse]), 1, Some(*names))
}

extern "C" fn next_key(keys: Object, _: Args, _: usize, _: usize) -> Raises {
    let Some(&key) = keys.list_items().last() else { return Some(numbers::small_int(0).own()) };
    keys.write(OBJECT_SIZE, keys.size() - 1);
    Some(key.adopt())
}
