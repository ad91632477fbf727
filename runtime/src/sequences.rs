//! Lists and tuples.

use crate::layout::*;
use crate::reserve::allocated;
use crate::{Address, Args, Object, Owned, Raises, api, dict, pools, records, text, types};

/// A tuple of leaves can be in no cycle, so it starts as the collector would leave it: untracked.
#[inline(always)]
pub fn tuple_from(items: impl ExactSizeIterator<Item = Owned>) -> Owned {
    if items.len() == 0 {
        return empty_tuple().own();
    }
    let (tuple, mut has_containers) = (pools::blank_tuple(items.len()), false);
    for (index, item) in items.enumerate() {
        has_containers |=
            item.ty().has(pyo3::ffi::Py_TPFLAGS_HAVE_GC) && (item.ty() != types::tuple() || pools::is_tracked(*item));
        tuple.address().word(index).write(TUPLE_ITEMS, item);
    }
    if has_containers {
        api::PyObject_GC_Track(*tuple);
    }
    tuple
}

#[inline(always)]
pub fn list_from(items: impl ExactSizeIterator<Item = Owned>) -> Owned {
    let list = allocated(|| pools::blank_list(items.len()));
    items.enumerate().for_each(|(index, item)| list.read::<Address>(LIST_ITEMS).word(index).write(0, item));
    list
}

/// Makes a tuple, taking over the references in `items`.
pub extern "C" fn new_tuple(items: Args, count: usize) -> Owned {
    tuple_from(items.take(count).iter().map(|item| item.adopt()))
}

/// Makes a list, taking over the references in `items`.
pub extern "C" fn new_list(items: Args, count: usize) -> Owned {
    list_from(items.take(count).iter().map(|item| item.adopt()))
}

/// `left + right` for two lists. If nobody else has `left`, its items move instead of being counted twice.
pub extern "C" fn concatenate(left: Owned, right: Object) -> Raises {
    let is_spare = left.references() == 1 && *left != right;
    let result = pools::blank_list(left.size() + right.size())?;
    let items: Address = result.read(LIST_ITEMS);
    left.list_items()
        .iter()
        .enumerate()
        .for_each(|(index, &item)| items.word(index).write(0, if is_spare { item } else { item.own().leak() }));
    right
        .list_items()
        .iter()
        .enumerate()
        .for_each(|(index, item)| items.word(left.size() + index).write(0, item.own()));
    if is_spare {
        left.write(OBJECT_SIZE, 0usize);
    }
    Some(result)
}

/// The list that `str.split` would make of these references, with the room that it would have.
pub(crate) fn split_result(parts: &[Object]) -> Owned {
    const ROOM: usize = 12;
    let (first, rest) = parts.split_at(parts.len().min(ROOM));
    let list = allocated(|| pools::blank_list(ROOM));
    first.iter().enumerate().for_each(|(index, &part)| list.read::<Address>(LIST_ITEMS).word(index).write(0, part));
    list.write(OBJECT_SIZE, first.len());
    for part in rest.iter().map(|part| part.adopt()) {
        allocated(|| api::status(api::PyList_Append(*list, *part)));
    }
    list
}

/// The room that CPython gives a full list that is to hold this many items.
fn room_for(len: usize) -> usize {
    (len + (len >> 3) + 6) & !3
}

#[inline(always)]
fn set_room(list: Object, room: usize) -> Raises {
    let items = api::PyMem_Realloc(list.read(LIST_ITEMS), room * size_of::<Object>());
    if items == Address::NULL {
        return api::PyErr_NoMemory();
    }
    list.write(LIST_ITEMS, items);
    list.write(LIST_CAPACITY, room);
    api::status(0)
}

