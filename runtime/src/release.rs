//! Freeing objects from native code, whose frames are out of date and must not be looked at.

use std::cell::Cell;

use crate::frame::Slot;
use crate::layout::*;
use crate::records::Holds;
use crate::rehearsal::{Rehearsal, has_quiet_deallocator};
use crate::{Address, Generator, Global, Object, Owned, Type, api, dict, pools, set, types};

/// Containers are emptied to this depth, and then rehearsed.
const MAX_DEPTH: u32 = 48;

static CLASS_DEALLOCATOR: Global<Cell<usize>> = Global::new(Cell::new(0));

/// Learns, from a class written in Python, the function that frees the instances of all of them.
pub(crate) fn learn_class_deallocator(class: Type) {
    CLASS_DEALLOCATOR.set(class.slots().tp_dealloc.map_or(0, |f| f as usize));
}

#[inline(always)]
pub(crate) fn class_deallocator() -> usize {
    CLASS_DEALLOCATOR.get()
}

/// Gives up the last reference to `object`.
pub extern "C" fn free(object: Object) {
    if !try_free::<false>(object, 0) {
        destroy(object);
    }
}

/// As `free`, unless that could run Python code. Returns whether it did. If not, some of the parts
/// that would have died before that code ran may already be gone.
pub extern "C" fn free_quietly(object: Object) -> u64 {
    try_free::<true>(object, 0).into()
}

/// Has CPython free an object that has one reference.
#[inline(always)]
pub(crate) fn destroy(object: Object) {
    object.write(0, 0i32);
    api::_Py_Dealloc(object);
}

/// Gives up one reference, unless that could run Python code. Unless it is `THOROUGH`, it gives up
/// on whatever would need a rehearsal.
#[inline(always)]
fn try_release<const THOROUGH: bool>(object: Object, depth: u32) -> bool {
    let references = object.references();
    if references == 1 {
        return try_free::<THOROUGH>(object, depth + 1);
    }
    // Whether it is immortal is hard to predict.
    object.write(0, references.wrapping_sub((references >= 0).into()));
    true
}

/// The same for the reference in a field, if it has one, which `left` then replaces.
#[inline(always)]
fn try_clear<const THOROUGH: bool>(place: Address, left: Option<Object>, depth: u32) -> bool {
    let Some(held) = place.read::<Option<Object>>(0) else { return true };
    let is_released = try_release::<THOROUGH>(held, depth);
    if is_released {
        place.write(0, left);
    }
    is_released
}

#[inline(always)]
fn try_clear_fields<const THOROUGH: bool>(first: Address, count: usize, depth: u32) -> bool {
    for index in 0..count {
        if !try_clear::<THOROUGH>(first.word(index), None, depth) {
            return false;
        }
    }
    true
}

#[inline(always)]
fn try_clear_items<const THOROUGH: bool>(tuple: Object, depth: u32) -> bool {
    for index in (0..tuple.size()).rev() {
        if !try_clear::<THOROUGH>(tuple.address().offset(TUPLE_ITEMS).word(index), Some(Object::none()), depth) {
            return false;
        }
    }
    true
}

#[inline(always)]
fn try_free<const THOROUGH: bool>(object: Object, depth: u32) -> bool {
    let is_leaf = object.ty().is_leaf();
    if is_leaf {
        pools::free_leaf(object);
    }
    is_leaf || try_free_container::<THOROUGH>(object, depth)
}

/// Empties the commonest containers in the order that CPython would, which needs no rehearsal.
#[inline(never)]
fn try_free_container<const THOROUGH: bool>(object: Object, depth: u32) -> bool {
    match object.ty() {
        _ if depth >= MAX_DEPTH => try_free_rehearsed::<THOROUGH>(object),
        class if class == types::tuple() => try_free_tuple::<THOROUGH>(object, depth),
        class if class == types::list() => try_free_list::<THOROUGH>(object, depth),
        _ if let Some(values) = simple_values(object) => try_free_instance::<THOROUGH>(object, values, depth),
        _ => try_free_other::<THOROUGH>(object, depth),
    }
}

