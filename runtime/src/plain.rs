//! Questions about objects of any type, answered where that runs no Python code.
//!
//! An answer is 0, 1 or `UNDECIDED`. *Plain data* is what any builtin can compare, hash, print and
//! free with no Python code: leaves, and small nests of built-in containers of them.

use crate::layout::*;
use crate::{Object, Type, api, keys, numbers, ops, sequences, set, text, types};

pub const UNDECIDED: u64 = 2;
/// Containers are looked into this deeply.
const MAX_DEPTH: u32 = 3;
/// The most items that are worth looking at for the sake of an operation that may itself look at few.
const FEW: usize = 40;

fn answer(answer: Option<bool>) -> u64 {
    answer.map_or(UNDECIDED, u64::from)
}

/// `left` counts down the items that may still be looked at.
#[inline(always)]
fn is_plain_within(object: Object, depth: u32, left: &mut usize) -> bool {
    // A huge int that the callers' own test would not find is printed by Python code.
    object.ty().is_leaf() && !(depth < MAX_DEPTH - 1 && ops::is_huge(object))
        || depth > 0 && holds_plain(object, depth - 1, left)
}

fn holds_plain(container: Object, depth: u32, left: &mut usize) -> bool {
    let class = container.ty();
    let mut afford = |count: usize| left.checked_sub(count).map(|rest| *left = rest).is_some();
    if class.is_list_or_tuple() {
        afford(container.size()) && sequences::items(container).iter().all(|&item| is_plain_within(item, depth, left))
    } else if class.is_set() {
        // About half of its places are empty.
        afford(container.read::<usize>(SET_MASK) / 2)
            && !crate::release::is_observable(container)
            && (depth == MAX_DEPTH - 1 && set::has_simple_items(container)
                || set::items(container).all(|key| is_plain_within(key, depth, left)))
    } else {
        class == types::slice() && sequences::slice_parts(container).iter().all(|part| part.ty().is_leaf())
    }
}

/// Whether it is plain data, and has few items unless it is to be checked as a `WHOLE`.
pub extern "C" fn is_plain<const WHOLE: bool>(object: Object) -> u64 {
    is_plain_within(object, MAX_DEPTH, &mut if WHOLE { usize::MAX } else { FEW }).into()
}

/// `left == right`.
pub extern "C" fn equal(left: Object, right: Object) -> u64 {
    let class = left.ty();
    // Only containers take identity for equality; a NaN is not equal to itself.
    answer(match left == right {
        true if class == types::float() || class == types::complex() => None,
        true if class.is_leaf() || class.is_list_or_tuple() => Some(true),
        _ => keys::equal(left, right),
    })
}

/// `item in sequence` for an exact list, tuple, str or bytes.
pub extern "C" fn contains(sequence: Object, item: Object) -> u64 {
    if sequence.ty() == types::str() || sequence.ty() == types::bytes() {
        let is_byte = item.ty() == types::int() && numbers::compact(item).is_some_and(|byte| byte >> 8 == 0);
        let fits = item.ty() == sequence.ty() || sequence.ty() == types::bytes() && is_byte;
        return answer(fits.then(|| api::PySequence_Contains(sequence, item) > 0));
    }
    let (is_text, int) =
        (item.ty() == types::str(), (item.ty() == types::int()).then(|| numbers::compact(item)).flatten());
    let compare = |&candidate: &Object| match candidate.ty() {
        _ if candidate == item => Some(true),
        class if is_text && class == types::str() => {
            Some(!text::are_known_to_differ(candidate, item) && text::same(candidate, item))
        }
        class if int.is_some() && class == types::int() => Some(numbers::compact(candidate) == int),
        _ => keys::equal(candidate, item),
    };
    answer(sequences::items(sequence).iter().map(compare).find(|&found| found != Some(false)).unwrap_or(Some(false)))
}

pub extern "C" fn truth(object: Object) -> u64 {
    let class = object.ty();
    let is_builtin =
        class.is_leaf() || [types::list(), types::tuple(), types::dict()].contains(&class) || class.is_set();
    answer(if is_builtin { Some(api::PyObject_IsTrue(object) > 0) } else { class.is_always_true().then_some(true) })
}

/// Whether instances of `class` are instances of `base`, unless Python code has a say in that.
pub fn is_subclass(class: Type, base: Type) -> Option<bool> {
    // A metaclass can have its own test.
    let is_subtype = class.is_subtype(base);
    (base == class || base.0.ty() == types::metatype() && (is_subtype || class.tells_its_class())).then_some(is_subtype)
}

/// `isinstance`, for one class or a tuple of them.
pub extern "C" fn is_instance(object: Object, bases: Object) -> u64 {
    let bases = if bases.ty() == types::tuple() { bases.tuple_items() } else { std::slice::from_ref(&bases) };
    let mut answers = bases.iter().map(|base| {
        let (class, base) = (object.ty(), base.as_type()?);
        is_subclass(class, base).or_else(|| crate::abstract_classes::is_subclass(class, base))
    });
    answer(answers.find(|&answer| answer != Some(false)).unwrap_or(Some(false)))
}
