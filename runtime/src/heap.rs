//! The functions of `heapq` and `bisect`, for items whose order is simple to tell.
//!
//! They move items exactly as `heapq` does. They compare first and move afterwards, so that they
//! can give up with the heap untouched when they meet an item that needs Python code.

use crate::layout::*;
use crate::order::less;
use crate::{Address, Object, Owned, api};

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
    let first = if rest.is_empty() { last } else { replace_first(heap, rest, last)? };
    heap.write(OBJECT_SIZE, rest.len());
    Some(first.adopt())
}

/// `heapreplace`, or `heappushpop` if the item `may_come_back`.
pub extern "C" fn replace(heap: Object, item: Object, may_come_back: u64) -> Option<Owned> {
    if may_come_back != 0 && !heap.list_items().first().map_or(Some(false), |&first| less(first, item))? {
        return Some(item.own());
    }
    let first = replace_first(heap, Some(heap.list_items()).filter(|items| !items.is_empty())?, item)?;
    item.own().leak();
    Some(first.adopt())
}

/// Puts `item` among the `items` of a heap in place of the first, which it gives.
#[inline(always)]
fn replace_first(heap: Object, items: &[Object], item: Object) -> Option<Object> {
    // Follow the smaller children to a leaf, then back up to where the item belongs.
    let mut position = 0;
    while 2 * position + 1 < items.len() {
        let child = 2 * position + 1;
        position = child + usize::from(child + 1 < items.len() && !less(items[child], items[child + 1])?);
    }
    while position > 0 && less(item, items[position])? {
        position = parent(position);
    }
    let items: Address = heap.read(LIST_ITEMS);
    let mut moved = items.word(position).replace(0, item);
    while position > 0 {
        position = parent(position);
        moved = items.word(position).replace(0, moved);
    }
    Some(moved)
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
