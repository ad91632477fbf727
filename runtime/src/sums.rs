//! `sum`, `min` and `max` of a built-in collection, with no iterator and no boxes.

use crate::layout::*;
use crate::order::less;
use crate::{Object, Owned, Raises, Type, api, dict, numbers, sequences, set, types};

pub fn can_sum(class: Type) -> bool {
    [types::list, types::tuple, types::set, types::frozenset, types::dict_values].iter().any(|it| it() == class)
}

/// Folds the items in the order of iteration, or the values of any kind of dict. Gives up on the dict of an instance.
#[inline(always)]
fn try_fold<T>(collection: Object, first: T, add: impl Fn(T, Object) -> Option<T>) -> Option<T> {
    match collection.ty() {
        class if class.is_list_or_tuple() => sequences::items(collection).iter().copied().try_fold(first, add),
        class if class == types::dict_values() => dict::values(collection.read(OBJECT_BODY))?.try_fold(first, add),
        class if class.is_set() => set::items(collection).try_fold(first, add),
        class if class.is_subtype(types::dict()) => dict::values(collection)?.try_fold(first, add),
        _ => None,
    }
}

/// The sum of ints of one digit, or else `i64::MIN`.
pub extern "C" fn of_ints(collection: Object) -> i64 {
    let add = |sum: i64, item: Object| sum.checked_add((item.ty() == types::int()).then(|| numbers::compact(item))??);
    try_fold(collection, 0, add).unwrap_or(i64::MIN)
}

/// The sum of one or more floats, with CPython's compensation; or else NaN.
pub extern "C" fn of_floats(collection: Object) -> f64 {
    let add = |(total, error, _): (f64, f64, bool), item: Object| {
        let value = (item.ty() == types::float()).then(|| item.float())?;
        let (larger, smaller) = if total.abs() >= value.abs() { (total, value) } else { (value, total) };
        Some((total + value, error + (larger - (total + value) + smaller), true))
    };
    match try_fold(collection, (0.0, 0.0, false), add) {
        Some((total, error, true)) if error != 0.0 && error.is_finite() => total + error,
        Some((total, _, true)) => total,
        _ => f64::NAN,
    }
}

/// Either of those as an object, if it can be had.
pub fn of(collection: Object) -> Option<Raises> {
    can_sum(collection.ty()).then_some(())?;
    let ints = Some(of_ints(collection)).filter(|&sum| sum != i64::MIN).map(Owned::int);
    ints.or_else(|| Some(of_floats(collection)).filter(|sum| !sum.is_nan()).map(|sum| api::PyFloat_FromDouble(sum)))
}

/// The first of the least items, or of the greatest; or null if their order is not simple to tell.
pub extern "C" fn extreme(collection: Object, greatest: u64) -> Option<Owned> {
    let ints = |item: Object| (item.ty() == types::int()).then(|| numbers::compact(item))?;
    let floats = |item: Object| (item.ty() == types::float()).then(|| item.float());
    if let Some(best) =
        extreme_by(collection, greatest != 0, ints).or_else(|| extreme_by(collection, greatest != 0, floats))
    {
        return Some(best.own());
    }
    let better = |best: Option<Object>, item| {
        let Some(best) = best else { return Some(Some(item)) };
        let is_better = if greatest == 0 { less(item, best) } else { less(best, item) }?;
        Some(Some(std::hint::select_unpredictable(is_better, item, best)))
    };
    try_fold(collection, None, better)?.map(Object::own)
}

/// The same, if every item has a `value`.
#[inline(always)]
fn extreme_by<T: Copy + PartialOrd>(
    collection: Object,
    greatest: bool,
    value: impl Fn(Object) -> Option<T>,
) -> Option<Object> {
    let better = |best: Option<(Object, T)>, item| {
        let new = (item, value(item)?);
        Some(Some(best.map_or(new, |best| {
            std::hint::select_unpredictable(if greatest { new.1 > best.1 } else { new.1 < best.1 }, new, best)
        })))
    };
    Some(try_fold(collection, None, better)??.0)
}
