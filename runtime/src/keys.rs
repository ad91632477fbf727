//! Hashing and comparing the keys for which that runs no Python code.

use crate::layout::*;
use crate::{Object, api, numbers, text, types};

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
        if stored.ty() != types::tuple() {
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
    if class != types::tuple() {
        return class.has_simple_hash().then(|| api::PyObject_Hash(key));
    }
    if key.read::<isize>(TUPLE_HASH) == -1 {
        key.write(TUPLE_HASH, is_shallow(key).then(|| key.tuple_items().hash())??);
    }
    Some(key.read(TUPLE_HASH))
}

/// Whether tuples are nested at most two deep in this one, which bounds the recursion here.
#[inline(always)]
fn is_shallow(tuple: Object) -> bool {
    let is_flat = |item: &Object| {
        item.ty() != types::tuple() || item.tuple_items().iter().all(|inner| inner.ty() != types::tuple())
    };
    tuple.tuple_items().iter().all(is_flat)
}

/// `left == right` for two distinct objects, where that runs no Python code.
pub fn equal(left: Object, right: Object) -> Option<bool> {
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
    if class == types::tuple() && other == class {
        return is_shallow(left).then(|| left.tuple_items().equals(right))?;
    }
    let simple = |class: crate::Type| class.is_leaf() || class.compares_by_identity();
    (simple(class) && simple(other) || class == types::bytes() && other == class)
        .then(|| api::PyObject_RichCompareBool(left, right, pyo3::ffi::Py_EQ) > 0)
}
