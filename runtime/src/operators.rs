//! Calls of `operator.itemgetter`, and the hash of an enum's members.

use std::cell::OnceCell;

use crate::code::{self, CodeObject};
use crate::layout::*;
use crate::members::{Access, Members};
use crate::{Global, Object, Owned, Type, api, dict, name, numbers, sequences, types};

/// The fields of an `itemgetter`, which are private to `_operator.c`.
const COUNT: i32 = OBJECT_BODY;
const ITEM: i32 = OBJECT_BODY + 8;

/// Whether this is `itemgetter`, and a sample has its fields where expected.
pub fn is_item_getter(class: Type) -> bool {
    static IS_AS_ASSUMED: Global<OnceCell<bool>> = Global::new(OnceCell::new());
    let verify = || {
        let sample = class.0.call(&[name!(c"key")])?;
        Some(sample.read::<usize>(COUNT) == 1 && sample.read::<Option<Object>>(ITEM) == Some(name!(c"key")))
    };
    class.is_one_of(&["operator.itemgetter"]) && *IS_AS_ASSUMED.get_or_init(|| api::quietly(verify()) == Some(true))
}

/// What a getter of one item gives for a tuple, a list or an unwatched dict; or null.
pub extern "C" fn get_item(getter: Object, container: Object) -> Option<Owned> {
    let (item, class): (Object, _) = ((getter.read::<usize>(COUNT) == 1).then(|| getter.read(ITEM))?, container.ty());
    if class == types::dict() {
        return (container.read::<u8>(DICT_WATCHERS) == 0).then(|| dict::get(container, item))?.map(Object::own);
    }
    ((class == types::tuple() || class == types::list()) && item.ty() == types::int()).then_some(())?;
    let (items, index) = (sequences::items(container), numbers::compact(item)?);
    items.get(if index < 0 { index + items.len() as i64 } else { index } as usize).map(|item| item.own())
}

/// The code of `Enum.__hash__`, which gives the hash of `_name_`, and a cache for that attribute.
static ENUM: Global<OnceCell<(CodeObject, Members)>> = Global::new(OnceCell::new());

/// Whether instances are hashed by `Enum.__hash__`.
pub fn hashes_as_enum(class: Type) -> bool {
    let Some(code) = class.python_method(name!(c"__hash__")).map(CodeObject::of_function) else { return false };
    if ENUM.get().is_none()
        && code.names() == [name!(c"hash"), name!(c"_name_")]
        && code.qualified_name() == "Enum.__hash__"
    {
        let globals = class.lookup(name!(c"__hash__")).map(|function| function.read::<Object>(FUNCTION_GLOBALS));
        if globals == code::loaded_module(name!(c"enum")).map(|module| module.read(MODULE_DICT)) {
            ENUM.get_or_init(|| (CodeObject(code.0.own().leak()), Members::new(name!(c"_name_"), Access::Read)));
        }
    }
    ENUM.get().is_some_and(|(known, _)| *known == code)
}

/// The hash of an instance of such a class.
pub(crate) fn hash_of_member(member: Object) -> Option<isize> {
    let name = ENUM.get()?.1.value(member).filter(|name| name.ty() == types::str())?;
    Some(api::PyObject_Hash(*name))
}