/// Makes room for one more item in a list that is full. Returns whether there was memory for that.
pub extern "C" fn grow(list: Object) -> u64 {
    let room = room_for(list.size() + 1);
    // A list that is being sorted has no array to exchange.
    let exchanged = (list.read::<isize>(LIST_CAPACITY) >= 0).then(|| pools::exchange_room(list, room)).flatten();
    (exchanged.is_some() || api::quietly(set_room(list, room)).is_some()).into()
}

/// An empty list that already has the room that appending this many items will give it.
pub extern "C" fn list_expecting(len: isize) -> Owned {
    /// The loop may yet raise, long before it has used more.
    const MOST: isize = 1 << 16;
    let mut room = 0;
    while (room as isize) < len.min(MOST) {
        room = room_for(room + 1);
    }
    api::quietly(copy_into(room, [].iter())).unwrap_or_else(|| list_from([].into_iter()))
}

/// A new list with this much room, and these items.
#[inline(always)]
fn copy_into<'a>(room: usize, items: impl Iterator<Item = &'a Object>) -> Raises {
    move_into(room, items.map(|item| item.own()))
}

#[inline(always)]
fn move_into(room: usize, items: impl Iterator<Item = Owned>) -> Raises {
    /// From this size, zeroing an array takes longer than getting it apart from its list.
    const LARGE: usize = 32;
    let list = pools::blank_list(if room < LARGE { room } else { 0 })?;
    if room >= LARGE {
        set_room(*list, room)?;
    }
    let place: Address = list.read(LIST_ITEMS);
    let len = items.fold(0, |index, item| {
        place.word(index).write(0, item);
        index + 1
    });
    list.write(OBJECT_SIZE, len);
    Some(list)
}

/// `list(container)`, for one that `has_items`.
pub extern "C" fn list_of(container: Object) -> Raises {
    let class = container.ty();
    if class.is_list_or_tuple() {
        // CPython rounds the room up to an even number.
        return copy_into((container.size() + 1) & !1, items(container).iter());
    }
    let is_view = [types::dict_keys(), types::dict_values(), types::dict_items()].contains(&class);
    let table = if is_view { container.read(records::CONTENTS.offset) } else { container };
    let is_short = || table.read::<usize>(DICT_USED) <= SHORT_DICT;
    let Some(pairs) = (table.ty() == types::dict() && is_short()).then(|| dict::pairs(table)).flatten() else {
        return api::PySequence_List(container);
    };
    let item = |pair: [Object; 2]| match class == types::dict_items() {
        true => copy_tuple(&pair),
        false => pair[usize::from(class == types::dict_values())].own(),
    };
    // Here it grows an empty list, and leaves less to spare if that is a long step.
    let len: usize = table.read(DICT_USED);
    move_into(
        if len > 0 && room_for(len) >= 2 * len { room_for(len) } else { len.next_multiple_of(4) },
        pairs.map(item),
    )
}

/// The items of a longer dict are listed by CPython, which can raise if there is no memory.
const SHORT_DICT: usize = 1000;

/// `tuple(list)`.
pub extern "C" fn tuple_of(list: Object) -> Raises {
    tuple_with(list.list_items())
}

#[inline]
pub(crate) fn tuple_with(items: &[Object]) -> Raises {
    if items.len() <= SHORT_TUPLE {
        return Some(copy_tuple(items));
    }
    let tuple = api::PyTuple_New(items.len())?;
    items.iter().enumerate().for_each(|(index, item)| tuple.address().word(index).write(TUPLE_ITEMS, item.own()));
    Some(tuple)
}

/// Longer tuples are made by CPython, which can raise if there is no memory.
const SHORT_TUPLE: usize = 20;

#[inline(always)]
fn copy_tuple(items: &[Object]) -> Owned {
    tuple_from(items.iter().map(|item| item.own()))
}

/// The item of a list or tuple at an index as in Python, if it has one there.
#[inline]
pub(crate) fn item<'a>(sequence: Object, index: i64) -> Option<&'a Object> {
    items(sequence).get(if index < 0 { index + sequence.size() as i64 } else { index } as usize)
}

