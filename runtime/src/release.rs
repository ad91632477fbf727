//! Freeing objects from native code, whose frames are out of date and must not be looked at.

use std::cell::Cell;
use std::ffi::c_int;

use pyo3::ffi;
use smallvec::SmallVec;

use crate::frame::Slot;
use crate::layout::*;
use crate::records::Holds;
use crate::{Address, Generator, Global, Object, Owned, Type, api, dict, pools, types};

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
    count_place(object, references).write(0, references.wrapping_sub(1));
    true
}

/// Where to write an object's new count, with no branch on whether it is immortal.
#[inline(always)]
pub(crate) fn count_place(object: Object, references: i32) -> Address {
    static NOWHERE: Global<Cell<i32>> = Global::new(Cell::new(0));
    std::hint::select_unpredictable(references < 0, Address::of(&NOWHERE), object.address())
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
fn try_free_container<const THOROUGH: bool>(object: Object, depth: u32) -> bool {
    const MAX_DEPTH: u32 = 48;
    let class = object.ty();
    if class == types::tuple() && depth < MAX_DEPTH {
        if !try_clear_items::<THOROUGH>(object, depth) {
            return false;
        }
        pools::free_tuple(object);
        return true;
    } else if class == types::list() && depth < MAX_DEPTH {
        let rest = &object.list_items()[..pools::release_numbers(object.list_items())];
        let stuck = rest.iter().rposition(|&item| !try_release::<THOROUGH>(item, depth));
        object.write(OBJECT_SIZE, stuck.map_or(0, |index| index + 1));
        return stuck.is_none().then(|| pools::free_list(object)).is_some();
    } else if let Some(entries) =
        (class == types::dict() && depth < MAX_DEPTH).then(|| dict::own_entries(object)).flatten()
    {
        for entry in entries {
            let none = Some(Object::none());
            if !(try_clear::<THOROUGH>(entry, none, depth) && try_clear::<THOROUGH>(entry.word(1), none, depth)) {
                return false;
            }
        }
        dict::table(object).write(KEYS_ENTRY_COUNT, 0usize);
    } else if let Some(values) = simple_values(object).filter(|_| depth < MAX_DEPTH) {
        let room = values.read::<u8>(VALUES_CAPACITY).into();
        let count = class.shared_keys().read::<usize>(KEYS_ENTRY_COUNT).min(room);
        return try_clear_fields::<THOROUGH>(values.offset(VALUES_ITEMS), count, depth)
            .then(|| pools::free_instance(object, false, room))
            .is_some();
    } else if let Some(count) = class.bare_slots().filter(|_| depth < MAX_DEPTH && !class.has_finalizer()) {
        return try_clear_fields::<THOROUGH>(object.address().offset(OBJECT_BODY), count, depth)
            .then(|| pools::free_instance(object, true, count))
            .is_some();
    } else if depth < MAX_DEPTH && is_named_tuple(object) {
        if !try_clear_items::<THOROUGH>(object, depth) {
            return false;
        }
    } else if class.is_set() && !is_observable(object) && dict::set_items(object).all(is_inert) {
    } else if let Some(fields) = crate::records::fields(class).filter(|_| depth < MAX_DEPTH) {
        let mut places = fields.iter().filter(|field| field.holds == Holds::Object);
        if !places.all(|field| try_clear::<THOROUGH>(object.address().offset(field.offset), None, depth)) {
            return false;
        }
    } else if class == types::generator() && depth < MAX_DEPTH && is_simple_generator(Generator(object)) {
        if !try_clear_generator::<THOROUGH>(Generator(object), depth) {
            return false;
        }
    } else if class == types::function() && depth < MAX_DEPTH && is_simple_function(object) {
        let mut places = [FUNCTION_DEFAULTS, FUNCTION_CLOSURE].into_iter().map(|field| object.address().offset(field));
        if !(places.all(|place| try_clear::<THOROUGH>(place, None, depth)) && is_simple_function(object)) {
            return false;
        }
    } else if !(THOROUGH && Rehearsal::default().run(object)) {
        return false;
    }
    destroy(object);
    true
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
    (FUNCTION_GLOBALS..FUNCTION_VECTORCALL).step_by(size_of::<Object>()).all(stays)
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
fn is_inert(object: Object) -> bool {
    // C code may hold a tuple that it has not filled.
    let items = || object.address().offset(TUPLE_ITEMS).slice::<Option<Object>>(object.size());
    object.ty().is_leaf()
        || object.is_immortal()
        || object.ty() == types::tuple()
            && object.size() <= 4
            && items().iter().flatten().all(|item| item.ty().is_leaf())
}

/// Lowers reference counts as freeing would, to find what else would die, and then restores them.
#[derive(Default)]
struct Rehearsal {
    lowered: SmallVec<Object, 16>,
    dying: SmallVec<Object, 8>,
}

impl Rehearsal {
    fn run(&mut self, object: Object) -> bool {
        extern "C" fn lower(child: Object, rehearsal: &mut Rehearsal) -> c_int {
            if !is_inert(child) {
                child.write(0, child.references() - 1);
                rehearsal.lowered.push(child);
                if child.references() == 0 {
                    rehearsal.dying.push(child);
                }
            }
            0
        }
        type Traverse = extern "C" fn(Object, extern "C" fn(Object, &mut Rehearsal) -> c_int, &mut Rehearsal) -> c_int;

        self.dying.push(object);
        let mut quiet = true;
        while quiet && let Some(object) = self.dying.pop() {
            quiet = has_quiet_deallocator(object);
            let traverse: Option<Traverse> =
                object.ty().0.read(std::mem::offset_of!(ffi::PyTypeObject, tp_traverse) as i32);
            if quiet && let Some(traverse) = traverse {
                traverse(object, lower, self);
            }
        }
        self.lowered.iter().for_each(|child| child.write(0, child.references() + 1));
        quiet
    }
}

/// Whether freeing this one object does no more than release what its `tp_traverse` visits.
fn has_quiet_deallocator(object: Object) -> bool {
    let class = object.ty();
    let weak_list = class.slots().tp_weaklistoffset as i32;
    if weak_list != 0 && object.read::<Address>(weak_list) != Address::NULL {
        return false;
    }
    if class == types::generator() {
        return Generator(object).closes_quietly();
    }
    let base = class.native_base();
    !class.has_finalizer()
        && ([
            types::object,
            types::tuple,
            types::list,
            types::dict,
            types::set,
            types::frozenset,
            types::bytes,
            types::bytearray,
            types::cell,
            types::function,
            types::method,
            types::builtin,
            types::slice,
            types::int,
            types::float,
            types::str,
            types::dict_keys,
            types::dict_values,
            types::dict_items,
        ]
        .iter()
        .any(|quiet| quiet() == base)
            || base.is_permanent() && (base.is_exception() || crate::records::is_builtin_iterator(base))
            || base == Type(Object::of_static(&raw const ffi::PyTraceBack_Type))
            || base.has(ffi::Py_TPFLAGS_IMMUTABLETYPE) && is_quiet_extension(object, base))
}

fn is_quiet_extension(object: Object, class: Type) -> bool {
    let name = class.raw_name();
    [
        &b"collections."[..],
        b"itertools.",
        b"re.Match",
        b"dict_reverse",
        b"array.array",
        b"datetime.timedelta",
        b"numpy.float",
        b"numpy.int",
        b"numpy.uint",
        b"numpy.bool",
    ]
    .iter()
    .any(|prefix| name.starts_with(prefix))
        || name == b"datetime.date"
        // A time zone is not visited, and may be anything.
        || name == b"datetime.datetime" && object.read::<u8>(OBJECT_BODY + 8) == 0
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
