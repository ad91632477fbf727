//! Lookups in dicts and sets that run no Python code, and give up where they would have to.

use crate::keys::{Digit, Key};
use crate::layout::*;
use crate::{Address, Args, Object, Owned, api, numbers, set, types};

/// The result of a lookup whose key is absent. A present key gives the address of its value.
pub const ABSENT: usize = 0;
/// The result of a lookup that only CPython can decide.
pub const UNDECIDED: usize = 1;

/// The table of a dict.
#[derive(Clone, Copy)]
struct Keys(Address);

impl Keys {
    #[inline(always)]
    fn entries(self) -> Address {
        Address(self.0.offset(KEYS_INDICES).0 + (1 << self.0.read::<u8>(KEYS_LOG2_INDEX_BYTES)))
    }

    /// Whether each entry has a hash before its key.
    #[inline(always)]
    fn is_general(self) -> bool {
        self.0.read::<u8>(KEYS_KIND) == DICT_KEYS_GENERAL
    }

    /// The address of an entry's key, which its value follows.
    #[inline(always)]
    fn entry(self, index: usize) -> Address {
        self.entries().word(if self.is_general() { index * 3 + 1 } else { index * 2 })
    }

    /// The places in the index where an entry with this hash can be, in order.
    #[inline(always)]
    fn places<Index>(self, hash: isize) -> impl Iterator<Item = Address> {
        let mask = (1usize << self.0.read::<u8>(KEYS_LOG2_SIZE)) - 1;
        let (mut position, mut perturb) = (hash as usize & mask, hash as usize);
        std::iter::repeat_with(move || {
            let place = Address(self.0.offset(KEYS_INDICES).0 + position * size_of::<Index>());
            perturb >>= 5;
            position = position.wrapping_mul(5).wrapping_add(perturb + 1) & mask;
            place
        })
    }

    #[inline(always)]
    fn claim_index<Index: Into<i64>>(self, hash: isize, entry: Index) {
        if let Some(free) = self.places::<Index>(hash).find(|place| place.read::<Index>(0).into() < 0) {
            free.write(0, entry);
        }
    }

    /// The entry of `key`: the address of its key, which its value follows.
    #[inline(always)]
    fn find(self, key: impl Key, hash: isize) -> Option<Option<Address>> {
        match (self.0.read::<u8>(KEYS_LOG2_SIZE), self.is_general()) {
            (_, false) if !key.may_be_text() => Some(None),
            (..8, true) => self.probe::<i8, true>(key, hash),
            (..8, false) => self.probe::<i8, false>(key, hash),
            (8..16, true) => self.probe::<i16, true>(key, hash),
            (8..16, false) => self.probe::<i16, false>(key, hash),
            (16..32, true) => self.probe::<i32, true>(key, hash),
            (16..32, false) => self.probe::<i32, false>(key, hash),
            (32.., _) => None,
        }
    }

    #[inline(always)]
    fn probe<Index: Into<i64>, const GENERAL: bool>(self, key: impl Key, hash: isize) -> Option<Option<Address>> {
        let entries = self.entries();
        for place in self.places::<Index>(hash) {
            let index: i64 = place.read::<Index>(0).into();
            if index >= 0 {
                let entry = entries.word(if GENERAL { index as usize * 3 + 1 } else { index as usize * 2 });
                let stored: Object = entry.read(0);
                let stored_hash = || if GENERAL { entry.read::<isize>(-8) } else { stored.read(STR_HASH) };
                if key.is(stored) || stored_hash() == hash && key.equals(stored)? {
                    return Some(Some(entry));
                }
            } else if index == -1 {
                break;
            }
        }
        Some(None)
    }
}

#[inline(always)]
fn find_in(dict: Object, key: impl Key) -> usize {
    if dict.read::<Address>(DICT_VALUES) != Address::NULL {
        return UNDECIDED;
    }
    match key.hash().and_then(|hash| Keys(dict.read(DICT_KEYS)).find(key, hash)) {
        Some(Some(entry)) => entry.word(1).0,
        Some(None) => ABSENT,
        None => UNDECIDED,
    }
}

#[inline(always)]
fn look_up<const SET: bool>(table: Object, key: impl Key) -> usize {
    if SET { set::find(table, key) } else { find_in(table, key) }
}

