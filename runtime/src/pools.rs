//! Small objects that have died, kept with their one reference so that they can be filled again.

use std::cell::Cell;

use crate::layout::*;
use crate::numbers::{COMPACT_MAX, TAG_COUNT_SHIFT};
use crate::reserve::allocated;
use crate::{Address, Global, Object, Owned, Raises, Type, api, release, text, types};

/// The length comes first, so that the last object is `8 * len` bytes from the start.
#[repr(C)]
pub struct Pool<const CAPACITY: usize> {
    len: Cell<usize>,
    objects: [Cell<Option<Object>>; CAPACITY],
    /// It holds no more than it has been short of, so that it keeps nothing that nobody wants.
    limit: Cell<usize>,
}

/// Enough for a table of some tens of thousands of numbers to be replaced without touching the allocator.
const NUMBER_CAPACITY: usize = 1 << 16;
pub type Numbers = Pool<NUMBER_CAPACITY>;

pub static FLOATS: Global<Numbers> = Global::new(Pool::empty());
/// Ints of one digit, and of two.
pub static INTS: Global<[Numbers; 2]> = Global::new([const { Pool::empty() }; 2]);
static COMPLEXES: Global<Pool<1024>> = Global::new(Pool::empty());
/// Tuples that the collector does not track, by their size. Their items mean nothing.
static TUPLES: Global<[Pool<4096>; 10]> = Global::new([const { Pool::empty() }; 10]);
/// Empty lists that the collector does not track, by the room that they have.
static LISTS: Global<[Pool<1024>; 17]> = Global::new([const { Pool::empty() }; 17]);
/// Instances with no class and no attributes, by how many they have room for: in inline values, and in slots.
static INSTANCES: Global<[[Pool<1024>; 16]; 2]> = Global::new([const { [const { Pool::empty() }; 16] }; 2]);
/// ASCII strs, by their length.
static TEXTS: Global<[Pool<64>; 32]> = Global::new([const { Pool::empty() }; 32]);

impl<const CAPACITY: usize> Pool<CAPACITY> {
    const fn empty() -> Self {
        Self { len: Cell::new(0), objects: [const { Cell::new(None) }; CAPACITY], limit: Cell::new(0) }
    }

    /// The offset of the limit.
    pub const LIMIT: i32 = std::mem::offset_of!(Self, limit) as i32;

    /// Notes that this many objects had to come from the allocator.
    pub(crate) fn miss(&self, count: usize) {
        self.limit.set(CAPACITY.min(self.limit.get() + count));
    }

    pub fn address(&self) -> Address {
        Address::of(self)
    }

    #[inline(always)]
    fn give(&self, object: Object) -> bool {
        let Some(free) = self.objects.get(self.len.get()).filter(|_| self.len.get() < self.limit.get()) else {
            return false;
        };
        free.set(Some(object));
        self.len.set(self.len.get() + 1);
        true
    }

    #[inline(always)]
    fn take(&self) -> Option<Object> {
        let Some(last) = self.len.get().checked_sub(1) else {
            self.miss(1);
            return None;
        };
        self.len.set(last);
        self.objects.get(last)?.get()
    }
}

/// Puts some boxes in an empty pool of floats, or of ints of one digit.
pub extern "C" fn refill(pool: &Numbers) {
    const BATCH: usize = 64;
    let is_floats = std::ptr::eq(pool, &*FLOATS);
    // Filled from the top, so that boxes come out in the order of their addresses.
    for free in pool.objects[..BATCH].iter().rev() {
        free.set(Some(
            allocated(|| if is_floats { api::PyFloat_FromDouble(0.0) } else { Owned::int(COMPACT_MAX) }).leak(),
        ));
    }
    pool.len.set(BATCH);
    pool.miss(BATCH);
}

/// Gives up the last reference to a leaf.
#[inline(always)]
pub(crate) fn free_leaf(object: Object) {
    let class = object.ty();
    let is_kept = if class == types::float() {
        FLOATS.give(object)
    } else if class == types::int() {
        let digits = (object.read::<usize>(INT_TAG) >> TAG_COUNT_SHIFT).wrapping_sub(1);
        INTS.get(digits).is_some_and(|pool| pool.give(object))
    } else if class == types::complex() {
        COMPLEXES.give(object)
    } else {
        let is_plain =
            || object.read::<u8>(STR_STATE) & (STR_ASCII_BIT | STR_INTERNED_BITS) as u8 == STR_ASCII_BIT as u8;
        class == types::str() && is_plain() && TEXTS.get(text::len(object)).is_some_and(|pool| pool.give(object))
    };
    if !is_kept {
        release::destroy(object);
    }
}

/// Gives up a reference to some of the last `items`, which are numbers or stay alive, and says how many are left.
#[inline(always)]
pub(crate) fn release_numbers(items: &[Object]) -> usize {
    let Some(class) = items.last().map(|last| last.ty()) else { return 0 };
    if class == types::int() {
        release_into(&INTS[0], items, |item| item.ty() == class && item.read::<usize>(INT_TAG) >> TAG_COUNT_SHIFT < 2)
    } else if class == types::float() {
        release_into(&FLOATS, items, |item| item.ty() == class)
    } else {
        items.len()
    }
}

