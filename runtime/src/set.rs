//! Sets, as far as working on them runs no Python code.

use crate::dict::{ABSENT, UNDECIDED};
use crate::keys::Key;
use crate::layout::*;
use crate::{Address, Object, Owned, api, sequences, text, types};

/// The hash of a deleted entry, which no item has.
const DELETED: isize = -1;

/// The entries of a set where a key with this hash can be, in order.
#[inline(always)]
fn places(set: Object, hash: isize) -> impl Iterator<Item = Address> {
    const LINEAR_PROBES: usize = 9;
    let (table, mask): (Address, usize) = (set.read(SET_TABLE), set.read(SET_MASK));
    let (mut start, mut step, mut perturb) = (hash as usize & mask, 0, hash as usize);
    std::iter::repeat_with(move || {
        if step > if start + LINEAR_PROBES <= mask { LINEAR_PROBES } else { 0 } {
            perturb >>= 5;
            (start, step) = (start.wrapping_mul(5).wrapping_add(perturb + 1) & mask, 0);
        }
        step += 1;
        table.word((start + step - 1) * 2)
    })
}

#[inline(always)]
pub(crate) fn find(set: Object, key: impl Key) -> usize {
    key.hash().map_or(UNDECIDED, |hash| find_hashed(set, key, hash))
}

#[inline(always)]
fn find_hashed(set: Object, key: impl Key, hash: isize) -> usize {
    for entry in places(set, hash) {
        let Some(stored) = entry.read::<Option<Object>>(0) else { break };
        if entry.read::<isize>(8) == hash {
            match key.equals(stored) {
                Some(true) => return entry.0,
                Some(false) => {}
                None => return UNDECIDED,
            }
        }
    }
    ABSENT
}

/// Whether a set of weak references has one to `target`, which is hashed by its address.
pub(crate) fn has_weak_reference(set: Object, target: Object) -> bool {
    let hash = api::PyObject_Hash(target);
    let entries = places(set, hash).map_while(|entry| Some((entry.read::<Option<Object>>(0)?, entry.read::<isize>(8))));
    entries.into_iter().any(|(key, stored)| stored == hash && key.read::<Object>(OBJECT_BODY) == target)
}

/// Adds a key that a lookup has just reported absent from a set. Returns whether it could.
pub extern "C" fn insert(set: Object, key: Object) -> u64 {
    let (fill, mask): (usize, usize) = (set.read(SET_FILL), set.read(SET_MASK));
    // CPython decides when to grow the table, and which deleted entry to use again.
    let is_simple = (fill + 1) * 5 < mask * 3 && fill == set.read::<usize>(SET_USED);
    let place = key
        .hash()
        .filter(|_| is_simple)
        .and_then(|hash| places(set, hash).find(|entry| entry.read::<usize>(0) == 0).map(|entry| (entry, hash)));
    let Some((entry, hash)) = place else {
        // CPython hashes the key again.
        let add = || api::quietly(api::status(api::_PySet_AddTakeRef(set, key.own()))).is_some();
        return (key.ty().has_simple_hash() && add()).into();
    };
    entry.write(0, key.own());
    entry.write(8, hash);
    [SET_FILL, SET_USED].into_iter().for_each(|count| set.write(count, fill + 1));
    1
}

/// Deletes the item that a lookup has just found at this address, and returns it.
pub extern "C" fn remove(set: Object, found: Address) -> Owned {
    set.write(SET_USED, set.read::<usize>(SET_USED) - 1);
    found.write(8, DELETED);
    found.replace(0, api::_PySet_Dummy).adopt()
}

#[inline(always)]
fn entries_of<'a>(set: Object) -> &'a [(Option<Object>, isize)] {
    set.read::<Address>(SET_TABLE).slice(set.read::<usize>(SET_MASK) + 1)
}

/// The item in an entry and its hash, unless the entry is empty or deleted.
#[inline(always)]
fn live(&(key, hash): &(Option<Object>, isize)) -> Option<(Object, isize)> {
    key.filter(|_| hash != DELETED).map(|key| (key, hash))
}

#[inline(always)]
pub(crate) fn items(set: Object) -> impl Iterator<Item = Object> {
    entries_of(set).iter().filter_map(live).map(|(key, _)| key)
}

/// Whether a set has only ints and strs, and no deleted entries. Nothing branches on which places are empty.
#[inline(always)]
pub(crate) fn has_simple_items(set: Object) -> bool {
    let is_simple = |class| (class == types::int()) | (class == types::str()) | (class == types::none());
    entries_of(set).iter().fold(true, |all, entry| {
        all & is_simple(
            std::hint::select_unpredictable(entry.0.is_some(), entry.0, Some(Object::none()))
                .map_or(types::none(), Object::ty),
        )
    })
}

/// 1 if every item of `set` is in `other` or not, as `wanted`; else 0, unless only CPython can tell.
#[inline(always)]
fn all_found(set: Object, other: Object, wanted: bool) -> u64 {
    all_are(entries_of(set).iter().filter_map(live).map(|(key, hash)| find_hashed(other, key, hash)), wanted)
}

#[inline(always)]
fn all_are(mut lookups: impl Iterator<Item = usize>, are_present: bool) -> u64 {
    let stop = lookups.find(|&found| found == UNDECIDED || (found == ABSENT) == are_present);
    stop.map_or(1, |found| if found == UNDECIDED { crate::plain::UNDECIDED } else { 0 })
}

/// `set <= other`, unless only CPython can tell.
pub extern "C" fn is_subset(set: Object, other: Object) -> u64 {
    if set.read::<usize>(SET_USED) > other.read(SET_USED) { 0 } else { all_found(set, other, true) }
}

/// `set.isdisjoint(other)` likewise, for an exact set, frozenset, list, tuple or str.
pub extern "C" fn is_disjoint(set: Object, other: Object) -> u64 {
    let look_up = |item: Object| find(set, item);
    match other.ty() {
        // CPython goes through the smaller.
        class if class.is_set() && other.read::<usize>(SET_USED) > set.read(SET_USED) => all_found(set, other, false),
        class if class.is_set() => all_found(other, set, false),
        class if class.is_list_or_tuple() => all_are(sequences::items(other).iter().copied().map(look_up), false),
        _ => text::narrow(other).map_or(crate::plain::UNDECIDED, |points| {
            all_are(points.iter().map(|&point| look_up(text::characters()[usize::from(point)])), false)
        }),
    }
}

/// The index of the next item of a set at or after `position`, or -1.
pub extern "C" fn next_item(set: Object, position: usize) -> isize {
    let rest = entries_of(set).get(position..).unwrap_or_default();
    rest.iter().position(|entry| live(entry).is_some()).map_or(-1, |index| (position + index) as isize)
}