/// Looks up a str whose hash is known, and that is very often the stored key itself.
pub extern "C" fn find_text<const SET: bool>(table: Object, key: Object) -> usize {
    #[derive(Clone, Copy)]
    struct Same(Object);
    impl Key for Same {
        #[inline(always)]
        fn hash(self) -> Option<isize> {
            Some(self.0.read(STR_HASH)).filter(|&hash| hash != -1)
        }
        #[inline(always)]
        fn equals(self, stored: Object) -> Option<bool> {
            self.is(stored).then_some(true)
        }
        #[inline(always)]
        fn is(self, stored: Object) -> bool {
            self.0 == stored
        }
        #[inline(always)]
        fn may_be_text(self) -> bool {
            true
        }
    }
    Some(look_up::<SET>(table, Same(key)))
        .filter(|&found| found != UNDECIDED)
        .unwrap_or_else(|| find_object::<SET>(table, key))
}

pub fn find(dict: Object, key: Object) -> usize {
    find_object::<false>(dict, key)
}

/// Looks a key up in a dict, or in a set.
#[inline(never)]
pub extern "C" fn find_object<const SET: bool>(table: Object, key: Object) -> usize {
    look_up::<SET>(table, key)
}

pub extern "C" fn find_int<const SET: bool>(table: Object, key: i64) -> usize {
    #[inline(never)]
    fn in_full<const SET: bool>(table: Object, key: i64) -> usize {
        look_up::<SET>(table, key)
    }
    let found =
        if (0..=numbers::COMPACT_MAX).contains(&key) { look_up::<SET>(table, Digit(key as u32)) } else { UNDECIDED };
    if found == UNDECIDED { in_full::<SET>(table, key) } else { found }
}

/// Looks up the tuple of these items, which are objects or else ints in words.
pub extern "C" fn find_items<const SET: bool, const INTS: bool>(items: Args, table: Object, count: usize) -> usize {
    match (INTS, count) {
        (true, 2) => look_up::<SET>(table, items.0.slice::<i64>(2)),
        (true, _) => look_up::<SET>(table, items.0.slice::<i64>(count)),
        (false, 2) => look_up::<SET>(table, items.take(2)),
        (false, _) => look_up::<SET>(table, items.take(count)),
    }
}

/// Adds a key that `find` has just reported absent, to a dict that nobody watches. Returns whether it could.
pub extern "C" fn insert(dict: Object, key: Object, value: Object) -> u64 {
    let (keys, Some(hash)) = (Keys(table(dict)), key.hash()) else { return 0 };
    if is_full(dict) || !keys.is_general() && key.ty() != types::str() {
        return api::quietly(api::status(api::_PyDict_SetItem_KnownHash(dict, key, value, hash))).is_some().into();
    }
    let count: usize = keys.0.read(KEYS_ENTRY_COUNT);
    match keys.0.read::<u8>(KEYS_LOG2_SIZE) {
        ..8 => keys.claim_index(hash, count as i8),
        8..16 => keys.claim_index(hash, count as i16),
        16.. => keys.claim_index(hash, count as i32),
    }
    let entry = keys.entry(count);
    if keys.is_general() {
        entry.write(-8, hash);
    }
    entry.write(0, [key.own(), value.own()]);
    keys.0.write(KEYS_VERSION, 0u32);
    keys.0.write(KEYS_ENTRY_COUNT, count + 1);
    keys.0.write(KEYS_USABLE, keys.0.read::<usize>(KEYS_USABLE) - 1);
    dict.write(DICT_USED, dict.read::<usize>(DICT_USED) + 1);
    1
}

/// Does what a `defaultdict` does for an absent key, if its factory is a simple class. Returns the
/// address of the new value, or else `ABSENT`.
pub extern "C" fn insert_default(dict: Object, key: Object) -> usize {
    let is_simple = |factory: &Object| {
        [types::int, types::float, types::list, types::set, types::dict, types::str, types::bool]
            .iter()
            .any(|class| class().0 == *factory)
    };
    let value = dict
        .read::<Option<Object>>(crate::records::DEFAULT_FACTORY)
        .filter(is_simple)
        .and_then(|factory| api::quietly(factory.call(&[])));
    value.filter(|value| insert(dict, key, **value) != 0).map_or(ABSENT, |_| find(dict, key))
}

/// Deletes the entry whose value `find` has just found at this address, and returns the value.
pub extern "C" fn remove(dict: Object, found: Address) -> Option<Owned> {
    let (key, value) = (found.read::<Object>(-8).own(), found.read::<Object>(0).own());
    // Hashing the stored key again could run Python code.
    let hash = if has_only_text_keys(dict) { key.read(STR_HASH) } else { found.read(-16) };
    api::status(api::_PyDict_DelItem_KnownHash(dict, *key, hash)).map(|_| value)
}

/// A copy of an exact dict, or null if making it could compare keys by Python code.
pub extern "C" fn copy(dict: Object) -> Option<Owned> {
    (has_only_text_keys(dict) || has_no_holes(dict)).then(|| api::PyDict_Copy(dict))?
}