#[inline(never)]
fn try_free_tuple<const THOROUGH: bool>(tuple: Object, depth: u32) -> bool {
    try_clear_items::<THOROUGH>(tuple, depth).then(|| pools::free_tuple(tuple)).is_some()
}

#[inline(never)]
fn try_free_list<const THOROUGH: bool>(list: Object, depth: u32) -> bool {
    let rest = &list.list_items()[..pools::release_numbers(list.list_items())];
    let stuck = rest.iter().rposition(|&item| !try_release::<THOROUGH>(item, depth));
    list.write(OBJECT_SIZE, stuck.map_or(0, |index| index + 1));
    stuck.is_none().then(|| pools::free_list(list)).is_some()
}

#[inline(never)]
fn try_free_instance<const THOROUGH: bool>(instance: Object, values: Address, depth: u32) -> bool {
    let room = values.read::<u8>(VALUES_CAPACITY).into();
    let count = instance.ty().shared_keys().read::<usize>(KEYS_ENTRY_COUNT).min(room);
    try_clear_fields::<THOROUGH>(values.offset(VALUES_ITEMS), count, depth)
        .then(|| pools::free_instance(instance, false, room))
        .is_some()
}

#[inline(never)]
fn try_free_rehearsed<const THOROUGH: bool>(object: Object) -> bool {
    (THOROUGH && Rehearsal::default().run(object)).then(|| destroy(object)).is_some()
}

#[inline(never)]
fn try_free_other<const THOROUGH: bool>(object: Object, depth: u32) -> bool {
    let class = object.ty();
    let clear = |offset: i32| try_clear::<THOROUGH>(object.address().offset(offset), None, depth);
    let is_empty = match () {
        _ if !class.is_permanent() => match class.bare_slots().filter(|_| !class.has_finalizer()) {
            Some(count) => {
                return try_clear_fields::<THOROUGH>(object.address().offset(OBJECT_BODY), count, depth)
                    .then(|| pools::free_instance(object, true, count))
                    .is_some();
            }
            None if is_named_tuple(object) => try_clear_items::<THOROUGH>(object, depth),
            None => return try_free_rehearsed::<THOROUGH>(object),
        },
        _ if class == types::dict()
            && let Some(mut entries) = dict::own_entries(object) =>
        {
            let none = Some(Object::none());
            let is_empty = entries.all(|entry| {
                try_clear::<THOROUGH>(entry, none, depth) && try_clear::<THOROUGH>(entry.word(1), none, depth)
            });
            is_empty.then(|| dict::table(object).write(KEYS_ENTRY_COUNT, 0usize)).is_some()
        }
        _ if class.is_set()
            && !is_observable(object)
            && (set::has_simple_items(object) || set::items(object).all(is_inert)) =>
        {
            true
        }
        _ if class == types::generator() && is_simple_generator(Generator(object)) => {
            try_clear_generator::<THOROUGH>(Generator(object), depth)
        }
        _ if class == types::function() && is_simple_function(object) => {
            clear(FUNCTION_DEFAULTS) && clear(FUNCTION_CLOSURE) && is_simple_function(object)
        }
        _ if class == types::range_iterator() || is_method_of_survivor(object) => true,
        _ if let Some(fields) = crate::records::fields(class) => {
            fields.iter().filter(|field| field.holds == Holds::Object).all(|field| clear(field.offset))
        }
        _ => return try_free_rehearsed::<THOROUGH>(object),
    };
    is_empty.then(|| destroy(object)).is_some()
}

/// Whether it is a bound method, and nothing dies with it.
#[inline(always)]
fn is_method_of_survivor(object: Object) -> bool {
    let parts = match object.ty() {
        class if class == types::method() => [METHOD_SELF, METHOD_FUNCTION],
        class if class == types::builtin() || class == types::builtin_with_class() => [BUILTIN_SELF, BUILTIN_MODULE],
        _ => return false,
    };
    let parts = parts.map(|offset| object.read::<Option<Object>>(offset));
    parts[0] != parts[1] && parts.iter().flatten().all(|part| part.references() != 1) && !is_observable(object)
}

