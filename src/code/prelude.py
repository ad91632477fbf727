"""The builtins that drive iterators, restated in Python so that they inline like any other code.

Only backedge runs these functions, in frames that Python cannot see. Attributes mean something
else here: `x.iterator` is `iter(x)`, `x.step` is `next(x)`, `for item in x.as_is` skips the call
to `iter`, `x.spare_result` is the tuple that `x` reuses or a new one, `t.item_0` is an item of
that, and any other is a field of a C struct, from `runtime/src/records.rs`.

A frame frees its locals last to first. They are introduced in the order that makes that CPython's.
"""

from builtins import next as builtin_next
from builtins import sum as builtin_sum
from typing import Any

missing = object()
# These stand for the functions in `runtime/src/private.rs`.
recall: Any = None
sort_by: Any = None


def enumerate_next(self: Any) -> Any:
    item = self.source.step
    index = self.index
    self.index = index + 1
    result = self.spare_result
    result.item_0 = index
    result.item_1 = item
    return result


def zip2_next(self: Any) -> Any:
    first, second = self.zip_sources
    result = self.spare_result
    if not self.zip_strict:
        result.item_0 = first.step
        result.item_1 = second.step
        return result
    for result.item_0 in first.as_is:
        for result.item_1 in second.as_is:
            return result
        raise ValueError("zip() argument 2 is shorter than argument 1")
    for _ in second.as_is:
        raise ValueError("zip() argument 2 is longer than argument 1")
    raise StopIteration


def zip3_next(self: Any) -> Any:
    first, second, third = self.zip_sources
    result = self.spare_result
    if not self.zip_strict:
        result.item_0 = first.step
        result.item_1 = second.step
        result.item_2 = third.step
        return result
    for result.item_0 in first.as_is:
        for result.item_1 in second.as_is:
            for result.item_2 in third.as_is:
                return result
            raise ValueError("zip() argument 3 is shorter than arguments 1-2")
        raise ValueError("zip() argument 2 is shorter than argument 1")
    for _ in second.as_is:
        raise ValueError("zip() argument 2 is longer than argument 1")
    for _ in third.as_is:
        raise ValueError("zip() argument 3 is longer than arguments 1-2")
    raise StopIteration


def zip4_next(self: Any) -> Any:
    first, second, third, fourth = self.zip_sources
    result = self.spare_result
    result.item_0 = first.step
    result.item_1 = second.step
    result.item_2 = third.step
    result.item_3 = fourth.step
    return result


def zip5_next(self: Any) -> Any:
    first, second, third, fourth, fifth = self.zip_sources
    result = self.spare_result
    result.item_0 = first.step
    result.item_1 = second.step
    result.item_2 = third.step
    result.item_3 = fourth.step
    result.item_4 = fifth.step
    return result


def zip6_next(self: Any) -> Any:
    first, second, third, fourth, fifth, sixth = self.zip_sources
    result = self.spare_result
    result.item_0 = first.step
    result.item_1 = second.step
    result.item_2 = third.step
    result.item_3 = fourth.step
    result.item_4 = fifth.step
    result.item_5 = sixth.step
    return result


def map1_next(self: Any) -> Any:
    (source,) = self.map_sources
    function = self.map_function
    item = source.step
    return function(item)


def map2_next(self: Any) -> Any:
    first, second = self.map_sources
    function = self.map_function
    left, right = first.step, second.step
    result = function(left, right)
    del left, right
    return result


def map3_next(self: Any) -> Any:
    first, second, third = self.map_sources
    function = self.map_function
    left, middle, right = first.step, second.step, third.step
    result = function(left, middle, right)
    del left, middle, right
    return result


def filter_next(self: Any) -> Any:
    test = self.function
    while True:
        item = self.source.step
        if item if test is None else test(item):
            return item
        del item


def callable_next(self: Any) -> Any:
    function = self.function
    if function is not None:
        item = function()
        if self.function is not None:
            sentinel = self.sentinel
            if not (sentinel is item or sentinel == item):
                return item
            del self.function
            del self.sentinel
    raise StopIteration