/// `list * times`.
pub extern "C" fn repeat(list: Object, times: isize) -> Raises {
    match (list.list_items(), times) {
        ([item], 1..=64) => copy_into(times as usize, std::iter::repeat_n(item, times as usize)),
        _ => api::PyNumber_Multiply(list, *Owned::int(times as i64)?),
    }
}

/// `list[::-1]`.
pub extern "C" fn reversed(list: Object) -> Raises {
    copy_into(list.size(), list.list_items().iter().rev())
}

pub fn empty_tuple() -> Object {
    allocated(|| api::PyTuple_New(0)).leak()
}

/// Takes the item at a position that is in range out of a list.
pub extern "C" fn pop(list: Object, position: usize) -> Owned {
    /// CPython gives memory back once less than half of it is in use. For a short list that can wait.
    const SHORT: usize = 64;
    let (item, capacity) = (list.list_items()[position], list.read::<usize>(LIST_CAPACITY));
    if position + 1 == list.size() && (capacity <= SHORT || position >= capacity / 2) {
        list.write(OBJECT_SIZE, position);
        return item.adopt();
    }
    let items: Address = list.read(LIST_ITEMS);
    items.copy_words(position + 1..list.size(), position);
    list.write(OBJECT_SIZE, list.size() - 1);
    if list.size() < capacity / 2 {
        api::quietly(set_room(list, room_for(list.size())));
    }
    item.adopt()
}

/// The start, stop and step of a slice.
pub fn slice_parts(slice: Object) -> [Object; 3] {
    slice.read(SLICE_START)
}

/// The positions that a slice with step 1 covers. Bounds are as in Python.
#[inline(always)]
fn span(sequence: Object, start: isize, stop: isize) -> std::ops::Range<usize> {
    let len = sequence.size() as isize;
    let [start, stop] =
        [start, stop].map(|index| if index < 0 { (index + len).max(0) } else { index.min(len) } as usize);
    start..stop.max(start)
}

/// Such a slice of an exact list, tuple or str.
pub extern "C" fn slice(sequence: Object, start: isize, stop: isize) -> Option<Owned> {
    let (class, span) = (sequence.ty(), span(sequence, start, stop));
    let bounds = [span.start as isize, span.end as isize];
    api::quietly(match () {
        _ if class == types::list() => copy_into(span.len(), sequence.list_items()[span].iter()),
        _ if class == types::str() && text::is_ascii(sequence) && span.len() <= 64 => {
            Some(text::ascii_part(sequence, span))
        }
        _ if class == types::str() => api::PyUnicode_Substring(sequence, bounds[0], bounds[1]),
        _ if span.len() < sequence.size().min(SHORT_TUPLE) => Some(copy_tuple(&sequence.tuple_items()[span])),
        _ => api::PyTuple_GetSlice(sequence, bounds[0], bounds[1]),
    })
}

/// The list that a starred target gets from a list or tuple, with this many targets before and after it.
pub extern "C" fn middle(sequence: Object, before: usize, after: usize) -> Raises {
    let rest = &items(sequence)[before..sequence.size() - after];
    copy_into(rest.len(), rest.iter())
}

/// Stores a list or tuple in a slice of a list, with step 1, unless what that replaces holds more than leaves.
pub extern "C" fn store_slice(list: Object, start: isize, stop: isize, new: Object) -> u64 {
    let span = span(list, start, stop);
    let is_quiet = list.list_items()[span.clone()].iter().all(|item| item.ty().is_leaf());
    (is_quiet && api::PyList_SetSlice(list, span.start, span.end, Some(new)) == 0).into()
}

/// The items of a list, or else of a tuple.
pub fn items<'a>(sequence: Object) -> &'a [Object] {
    if sequence.ty() == types::list() { sequence.list_items() } else { sequence.tuple_items() }
}

const _: () = assert!(STR_LENGTH == OBJECT_SIZE, "strs are measured like the other sequences");
