//! The built-in functions that only the prelude can call.

use std::cell::OnceCell;

use crate::hooks::builtin_function;
use crate::{Args, Global, Object, Raises, Thread, api, sorting, types};

/// The object that they are all bound to, and `sort_by`, `next_key` and `recall`.
static FUNCTIONS: Global<OnceCell<Option<[Object; 4]>>> = Global::new(OnceCell::new());

pub fn function(name: &str) -> Option<Object> {
    let functions = FUNCTIONS.get_or_init(|| {
        let owner = api::quietly(types::object().0.call(&[]))?.leak();
        let make = |name, function| Some(api::quietly(builtin_function(name, function, Some(owner)))?.leak());
        let sorters = (make(c"sort_by", sorting::sort_by)?, make(c"next_key", sorting::next_key)?);
        Some([owner, sorters.0, sorters.1, make(c"recall", recall)?])
    });
    Some((*functions)?[1 + ["sort_by", "next_key", "recall"].iter().position(|&known| known == name)?])
}

/// What they are bound to, if they have been made.
pub(crate) fn owner() -> Option<Object> {
    Some((*FUNCTIONS.get()?)?[0])
}

/// `recall(cache, key, default)` is `dict.get`, except that an unhashable key raises as it does for `hash`.
extern "C" fn recall(_: Object, args: Args, _: usize, _: usize) -> Raises {
    let [cache, key, default] = [0, 1, 2].map(|index| args.at(index));
    let hash = Some(api::PyObject_Hash(key)).filter(|&hash| hash != -1)?;
    let found = api::_PyDict_GetItem_KnownHash(cache, key, hash);
    found.or_else(|| (!Thread::current().has_raised()).then_some(default)).map(Object::own)
}
