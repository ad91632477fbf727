//! Small built-in objects that are nothing but their fields, so that native code can keep the
//! fields in registers and make the object only when someone could see it.
//!
//! Most of these structs are private to CPython's C files. The self-check verifies them.

use crate::layout::*;
use crate::reserve::allocated;
use crate::{Generator, Object, Owned, Raises, Type, api, numbers, types};

/// One field of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub offset: i32,
    pub holds: Holds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Holds {
    /// A strong reference, or null.
    Object,
    /// A `Py_ssize_t`.
    Size,
    /// A C `int`.
    Flag,
}

const fn field(word: i32, holds: Holds) -> Field {
    Field { offset: OBJECT_BODY + 8 * word, holds }
}

macro_rules! fields {
    ($($name:ident = $word:literal $holds:ident,)*) => {
        $(pub const $name: Field = field($word, Holds::$holds);)*

        /// The field that the prelude calls `name`.
        pub fn named(name: &str) -> Option<Field> {
            $(if name.eq_ignore_ascii_case(stringify!($name)) { return Some($name); })*
            None
        }
    };
}

fields! {
    INDEX = 0 Size, SEQUENCE = 1 Object,
    CONTENTS = 0 Object,
    TABLE = 0 Object, TABLE_USED = 1 Size, TABLE_POSITION = 2 Size, DICT_RESULT = 3 Object, DICT_LEFT = 4 Size, SET_LEFT = 3 Size,
    SOURCE = 1 Object, RESULT = 2 Object, ENUMERATE_BIG_INDEX = 3 Object, ENUMERATE_ONE = 4 Object,
    ZIP_WIDTH = 0 Size, ZIP_SOURCES = 1 Object, ZIP_STRICT = 3 Flag,
    MAP_SOURCES = 0 Object, MAP_FUNCTION = 1 Object, MAP_STRICT = 2 Flag,
    FUNCTION = 0 Object, SENTINEL = 1 Object,
    TEST_HAS_FAILED = 2 Size, COMPRESS_DATA = 0 Object,
    CHAIN_ACTIVE = 1 Object, PAIRWISE_SOURCE = 0 Object, PAIRWISE_LAST = 1 Object,
    ISLICE_SOURCE = 0 Object, ISLICE_NEXT = 1 Size, ISLICE_STOP = 2 Size, ISLICE_STRIDE = 3 Size, ISLICE_COUNT = 4 Size,
    CACHE_TYPED = 6 Flag, CACHE = 7 Object, CACHE_HITS = 8 Size, CACHE_FUNCTION = 9 Object, CACHE_LIMIT = 10 Size, CACHE_MISSES = 11 Size,
    RANGE_START = 0 Object, RANGE_STOP = 1 Object, RANGE_STEP = 2 Object,
}

/// `defaultdict.default_factory`, which follows the fields of a dict.
pub const DEFAULT_FACTORY: i32 = DICT_VALUES + 8;

/// The fields of a record type, in the order of their offsets.
pub fn fields(class: Type) -> Option<&'static [Field]> {
    let among = |classes: &[fn() -> Type]| classes.iter().any(|candidate| candidate() == class);
    Some(
        if among(&[
            types::list_iterator,
            types::tuple_iterator,
            types::list_reverse_iterator,
            types::ascii_iterator,
            types::str_iterator,
            types::bytes_iterator,
            types::bytearray_iterator,
            types::index_iterator,
            types::reversed,
        ]) {
            &[INDEX, SEQUENCE]
        } else if among(&[types::cell, types::dict_keys, types::dict_values, types::dict_items]) {
            &[CONTENTS]
        } else if among(&[types::dict_key_iterator, types::dict_value_iterator, types::dict_item_iterator]) {
            &[TABLE, TABLE_USED, TABLE_POSITION, DICT_RESULT, DICT_LEFT]
        } else if class == types::set_iterator() {
            &[TABLE, TABLE_USED, TABLE_POSITION, SET_LEFT]
        } else if class == types::enumerate() {
            &[INDEX, SOURCE, RESULT, ENUMERATE_BIG_INDEX, ENUMERATE_ONE]
        } else if class == types::zip() {
            &[ZIP_WIDTH, ZIP_SOURCES, RESULT, ZIP_STRICT]
        } else if class == types::map() {
            &[MAP_SOURCES, MAP_FUNCTION, MAP_STRICT]
        } else if among(&[types::filter, types::callable_iterator]) {
            &[FUNCTION, SOURCE]
        } else {
            return None;
        },
    )
}