def index_next(self: Any) -> Any:
    sequence = self.sequence
    if sequence is None:
        raise StopIteration
    item = sequence[self.index]
    self.index += 1
    return item


def reversed_next(self: Any) -> Any:
    index = self.index
    if index < 0:
        del self.sequence
        raise StopIteration
    self.index = index - 1
    return self.sequence[index]


def chain_next(self: Any) -> Any:
    active = self.chain_active
    if active is not None:
        for item in active.as_is:
            return item
        del active
        del self.chain_active
    return builtin_next(self)


def islice_next(self: Any) -> Any:
    source, stop = self.islice_source, self.islice_stop
    if source is None:
        raise StopIteration
    while self.islice_count < self.islice_next:
        source.step  # noqa: B018
        self.islice_count += 1
    if stop != -1 and self.islice_count >= stop:
        raise StopIteration
    item = source.step
    self.islice_count += 1
    following = self.islice_next + self.islice_stride
    self.islice_next = stop if following > (2**63 - 1 if stop == -1 else stop) else following
    return item


def count_next(self: Any) -> Any:
    index = self.index
    if index == 2**63 - 1:
        return builtin_next(self)
    self.index = index + 1
    return index


def starmap_next(self: Any) -> Any:
    function = self.function
    arguments = self.source.step
    if type(arguments) is not tuple:
        arguments = tuple(arguments)
    return function(*arguments)


def takewhile_next(self: Any) -> Any:
    if not self.test_has_failed:
        test = self.function
        item = self.source.step
        if test(item):
            return item
        del item
        self.test_has_failed = 1
    raise StopIteration


def dropwhile_next(self: Any) -> Any:
    test = self.function
    while True:
        item = self.source.step
        if self.test_has_failed:
            return item
        if not test(item):
            self.test_has_failed = 1
            return item
        del item


def filterfalse_next(self: Any) -> Any:
    test = self.function
    while True:
        item = self.source.step
        if not (item if test is None else test(item)):
            return item
        del item


def compress_next(self: Any) -> Any:
    while True:
        item = self.compress_data.step
        if self.source.step:
            return item
        del item


def cached_call(self: Any, *arguments: Any) -> Any:
    key = arguments
    if len(arguments) == 1 and (type(arguments[0]) is int or type(arguments[0]) is str):
        key = arguments[0]
    result = recall(self.cache, key, missing)
    if result is not missing:
        self.cache_hits += 1
        return result
    self.cache_misses += 1
    function = self.cache_function
    result = function(*arguments)
    self.cache[key] = result
    return result


def unpack(iterable: Any, count: int) -> Any:
    items, taken = iterable.iterator, 0
    for first in items.as_is:
        taken = 1
        for second in items.as_is:
            taken = 2
            for third in items.as_is:
                if count == 2:
                    raise ValueError("too many values to unpack (expected 2)")
                taken = 3
                for fourth in items.as_is:
                    if count == 4:
                        for _ in items.as_is:
                            break
                        else:
                            return first, second, third, fourth
                    raise ValueError(f"too many values to unpack (expected {count})")
                if count == 3:
                    return first, second, third
                break
            if count == 2:
                return first, second
            break
        break
    raise ValueError(f"not enough values to unpack (expected {count}, got {taken})")


def next_item(items: Any) -> Any:
    return items.step


def next_or_default(items: Any, default: Any) -> Any:
    for item in items.as_is:
        return item
    return default


def sum_items(iterable: Any, start: Any) -> Any:
    items = iterable.iterator
    item: Any = None
    total = start
    del item
    if type(total) is int and -(2**63) <= total < 2**63:
        for item in items.as_is:
            total = total + item
            if type(item) is not int and type(item) is not bool:
                break
            # Past a C long, CPython leaves its fast paths for good, and compensates nothing.
            if not (-(2**63) <= item < 2**63 and -(2**63) <= total < 2**63):
                break
        else:
            return total
        del item
    if type(total) is float:
        error = 0.0
        for item in items.as_is:
            if type(item) is float:
                value = item
            elif type(item) is int:
                value = float(item)
            elif issubclass(type(item), int):
                value = int.__float__(item)
            else:
                total = (total + error if error and error - error == 0.0 else total) + item
                break
            del item
            rounded = total + value
            if abs(total) >= abs(value):
                error += (total - rounded) + value
            else:
                error += (value - rounded) + total
            total = rounded
        else:
            return total + error if error and error - error == 0.0 else total
        del item
    if type(total) is complex:
        return builtin_sum(items, total)
    for item in items.as_is:
        total = total + item
        del item
    return total