fn has_no_holes(dict: Object) -> bool {
    dict.read::<usize>(DICT_USED) == table(dict).read::<usize>(KEYS_ENTRY_COUNT)
}

/// The same for `dict(other)`, which puts the keys into a table of the right size unless theirs is one.
pub extern "C" fn rebuild(other: Object) -> Option<Owned> {
    let size = 1usize << table(other).read::<u8>(KEYS_LOG2_SIZE);
    let is_cloned = has_no_holes(other) && (size == 8 || size / 3 < other.read(DICT_USED));
    let dict = (has_only_text_keys(other) || is_cloned).then(|| api::PyDict_New())??;
    api::status(api::PyDict_Update(*dict, other)).map(|_| dict)
}

/// The address of the value of `key`, if it is present and that is simple to tell.
pub fn value_address(dict: Object, key: Object) -> Option<Address> {
    Some(find(dict, key)).filter(|&found| found > UNDECIDED).map(Address)
}

pub fn get(dict: Object, key: Object) -> Option<Object> {
    value_address(dict, key).map(|address| address.read(0))
}

/// For the profile: which entry of a dict has its value at this address, if it has this very object as its key.
pub fn entry_index(dict: Object, key: Object, value: Address) -> Option<u32> {
    let (keys, entry) = (Keys(table(dict)), value.offset(-8));
    let index = (entry.0 - keys.entry(0).0) / (keys.entry(1).0 - keys.entry(0).0);
    u32::try_from(index).ok().filter(|_| entry.read::<Object>(0) == key)
}

/// The places of the keys of a dict that has a table to itself, in order. Values follow them, and deleted ones are null.
#[inline(always)]
fn entries(dict: Object) -> Option<impl Iterator<Item = Address>> {
    let keys = Keys(table(dict));
    let (first, stride) = (keys.entry(0), if keys.is_general() { 3 } else { 2 });
    let places = (0..keys.0.read(KEYS_ENTRY_COUNT)).map(move |index: usize| first.word(index * stride));
    (dict.read::<usize>(DICT_VALUES) == 0).then_some(places)
}

/// The same, if nobody else has the table or watches the dict.
#[inline(always)]
pub(crate) fn own_entries(dict: Object) -> Option<impl Iterator<Item = Address>> {
    entries(dict).filter(|_| table(dict).read::<isize>(0) == 1 && dict.read::<u8>(DICT_WATCHERS) == 0)
}

#[inline(always)]
pub(crate) fn values(dict: Object) -> Option<impl Iterator<Item = Object>> {
    pairs(dict).map(|pairs| pairs.map(|[_, value]| value))
}

#[inline(always)]
pub(crate) fn pairs(dict: Object) -> Option<impl Iterator<Item = [Object; 2]>> {
    entries(dict).map(|entries| entries.filter_map(|entry| entry.read::<Option<Object>>(8).map(|_| entry.read(0))))
}

/// The index of an attribute among the keys that a class's instances share.
pub(crate) fn shared_index(keys: Address, name: Object) -> Option<u8> {
    let entry = Keys(keys).find(name, name.hash()?)??;
    Some(((entry.0 - Keys(keys).entries().0) / 16) as u8)
}

/// The hash of a name, or of any key that could equal one.
pub fn name_hash(key: Object) -> Option<isize> {
    (key.ty() == types::str()).then(|| key.hash())?
}

pub(crate) fn tuple_hash(items: &[Object]) -> Option<isize> {
    items.hash()
}

/// Identifies the dict's table. Value addresses hold for as long as it stays the same.
pub fn table(dict: Object) -> Address {
    dict.read(DICT_KEYS)
}

/// Whether adding a key will move the dict to a new table.
pub fn is_full(dict: Object) -> bool {
    table(dict).read::<isize>(KEYS_USABLE) <= 0
}

pub fn has_only_text_keys(dict: Object) -> bool {
    !Keys(table(dict)).is_general()
}

/// Whether this stands, from 3.15, for an import that reading it as a global carries out.
#[inline(always)]
pub fn is_lazy_import(value: Object) -> bool {
    cfg!(Py_3_15) && value.ty().is_permanent() && value.ty().raw_name() == b"lazy_import"
}

/// The index of the next entry of a dict at or after `position`, or -1.
pub extern "C" fn next_entry(dict: Object, position: usize) -> isize {
    let keys = Keys(table(dict));
    (position..keys.0.read(KEYS_ENTRY_COUNT))
        .find(|&index| keys.entry(index).read::<usize>(8) != 0)
        .map_or(-1, |index| index as isize)
}