pub fn is_builtin_iterator(class: Type) -> bool {
    class == types::range_iterator() || fields(class).is_some()
}

/// Whether `reversed` of this type is an index that cannot fail.
pub fn is_reversed_by_index(class: Type) -> bool {
    class == types::tuple() || class == types::str() || class == types::bytes()
}

/// About how many more items an iterator or a sequence will give, if it is of a kind that knows.
pub fn remaining(iterator: Object) -> Option<u64> {
    remaining_within(iterator, 6)
}

/// The same, looking through at most this many iterators over others.
fn remaining_within(iterator: Object, depth: u8) -> Option<u64> {
    let remaining = |source| remaining_within(source, depth.checked_sub(1)?);
    let class = iterator.ty();
    let object = |field: Field| iterator.read::<Option<Object>>(field.offset);
    let size = |offset: i32| iterator.read::<i64>(offset).max(0) as u64;
    if class == types::range_iterator() {
        Some(size(RANGE_ITERATOR_LEFT))
    } else if class.is_list_or_tuple() || class == types::range() {
        api::quietly(u64::try_from(api::PyObject_Size(iterator)).ok())
    } else if class == types::list_reverse_iterator() {
        Some(size(INDEX.offset))
    } else if class == types::generator() {
        // A suspended generator expression has its source at the bottom of its stack.
        let frame = Some(Generator(iterator)).filter(|generator| generator.can_resume())?.frame();
        let is_expression = frame.code().local_names().first() == Some(&crate::name!(c".0"));
        let source = frame.slot(if frame.height() > frame.code().locals() { frame.code().locals() } else { 0 });
        remaining(is_expression.then(|| source.object())??)
    } else if class == types::enumerate() {
        remaining(object(SOURCE)?)
    } else if class == types::zip() {
        remaining(*object(ZIP_SOURCES)?.tuple_items().first()?)
    } else if fields(class)?.contains(&TABLE_USED) {
        Some(size(fields(class)?.last()?.offset))
    } else {
        let is_sized =
            fields(class)? == [INDEX, SEQUENCE] && class != types::index_iterator() && class != types::reversed();
        Some((is_sized.then(|| object(SEQUENCE))??.size() as u64).saturating_sub(size(INDEX.offset)))
    }
}

impl Field {
    /// The field as a Python value. Null reads as None.
    pub fn get(self, record: Object) -> Raises {
        match self.holds {
            Holds::Object => Some(record.read::<Option<Object>>(self.offset).unwrap_or(Object::none()).own()),
            Holds::Size | Holds::Flag => Owned::int(self.bits(record)),
        }
    }

    pub fn bits(self, record: Object) -> i64 {
        if self.holds == Holds::Flag { record.read::<i32>(self.offset).into() } else { record.read(self.offset) }
    }

    pub fn set(self, record: Object, value: Option<Owned>) {
        let number = || value.as_ref().and_then(|int| numbers::value(**int)).unwrap_or(0);
        match self.holds {
            Holds::Object => drop(record.address().replace(self.offset, value)),
            Holds::Size => record.write(self.offset, number() as i64),
            Holds::Flag => record.write(self.offset, number() as i32),
        }
    }
}

/// The field in which an iterator of this type keeps a tuple for reuse.
pub fn result_field(class: Type) -> Option<Field> {
    if class == types::zip() || class == types::enumerate() {
        Some(RESULT)
    } else {
        (class == types::dict_item_iterator()).then_some(DICT_RESULT)
    }
}

/// Takes a reference and gives it back.
pub extern "C" fn counted(object: Owned) -> Owned {
    object
}

/// That tuple if nobody but its iterator has it, or else a new one.
pub extern "C" fn spare_result(kept: Object) -> Owned {
    if kept.references() > 1 {
        return crate::sequences::tuple_from((0..kept.size()).map(|_| Object::none().own()));
    }
    kept.write(TUPLE_HASH, -1isize);
    kept.own()
}