def multiply_items(iterable: Any) -> Any:
    items = iterable.iterator
    item: Any = None
    total = 1
    del item
    for item in items.as_is:
        total = total * item
        del item
    return total


def reduce_items(iterable: Any, function: Any, initial: Any) -> Any:
    source = iterable
    start = initial
    del iterable, initial
    items = source.iterator
    total = start
    left = right = None
    for item in items.as_is:
        if total is missing:
            total = item
        else:
            left = total
            right = item
            total = function(left, right)
        del item
    if total is missing:
        raise TypeError("reduce() of empty iterable with no initial value")
    return total


def extreme(iterable: Any, default: Any, key: Any, greatest: bool) -> Any:
    items = iterable.iterator
    for best in items.as_is:
        score = best if key is None else key(best)
        for item in items.as_is:
            value = item if key is None else key(item)
            if value > score if greatest else value < score:
                score = value
                best = item
            del item, value
        return best
    if default is not missing:
        return default
    raise ValueError(f"{'max' if greatest else 'min'}() iterable argument is empty")


def any_item(items: Any) -> Any:
    for item in items:
        if item:
            return True
        del item
    return False


def all_items(items: Any) -> Any:
    for item in items:
        if not item:
            return False
        del item
    return True


def collect(items: Any, finish: Any, receiver: Any) -> Any:
    result = []
    for item in items:
        result.append(item)
    if finish is list:
        return result
    return finish(result) if receiver is None else finish(receiver, result)


def extend_list(iterable: Any, target: Any) -> None:
    items = iterable
    del iterable
    for item in items:
        target.append(item)
        del item


def set_items(iterable: Any, target: Any) -> Any:
    items = iterable
    del iterable
    result = set() if target is None else target
    for item in items:
        result.add(item)
        del item
    return result if target is None else None


def byte_items(items: Any, finish: Any) -> Any:
    result = bytearray()
    for item in items:
        result.append(item if type(item) is int and 0 <= item < 256 else finish([item])[0])
        del item
    # Only a list gives the shared object for a single byte.
    return result if finish is bytearray else bytes([result[0]] if len(result) == 1 else result)


def dict_items(items: Any) -> Any:
    result = {}
    for key, value in items:
        result[key] = value
        del value, key
    return result


def sorted_items(items: Any, key: Any, reverse: bool) -> Any:
    if type(items) is list:
        result = list(items)
    else:
        result = []
        for item in items:
            result.append(item)
    keys = result
    if key is not None:
        keys = [None] * len(result)
        index = 0
        for item in result:
            keys[index] = key(item)
            index += 1  # noqa: SIM113
    sort_by(result, keys, reverse)
    return result


def change_heap(heap: Any, item: Any, takes_least: bool) -> Any:
    least = None
    if not takes_least:
        heap.append(item)
        size = len(heap)
        hole = size - 1
    elif not heap:
        raise IndexError("index out of range")
    elif item is missing and len(heap) == 1:
        return heap.pop()
    else:
        least = heap[0]
        heap[0] = heap.pop() if item is missing else item
        size = len(heap)
        hole = 0
        while hole < size >> 1:
            child = 2 * hole + 1
            if child + 1 < size:
                if not heap[child] < heap[child + 1]:
                    child += 1
                if len(heap) != size:
                    raise RuntimeError("list changed size during iteration")
            heap[hole], heap[child] = heap[child], heap[hole]
            hole = child
    while hole > 0:
        parent = (hole - 1) >> 1
        stays = not heap[hole] < heap[parent]
        if len(heap) != size:
            raise RuntimeError("list changed size during iteration")
        if stays:
            break
        heap[hole], heap[parent] = heap[parent], heap[hole]
        hole = parent
    return least
