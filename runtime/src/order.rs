//! The order of numbers, strs and tuples of them, where telling it runs no Python code.

use std::cmp::Ordering;

use crate::{Object, api, numbers, text, types};

#[inline(always)]
fn order_of_scalars(left: Object, right: Object) -> Option<Ordering> {
    if left.ty() == types::int() && right.ty() == types::int() {
        Some(numbers::value(left)?.cmp(&numbers::value(right)?))
    } else if left.ty() == types::float() && right.ty() == types::float() {
        left.float().partial_cmp(&right.float())
    } else {
        order_of_leaves(left, right)
    }
}

fn order_of_leaves(left: Object, right: Object) -> Option<Ordering> {
    let is_int = |it: Object| it.ty().has(pyo3::ffi::Py_TPFLAGS_LONG_SUBCLASS) && it.ty().compares_as(types::int());
    if let Some((left, right)) = text::narrow(left).zip(text::narrow(right)) {
        return Some(left.cmp(right));
    } else if is_int(left)
        && is_int(right)
        && let Some((left, right)) = numbers::value(left).zip(numbers::value(right))
    {
        return Some(left.cmp(&right));
    }
    let comparable = numbers::is_number(left) && numbers::is_number(right)
        || left.ty() == types::str() && right.ty() == types::str();
    if left.ty() == types::tuple()
        && right.ty() == types::tuple()
        && left.tuple_items().iter().all(|item| item.ty().is_leaf())
    {
        return order_of_tuples(left, right);
    }
    let holds = |op| api::PyObject_RichCompareBool(left, right, op) > 0;
    let orders = [
        (pyo3::ffi::Py_LT, Ordering::Less),
        (pyo3::ffi::Py_GT, Ordering::Greater),
        (pyo3::ffi::Py_EQ, Ordering::Equal),
    ];
    orders.into_iter().find(|&(op, _)| comparable && holds(op)).map(|(_, order)| order)
}

#[inline(always)]
fn order_of_tuples(left: Object, right: Object) -> Option<Ordering> {
    for (&left, &right) in left.tuple_items().iter().zip(right.tuple_items()) {
        if left != right
            && let order @ (Ordering::Less | Ordering::Greater) = order_of_scalars(left, right)?
        {
            return Some(order);
        }
    }
    Some(left.size().cmp(&right.size()))
}

#[inline(always)]
pub(crate) fn less(left: Object, right: Object) -> Option<bool> {
    let tuples = left.ty() == types::tuple() && right.ty() == types::tuple();
    // The first items nearly always decide, and that then takes no branch on their values.
    let (first, second) =
        if tuples { (*left.tuple_items().first()?, *right.tuple_items().first()?) } else { (left, right) };
    if first.ty() == types::int()
        && second.ty() == types::int()
        && let Some((a, b)) = numbers::compact(first).zip(numbers::compact(second))
        && (a != b || !tuples)
    {
        return Some(a < b);
    } else if first.ty() == types::float()
        && second.ty() == types::float()
        && (first.float() - second.float()).abs() > 0.0
    {
        return Some(first.float() < second.float());
    }
    order(left, right, tuples).map(Ordering::is_lt)
}

pub(crate) fn order(left: Object, right: Object, tuples: bool) -> Option<Ordering> {
    if tuples { order_of_tuples(left, right) } else { order_of_scalars(left, right) }
}

/// `left < right`: 0, 1, or `UNDECIDED` if that is not simple to tell.
pub extern "C" fn is_less(left: Object, right: Object) -> u64 {
    less(left, right).map_or(crate::plain::UNDECIDED, u64::from)
}
