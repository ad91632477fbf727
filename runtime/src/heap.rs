//! `heappush`, `heappop` and `bisect` for items whose order is simple to tell.
//!
//! Both move items exactly as `heapq` does. They compare first and move afterwards, so that they
//! can give up with the heap untouched when they meet an item that needs Python code.

use std::cmp::Ordering;

use crate::layout::*;
use crate::{Address, Object, Owned, api, numbers, types};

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
    less_in_full(left, right, tuples)
}

fn less_in_full(left: Object, right: Object, tuples: bool) -> Option<bool> {
    Some(if tuples { order_of_tuples(left, right) } else { order_of_scalars(left, right) }? == Ordering::Less)
}

fn parent(position: usize) -> usize {
    (position - 1) / 2
}

/// Returns whether it could.
pub extern "C" fn push(heap: Object, item: Object) -> u64 {
    let mut target = heap.size();
    while target > 0 {
        match less(item, heap.list_items()[parent(target)]) {
            Some(true) => target = parent(target),
            Some(false) => break,
            None => return 0,
        }
    }
    let mut position = heap.size();
    if api::quietly(api::status(api::PyList_Append(heap, item))).is_none() {
        return 0;
    }
    let items: Address = heap.read(LIST_ITEMS);
    while position > target {
        items.word(position).write(0, items.word(parent(position)).read::<Object>(0));
        position = parent(position);
    }
    items.word(target).write(0, item);
    1
}

pub extern "C" fn pop(heap: Object) -> Option<Owned> {
    let (&last, rest) = heap.list_items().split_last()?;
    // Follow the smaller children to a leaf, then back up to where the last item belongs.
    let mut position = 0;
    while 2 * position + 1 < rest.len() {
        let child = 2 * position + 1;
        position = child + usize::from(child + 1 < rest.len() && !less(rest[child], rest[child + 1])?);
    }
    while position > 0 && less(last, rest[position])? {
        position = parent(position);
    }
    let items: Address = heap.read(LIST_ITEMS);
    heap.write(OBJECT_SIZE, rest.len());
    let mut moved = items.word(position).replace(0, last);
    while position > 0 {
        position = parent(position);
        moved = items.word(position).replace(0, moved);
    }
    Some(moved.adopt())
}

/// `bisect_left`, or `bisect_right` if `right`; or -1 if the order is not simple to tell.
pub extern "C" fn bisect(list: Object, item: Object, mut low: usize, mut high: usize, right: u64) -> isize {
    let items = list.list_items();
    if low.max(high) > items.len() {
        return -1;
    }
    while low < high {
        let middle = low.midpoint(high);
        let is_before =
            if right == 0 { less(items[middle], item) } else { less(item, items[middle]).map(|is_less| !is_less) };
        let Some(is_before) = is_before else { return -1 };
        (low, high) = if is_before { (middle + 1, high) } else { (low, middle) };
    }
    low as isize
}

/// `left < right`: 0, 1, or 2 if that is not simple to tell.
pub extern "C" fn is_less(left: Object, right: Object) -> u64 {
    less(left, right).map_or(2, u64::from)
}
