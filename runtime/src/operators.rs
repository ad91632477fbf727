//! Calls of `operator.itemgetter`, and the hash of an enum's members.

use std::cell::OnceCell;

use crate::code::{self, CodeObject, Definition};
use crate::layout::*;
use crate::library::Sampled;
use crate::members::{Access, Members};
use crate::{Global, Object, Owned, Type, api, dict, name, numbers, sequences, types};

/// The fields of an `itemgetter`, which are private to `_operator.c`.
const COUNT: i32 = OBJECT_BODY;
const ITEM: i32 = OBJECT_BODY + 8;

/// Whether this is `itemgetter`, and a sample has its fields where expected.
pub fn is_item_getter(class: Type) -> bool {
    static SAMPLE: Sampled = Sampled::new();
    let verify = || {
        let sample = class.0.call(&[name!(c"key")])?;
        Some(sample.read::<usize>(COUNT) == 1 && sample.read::<Option<Object>>(ITEM) == Some(name!(c"key")))
    };
    class.is_one_of(&["operator.itemgetter"]) && SAMPLE.passes(verify)
}

/// What a getter of one item gives for a tuple, a list or an unwatched dict; or null.
pub extern "C" fn get_item(getter: Object, container: Object) -> Option<Owned> {
    let (item, class): (Object, _) = ((getter.read::<usize>(COUNT) == 1).then(|| getter.read(ITEM))?, container.ty());
    if class == types::dict() {
        return (container.read::<u8>(DICT_WATCHERS) == 0).then(|| dict::get(container, item))?.map(Object::own);
    }
    (class.is_list_or_tuple() && item.ty() == types::int()).then_some(())?;
    sequences::item(container, numbers::compact(item)?).map(|item| item.own())
}

/// `Enum.__hash__`, which calls `hash` on the attribute `_name_`.
struct EnumHash {
    code: CodeObject,
    /// Where it looks for `hash`, and what it should find.
    globals: Object,
    builtins: Object,
    hash: Object,
    names: Members,
}

static ENUM: Global<OnceCell<EnumHash>> = Global::new(OnceCell::new());

/// The attribute that a member's hash is that of.
fn hashed_attribute() -> Object {
    name!(c"_name_")
}

fn as_enum_hash(function: Object) -> Option<EnumHash> {
    let code = CodeObject::of_function(function);
    (code.names() == [name!(c"hash"), hashed_attribute()] && code.qualified_name() == "Enum.__hash__").then_some(())?;
    let (globals, builtins) = (function.read(FUNCTION_GLOBALS), function.read::<Object>(FUNCTION_BUILTINS));
    (code::loaded_module(name!(c"enum"))?.read::<Object>(MODULE_DICT) == globals && builtins.ty() == types::dict())
        .then_some(())?;
    let hash = dict::get(builtins, name!(c"hash"))?;
    (Definition::of(hash)?.name() == "hash" && code::origin(hash)? == "builtins").then_some(())?;
    [code.0, globals, builtins, hash].into_iter().for_each(|kept| _ = kept.own().leak());
    Some(EnumHash { code, globals, builtins, hash, names: Members::new(hashed_attribute(), Access::Read) })
}

/// Whether instances are hashed by `Enum.__hash__`.
pub fn hashes_as_enum(class: Type) -> bool {
    let Some(function) = class.python_method(name!(c"__hash__")) else { return false };
    if ENUM.get().is_none()
        && let Some(found) = as_enum_hash(function)
    {
        ENUM.get_or_init(|| found);
    }
    ENUM.get().is_some_and(|known| known.code == CodeObject::of_function(function))
}

/// The hash of an instance of such a class, unless someone would notice that the method is not called.
pub(crate) fn hash_of_member(member: Object) -> Option<isize> {
    let (known, hash) = (ENUM.get()?, name!(c"hash"));
    let is_usual = dict::find(known.globals, hash) == dict::ABSENT
        && dict::get(known.builtins, hash) == Some(known.hash)
        && !known.code.is_watched();
    let name = known.names.value(member).filter(|name| is_usual && name.ty() == types::str())?;
    Some(api::PyObject_Hash(*name))
}
