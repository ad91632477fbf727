//! Hashing and comparing the keys for which that runs no Python code.

use crate::layout::*;
use crate::{Object, Type, api, numbers, operators, sequences, text, types};

/// Something that can be looked up without being an object.
pub(crate) trait Key: Copy {
    fn hash(self) -> Option<isize>;
    /// Compares with a stored key of the same hash.
    fn equals(self, stored: Object) -> Option<bool>;
    #[inline(always)]
    fn is(self, _stored: Object) -> bool {
        false
    }
    #[inline(always)]
    fn may_be_text(self) -> bool {
        false
    }
}

/// An int from 0 to 2^30, which is its own hash.
#[derive(Clone, Copy)]
pub(crate) struct Digit(pub u32);

impl Key for Digit {
    #[inline(always)]
    fn hash(self) -> Option<isize> {
        Some(self.0 as isize)
    }

    /// With the same hash, an int of at most one digit can only be this one.
    #[inline(always)]
    fn equals(self, stored: Object) -> Option<bool> {
        (stored.ty() == types::int() && numbers::compact(stored).is_some()).then_some(true)
    }
}

impl Key for i64 {
    #[inline(always)]
    fn hash(self) -> Option<isize> {
        const MODULUS: i64 = (1 << 61) - 1;
        let hash = if self.unsigned_abs() < MODULUS as u64 { self } else { self % MODULUS };
        Some(if hash == -1 { -2 } else { hash as isize })
    }

    #[inline(always)]
    fn equals(self, stored: Object) -> Option<bool> {
        let is_int = stored.ty() == types::int() || stored.ty() == types::bool();
        is_int.then(|| {
            numbers::compact(stored).map_or_else(|| numbers::value(stored) == Some(self.into()), |value| value == self)
        })
    }
}

/// The items of a tuple.
impl<Item: Key> Key for &[Item] {
    #[inline(always)]
    fn hash(self) -> Option<isize> {
        // CPython's tuple hash, a variant of xxHash. The self-check compares the two.
        const PRIMES: [u64; 3] = [11400714785074694791, 14029467366897019727, 2870177450012600261];
        let mut state = PRIMES[2];
        for item in self {
            let lane = (item.hash()? as u64).wrapping_mul(PRIMES[1]);
            state = state.wrapping_add(lane).rotate_left(31).wrapping_mul(PRIMES[0]);
        }
        state = state.wrapping_add(self.len() as u64 ^ (PRIMES[2] ^ 3527539));
        Some(if state == u64::MAX { 1546275796 } else { state as isize })
    }

    #[inline(always)]
    fn equals(self, stored: Object) -> Option<bool> {
        if !stored.ty().compares_as(types::tuple()) {
            return None;
        }
        for (&mine, &theirs) in self.iter().zip(stored.tuple_items()) {
            if !mine.equals(theirs)? {
                return Some(false);
            }
        }
        Some(self.len() == stored.size())
    }
}

impl Key for Object {
    #[inline(always)]
    fn may_be_text(self) -> bool {
        true
    }

    #[inline(always)]
    fn is(self, stored: Object) -> bool {
        self == stored
    }

    #[inline(always)]
    fn hash(self) -> Option<isize> {
        if self.ty() == types::str() && self.read::<isize>(STR_HASH) != -1 {
            Some(self.read(STR_HASH))
        } else if self.ty() == types::int()
            && let Some(value) = numbers::compact(self)
        {
            value.hash()
        } else if self.ty() == types::tuple() {
            hash_tuple(self)
        } else {
            hash_other(self)
        }
    }

    #[inline(always)]
    fn equals(self, stored: Object) -> Option<bool> {
        if self == stored {
            Some(true)
        } else if self.ty() == types::str() && stored.ty() == types::str() {
            Some(text::same(self, stored))
        } else {
            equal(self, stored)
        }
    }
}

fn hash_other(key: Object) -> Option<isize> {
    let class = key.ty();
    if !class.has_simple_hash() {
        return operators::hashes_as_enum(class).then(|| operators::hash_of_member(key))?;
    }
    if class.compares_as(types::tuple()) { hash_tuple(key) } else { Some(api::PyObject_Hash(key)) }
}

#[inline(never)]
fn hash_tuple(key: Object) -> Option<isize> {
    if key.read::<isize>(TUPLE_HASH) == -1 {
        let hash = match *key.tuple_items() {
            [first, second] if first.ty().is_leaf() && second.ty().is_leaf() => [first, second][..].hash(),
            ref items => is_shallow(key).then(|| items.hash())?,
        };
        key.write(TUPLE_HASH, hash?);
    }
    Some(key.read(TUPLE_HASH))
}

/// Whether tuples are nested at most two deep in this one, which bounds the recursion here.
#[inline(always)]
fn is_shallow(tuple: Object) -> bool {
    let is_tuple = |item: &Object| item.ty().has(pyo3::ffi::Py_TPFLAGS_TUPLE_SUBCLASS);
    let is_flat = |item: &Object| !is_tuple(item) || !item.tuple_items().iter().any(is_tuple);
    tuple.tuple_items().iter().all(is_flat)
}

/// `left == right` for two distinct objects, where that runs no Python code.
pub fn equal(left: Object, right: Object) -> Option<bool> {
    equal_within(left, right, 16)
}

fn equal_within(left: Object, right: Object, depth: u32) -> Option<bool> {
    let (class, other) = (left.ty(), right.ty());
    if class == types::str() && other == class {
        return Some(text::same(left, right));
    }
    if class == types::int()
        && other == class
        && let (Some(left), Some(right)) = (numbers::compact(left), numbers::compact(right))
    {
        return Some(left == right);
    }
    let are_lists = class == types::list() && other == class;
    if are_lists || class.compares_as(types::tuple()) && other.compares_as(types::tuple()) {
        // Only lists compare their lengths first.
        let (left, right, depth) = (sequences::items(left), sequences::items(right), depth.checked_sub(1)?);
        let pairs =
            left.iter().zip(right).filter(|(mine, theirs)| mine != theirs && !(are_lists && left.len() != right.len()));
        let mut answers = pairs.map(|(&left, &right)| equal_within(left, right, depth));
        return answers.find(|&answer| answer != Some(true)).unwrap_or(Some(left.len() == right.len()));
    }
    let declines = |class: Type| class.compares_within_kind() || class.compares_by_identity();
    let by_identity = class.compares_by_identity() || other.compares_by_identity();
    if class.is_never_equal_to(other) || by_identity && declines(class) && declines(other) {
        return Some(left == right);
    }
    (class.is_leaf() && other.is_leaf()).then(|| api::PyObject_RichCompareBool(left, right, pyo3::ffi::Py_EQ) > 0)
}