/// Usually all the items die, or none do. Otherwise which do is hard to predict, and nothing branches on it.
#[inline(always)]
fn release_into(pool: &Numbers, items: &[Object], belongs: impl Fn(Object) -> bool) -> usize {
    let (mut len, limit, mut rest) = (pool.len.get(), pool.limit.get().min(NUMBER_CAPACITY), items);
    while let [before @ .., item] = rest
        && len < limit
        && item.references() == 1
        && belongs(*item)
    {
        pool.objects[len].set(Some(*item));
        (len, rest) = (len + 1, before);
    }
    while let [before @ .., item] = rest
        && item.references() > 1
    {
        item.write(0, item.references() - 1);
        rest = before;
    }
    while let [before @ .., item] = rest
        && len < limit
        && belongs(*item)
    {
        let references = item.references();
        pool.objects[len].set(Some(*item));
        item.write(0, references - i32::from(references > 1));
        (len, rest) = (len + usize::from(references == 1), before);
    }
    pool.len.set(len);
    rest.len()
}

/// Gives up the last reference to a tuple whose items are all None.
#[inline(always)]
pub(crate) fn free_tuple(tuple: Object) {
    if !TUPLES.get(tuple.size()).is_some_and(|pool| pool.give(tuple)) {
        release::destroy(tuple);
    } else if is_tracked(tuple) {
        api::PyObject_GC_UnTrack(tuple);
    }
}

#[inline(always)]
pub(crate) fn is_tracked(object: Object) -> bool {
    object.read::<usize>(GC_NEXT) != 0
}

/// A tuple of at least one item, which the caller fills and which the collector does not track.
#[inline(always)]
pub(crate) fn blank_tuple(size: usize) -> Owned {
    let tuple = match TUPLES.get(size).and_then(Pool::take) {
        Some(tuple) => tuple.adopt(),
        None => allocated(|| api::_PyObject_GC_NewVar(types::tuple(), size)),
    };
    tuple.write(TUPLE_HASH, -1isize);
    tuple
}

/// Gives up the last reference to an empty list.
#[inline(always)]
pub(crate) fn free_list(list: Object) {
    if LISTS.get(list.read::<usize>(LIST_CAPACITY)).is_some_and(|pool| pool.give(list)) {
        api::PyObject_GC_UnTrack(list);
    } else {
        release::destroy(list);
    }
}

/// A list of this length and no more room, which the caller fills.
#[inline(always)]
pub(crate) fn blank_list(len: usize) -> Raises {
    let Some(list) = LISTS.get(len).and_then(Pool::take) else { return api::PyList_New(len) };
    // A debug build of CPython looks at the items of what is tracked.
    api::PyObject_GC_Track(list);
    list.write(OBJECT_SIZE, len);
    Some(list.adopt())
}

/// Gives a list this much room, which is more than it has, by exchanging its array for that of a dead one.
#[inline(always)]
pub(crate) fn exchange_room(list: Object, room: usize) -> Option<()> {
    let spare = LISTS.get(room)?.take()?;
    let items: Address = spare.read(LIST_ITEMS);
    list.list_items().iter().enumerate().for_each(|(index, &item)| items.word(index).write(0, item));
    spare.write(LIST_ITEMS, list.address().replace(LIST_ITEMS, items));
    spare.write(LIST_CAPACITY, list.address().replace(LIST_CAPACITY, room));
    free_list(spare);
    Some(())
}

/// Gives up the last reference to an instance that has had all its attributes taken away. They were in
/// so many inline values, or in so many slots.
#[inline(always)]
pub(crate) fn free_instance(instance: Object, has_slots: bool, room: usize) {
    if !INSTANCES[usize::from(has_slots)].get(room).is_some_and(|pool| pool.give(instance)) {
        return release::destroy(instance);
    }
    api::PyObject_GC_UnTrack(instance);
    // The word after the link says whether it has been finalized. A class is always in a cycle, and does not die here.
    instance.write(GC_NEXT + 8, 0usize);
    drop(instance.ty().0.adopt());
}

/// An instance of a class of Python with no attributes, if a dead one of its size is at hand.
#[inline(always)]
pub(crate) fn blank_instance(class: Type) -> Option<Owned> {
    let instance = match class.inline_values() {
        Some(OBJECT_BODY) if class.has(pyo3::ffi::Py_TPFLAGS_HAVE_GC) => {
            // A class's first instances each get less room than the last.
            let [names, spare]: [usize; 2] =
                [KEYS_ENTRY_COUNT, KEYS_USABLE].map(|field| class.shared_keys().read(field));
            let instance = INSTANCES[0].get(names + spare).filter(|_| spare <= 1)?.take()?;
            instance.write(OBJECT_BODY + VALUES_SIZE, 0u8);
            instance
        }
        _ => INSTANCES[1].get(class.bare_slots()?)?.take()?,
    };
    instance.write(OBJECT_TYPE, class.0.own());
    api::PyObject_GC_Track(instance);
    Some(instance.adopt())
}

/// An ASCII str of at least two characters, which the caller writes.
#[inline(always)]
pub(crate) fn blank_text(len: usize) -> Owned {
    match TEXTS.get(len).and_then(Pool::take) {
        Some(text) => {
            text.write(STR_HASH, -1isize);
            text.adopt()
        }
        None => allocated(|| api::PyUnicode_New(len, 127)),
    }
}

/// A complex number, which the caller writes.
#[inline(always)]
pub(crate) fn blank_complex() -> Owned {
    COMPLEXES.take().map_or_else(|| allocated(|| api::PyComplex_FromDoubles(0.0, 0.0)), Object::adopt)
}