/// Whether nothing but its slots and its function can die with it.
fn is_simple_generator(generator: Generator) -> bool {
    let has_names = [GENERATOR_NAME, GENERATOR_QUALIFIED_NAME].iter().all(|&name| is_inert(generator.0.read(name)));
    let is_handling =
        generator.0.read::<Option<Object>>(GENERATOR_EXCEPTION + HANDLED_VALUE).is_some_and(|it| !is_inert(it));
    // While it has its function, that may be all else that holds the code.
    let holders = if generator.state() == GENERATOR_CLEARED { 1 } else { 2 };
    has_names
        && !is_handling
        && generator.frame().code().0.references().cast_unsigned() > holders
        && has_quiet_deallocator(generator.0)
}

fn try_clear_generator<const THOROUGH: bool>(generator: Generator, depth: u32) -> bool {
    let frame = generator.frame();
    let try_clear_slot = |place: Address| {
        let slot = &place.slice::<Slot>(1)[0];
        let is_released =
            slot.object().filter(|_| slot.is_counted()).is_none_or(|it| try_release::<THOROUGH>(it, depth));
        is_released.then(|| place.write(0, Slot::NULL)).is_some()
    };
    if generator.state() == GENERATOR_CLEARED {
        return true;
    }
    let slots = (0..frame.height()).rev().map(|index| frame.address().offset(FRAME_SLOTS).word(index));
    let is_empty = slots.chain([frame.address().offset(FRAME_FUNCTION)]).all(try_clear_slot);
    is_empty.then(|| generator.0.write(GENERATOR_STATE, GENERATOR_CLEARED)).is_some() && is_simple_generator(generator)
}

/// Whether nothing but its defaults and its closure can die with it.
fn is_simple_function(function: Object) -> bool {
    let stays = |field| match function.read::<Option<Object>>(field) {
        None => true,
        Some(_) if [FUNCTION_DEFAULTS, FUNCTION_CLOSURE].contains(&field) => true,
        // One dict may be both the globals and the builtins.
        Some(held) if [FUNCTION_GLOBALS, FUNCTION_BUILTINS].contains(&field) => held.references().cast_unsigned() > 2,
        Some(held) if field == FUNCTION_CODE => held.references() != 1,
        Some(held) => held.ty().is_leaf(),
    };
    const FIELDS: usize = (FUNCTION_VECTORCALL - FUNCTION_GLOBALS) as usize / size_of::<Object>();
    std::array::from_fn::<_, FIELDS, _>(|index| stays(FUNCTION_GLOBALS + 8 * index as i32)) == [true; FIELDS]
}

/// The inline values of an instance that holds nothing else, and that nothing watches.
#[inline(always)]
pub fn simple_values(object: Object) -> Option<Address> {
    let class = object.ty();
    let values = object.address().offset(class.inline_values().filter(|&offset| offset == OBJECT_BODY)?);
    let is_alone = object.read::<Address>(OBJECT_DICT) == Address::NULL && values.read::<u8>(VALUES_VALID) != 0;
    (is_alone && !is_observable(object) && class.is_plain_class()).then_some(values)
}

/// Whether it is of a subclass of tuple that adds nothing to an instance.
#[inline(always)]
fn is_named_tuple(object: Object) -> bool {
    let class = object.ty();
    class.native_base() == types::tuple() && !class.instances_have_dict() && !is_observable(object)
}

#[inline(always)]
pub(crate) fn is_inert(object: Object) -> bool {
    // C code may hold a tuple that it has not filled.
    let items = || object.address().offset(TUPLE_ITEMS).slice::<Option<Object>>(object.size());
    object.ty().is_leaf()
        || object.is_immortal()
        || object.ty() == types::tuple()
            && object.size() <= 4
            && items().iter().flatten().all(|item| item.ty().is_leaf())
}

/// Gives up a reference, with the frames true.
pub extern "C" fn give_up(object: Owned) {
    drop(object);
}

/// Whether a finalizer or a weak reference would notice the death of this very object.
#[inline]
pub fn is_observable(object: Object) -> bool {
    let weak_list = object.ty().slots().tp_weaklistoffset as i32;
    object.ty().has_finalizer()
        || weak_list != 0 && !object.ty().is_metatype() && object.read::<Address>(weak_list) != Address::NULL
}
