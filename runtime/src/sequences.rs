//! Lists and tuples.

use std::cell::OnceCell;

use crate::layout::*;
use crate::reserve::allocated;
use crate::{Address, Args, Global, Object, Owned, Raises, api, numbers, pools, text, types};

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
    let list = allocated(|| api::PyList_New(items.len()));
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
    let result = api::PyList_New(left.size() + right.size())?;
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

/// The first of the least items of a list or tuple, or of the greatest; or null if their order is not simple to tell.
pub extern "C" fn extreme(sequence: Object, greatest: u64) -> Option<Owned> {
    let (&first, rest) = items(sequence).split_first()?;
    let better = |best, &item| {
        let is_better = if greatest == 0 { crate::heap::less(item, best) } else { crate::heap::less(best, item) }?;
        Some(std::hint::select_unpredictable(is_better, item, best))
    };
    rest.iter().try_fold(first, better).map(Object::own)
}

/// The list that `str.split` would make of these references, with the room that it would have.
pub(crate) fn split_result(parts: &[Object]) -> Owned {
    const ROOM: usize = 12;
    let (first, rest) = parts.split_at(parts.len().min(ROOM));
    let list = allocated(|| api::PyList_New(ROOM));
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
    api::quietly(set_room(list, room_for(list.size() + 1))).is_some().into()
}

/// An empty list that already has the room that appending this many items will give it.
pub extern "C" fn list_expecting(len: isize) -> Owned {
    /// The loop may yet raise, long before it has used more.
    const MOST: isize = 1 << 16;
    let (list, mut room) = (allocated(|| api::PyList_New(0)), 0);
    while (room as isize) < len.min(MOST) {
        room = room_for(room + 1);
    }
    if room > 0 {
        api::quietly(set_room(*list, room));
    }
    list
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

/// Whether appending to a deque, at its left end if `at_left`, pushes out nothing whose death could be
/// seen. If there are `several` items, it must have no limit.
pub extern "C" fn deque_appends_quietly(deque: Object, at_left: u64, several: u64) -> u64 {
    // The words after the size: the first and last block, the index in each, a counter, and the limit.
    let word = |deque: Object, index: i32| deque.read::<usize>(OBJECT_SIZE + 8 + 8 * index);
    let end = |deque: Object, side: i32| Address(word(deque, side)).word(1 + word(deque, 2 + side)).read::<Object>(0);
    static IS_AS_ASSUMED: Global<OnceCell<bool>> = Global::new(OnceCell::new());
    let verify = || {
        let items = [numbers::small_int(1), numbers::small_int(2)];
        let sample = deque.ty().native_base().0.call(&[*Owned::tuple(&items)?, numbers::small_int(77)])?;
        Some(
            word(*sample, 5) == 77
                && word(*sample, 3) == word(*sample, 2) + 1
                && [end(*sample, 0), end(*sample, 1)] == items,
        )
    };
    let is_quiet = || {
        let is_full = deque.size() == word(deque, 5) && deque.size() > 0;
        !is_full
            || Some(end(deque, at_left as i32))
                .is_some_and(|leaving| leaving.references() > 1 || crate::plain::is_plain::<true>(leaving) != 0)
    };
    (*IS_AS_ASSUMED.get_or_init(|| api::quietly(verify()) == Some(true))
        && if several == 0 { is_quiet() } else { word(deque, 5) == usize::MAX })
    .into()
}

/// The start, stop and step of a slice.
pub fn slice_parts(slice: Object) -> [Object; 3] {
    slice.read(SLICE_START)
}

/// A slice with step 1 of an exact list, tuple or str. Bounds are as in Python.
pub extern "C" fn slice(sequence: Object, start: isize, stop: isize) -> Option<Owned> {
    let len = sequence.size() as isize;
    let clamp = |index: isize| if index < 0 { (index + len).max(0) } else { index.min(len) };
    if sequence.ty() == types::str() && text::is_ascii(sequence) && clamp(stop) - clamp(start) <= 64 {
        return Some(text::ascii_part(sequence, clamp(start) as usize..clamp(stop).max(clamp(start)) as usize));
    }
    let take = if sequence.ty() == types::list() {
        api::PyList_GetSlice
    } else if sequence.ty() == types::tuple() {
        api::PyTuple_GetSlice
    } else {
        api::PyUnicode_Substring
    };
    api::quietly(take(sequence, clamp(start), clamp(stop)))
}

/// The list that a starred target gets from a list or tuple, with this many targets before and after it.
pub extern "C" fn middle(sequence: Object, before: usize, after: usize) -> Raises {
    let rest = &items(sequence)[before..sequence.size() - after];
    let list = api::PyList_New(rest.len())?;
    rest.iter().enumerate().for_each(|(index, item)| list.read::<Address>(LIST_ITEMS).word(index).write(0, item.own()));
    Some(list)
}

/// Stores a list or tuple in a slice of a list, with step 1, unless what that replaces holds more than leaves.
pub extern "C" fn store_slice(list: Object, start: isize, stop: isize, new: Object) -> u64 {
    let len = list.size() as isize;
    let [start, stop] =
        [start, stop].map(|index| if index < 0 { (index + len).max(0) } else { index.min(len) } as usize);
    let is_quiet = list.list_items()[start..stop.max(start)].iter().all(|item| item.ty().is_leaf());
    (is_quiet && api::PyList_SetSlice(list, start, stop.max(start), Some(new)) == 0).into()
}

/// The items of a list, or else of a tuple.
pub fn items<'a>(sequence: Object) -> &'a [Object] {
    if sequence.ty() == types::list() { sequence.list_items() } else { sequence.tuple_items() }
}

const _: () = assert!(STR_LENGTH == OBJECT_SIZE, "strs are measured like the other sequences");
