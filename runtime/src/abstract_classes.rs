//! `isinstance` for a class of `abc.ABCMeta`, where its caches already have the answer.

use std::cell::OnceCell;

use crate::code::{self, CodeObject};
use crate::layout::*;
use crate::{Address, Global, Object, Type, api, name, numbers, set, types};

/// The fields of `_abc_impl`, and that of the module's state, which are private to `_abc.c`.
const MEMBERS: i32 = OBJECT_BODY + 8;
const STRANGERS: i32 = OBJECT_BODY + 16;
const STRANGERS_VERSION: i32 = OBJECT_BODY + 24;
const REGISTRATIONS: i32 = 8;

struct Module {
    /// The code of `ABCMeta.__instancecheck__`, and the type of `_abc_impl`.
    check: CodeObject,
    data: Type,
    state: Address,
}

/// Finds the module, if it is as assumed.
fn find_module() -> Option<Module> {
    let (module, meta) =
        (code::loaded_module(name!(c"_abc"))?, code::loaded_module(name!(c"abc"))?.attribute(c"ABCMeta")?);
    let function = meta.as_type()?.python_method(name!(c"__instancecheck__"))?;
    let (check, state) = (CodeObject::of_function(function), api::PyModule_GetState(module));
    (check.qualified_name() == "ABCMeta.__instancecheck__" && state != Address::NULL).then_some(())?;
    let (data, token): (Type, _) = (state.read(0), module.attribute(c"get_cache_token")?.call(&[])?);
    let sample = code::loaded_module(name!(c"abc"))?.attribute(c"ABC")?.attribute(c"_abc_impl")?;
    let is_as_assumed = sample.ty() == data
        && data.slots().tp_basicsize == STRANGERS_VERSION as isize + 8
        && numbers::value(*token) == Some(state.read::<u64>(REGISTRATIONS).into());
    [module, check.0].into_iter().for_each(|kept| _ = kept.own().leak());
    is_as_assumed.then_some(Module { check, data, state })
}

static MODULE: Global<OnceCell<Option<Module>>> = Global::new(OnceCell::new());

/// Whether this class's test of instances is that of `ABCMeta`.
pub fn is_abstract(base: Type) -> bool {
    base.0.ty() != types::metatype()
        && MODULE.get_or_init(|| api::quietly(find_module())).is_some()
        && data(base).is_some()
}

fn data(base: Type) -> Option<(&'static Module, Object)> {
    let (module, meta) = (MODULE.get()?.as_ref()?, base.0.ty());
    let is_usual = CodeObject::of_function(meta.python_method(name!(c"__instancecheck__"))?) == module.check
        && meta.slots().tp_getattro.map(|f| f as usize) == types::metatype().slots().tp_getattro.map(|f| f as usize);
    Some((module, base.lookup(name!(c"_abc_impl")).filter(|data| is_usual && data.ty() == module.data)?))
}

/// Whether instances of `class` are instances of `base`, if that has been asked before.
pub(crate) fn is_subclass(class: Type, base: Type) -> Option<bool> {
    let (module, data) = data(base)?;
    let meta = class.0.ty();
    (class.tells_its_class() && meta.compares_by_identity() && meta.has_simple_hash()).then_some(())?;
    let holds = |field| data.read::<Option<Object>>(field).is_some_and(|set| set::has_weak_reference(set, class.0));
    if holds(MEMBERS) {
        return Some(true);
    }
    (data.read::<u64>(STRANGERS_VERSION) == module.state.read::<u64>(REGISTRATIONS) && holds(STRANGERS))
        .then_some(false)
}