/// Has the collector look at a tuple again, which has been given an item that could be in a cycle.
pub extern "C" fn track(tuple: Object) {
    if !crate::pools::is_tracked(tuple) {
        api::PyObject_GC_Track(tuple);
    }
}

/// Puts an item in a spare result, and lets go of the one that was there.
pub fn store_result(tuple: Object, index: usize, item: Owned) {
    if !item.ty().is_leaf() {
        track(tuple);
    }
    drop(tuple.address().word(index).replace(TUPLE_ITEMS, item));
}

/// Makes a record from its fields, taking over their references. Sizes come as ints.
pub fn make(class: Type, values: impl Iterator<Item = Option<Owned>>) -> Owned {
    let record = new_instance(class);
    fields(class).unwrap_or_default().iter().zip(values).for_each(|(field, value)| field.set(*record, value));
    if class == types::str_iterator()
        && record.read::<Option<Object>>(SEQUENCE.offset).is_some_and(crate::text::is_ascii)
    {
        record.write(OBJECT_TYPE, types::ascii_iterator());
    }
    record
}

/// Makes the iterator of a range whose bounds fit in 64 bits.
pub fn range_iterator(next: i64, stop: i64, step: i64) -> Owned {
    let iterator = new_instance(types::range_iterator());
    let span = (i128::from(stop) - i128::from(next)) * i128::from(step.signum());
    iterator.write(RANGE_ITERATOR_START, next);
    iterator.write(RANGE_ITERATOR_STEP, step);
    iterator.write(RANGE_ITERATOR_LEFT, (span.max(0) as u128).div_ceil(step.unsigned_abs().into()) as i64);
    iterator
}

/// Makes an instance whose fields are all null.
pub extern "C" fn new_instance(class: Type) -> Owned {
    crate::pools::blank_instance(class).unwrap_or_else(|| allocated(|| api::PyType_GenericAlloc(class, 0)))
}

/// Sets an attribute that the instance does not have yet, at this offset.
#[inline]
pub extern "C" fn add_attribute(instance: Object, offset: usize, value: Owned) {
    let offset = offset as i32;
    instance.write(offset, value);
    if let Some(values) = instance.ty().inline_values().filter(|&values| offset > values) {
        let size: u8 = instance.read(values + VALUES_SIZE);
        order_record(instance, values).write(size.into(), ((offset - values - VALUES_ITEMS) / 8) as u8);
        instance.write(values + VALUES_SIZE, size + 1);
    }
}

/// What follows the inline values, which are at this offset.
#[inline(always)]
fn order_record(instance: Object, values: i32) -> crate::Address {
    instance.address().offset(values + VALUES_ITEMS).word(instance.read::<u8>(values + VALUES_CAPACITY).into())
}

/// The index of each attribute of an instance, in the order in which they were set.
pub fn attribute_order<'a>(instance: Object) -> Option<&'a [u8]> {
    let values = instance.ty().inline_values()?;
    Some(order_record(instance, values).slice(instance.read::<u8>(values + VALUES_SIZE).into()))
}

/// Empties an instance whose attributes native code has taken.
pub extern "C" fn vacate_instance(instance: Object) {
    let Some((values, order)) = instance.ty().inline_values().zip(attribute_order(instance)) else { return };
    let items = instance.address().offset(values + VALUES_ITEMS);
    order.iter().for_each(|&index| drop(items.word(index.into()).replace(0, None::<Owned>)));
    instance.write(values + VALUES_SIZE, 0u8);
}

/// Whether an instance has, or could have, an attribute of its own that is not among its class's shared keys.
pub extern "C" fn may_have_attribute(instance: Object, name: Object) -> u64 {
    let class = instance.ty();
    let offset = if class.has(MANAGED_DICT_FLAG) { OBJECT_DICT } else { class.slots().tp_dictoffset as i32 };
    let is_shared = class.inline_values().is_some() && crate::dict::shared_index(class.shared_keys(), name).is_some();
    let is_in_dict = |dict: Object| match crate::dict::find(dict, name) {
        crate::dict::UNDECIDED => dict.read::<usize>(DICT_VALUES) == 0 || api::PyDict_Contains(dict, name) != 0,
        found => found != crate::dict::ABSENT,
    };
    (is_shared
        || offset < 0 && offset != OBJECT_DICT
        || instance.read::<Option<Object>>(offset).is_some_and(is_in_dict))
    .into()
}
