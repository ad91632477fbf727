"""The builtins that drive iterators, restated in Python so that they inline like any other code.

Only backedge runs these functions, in frames that Python cannot see. Attributes mean something
else here: `x.iterator` is `iter(x)`, `x.step` is `next(x)`, `for item in x.as_is` skips the call
to `iter`, and any other is a field of a C struct, from `runtime/src/records.rs`.
"""

from builtins import sum as builtin_sum
from typing import Any

missing = object()


def enumerate_next(self: Any) -> Any:
    item = self.source.step
    index = self.index
    self.index = index + 1
    return index, item


def zip2_next(self: Any) -> Any:
    first, second = self.zip_sources
    if not self.zip_strict:
        return first.step, second.step
    for left in first.as_is:
        for right in second.as_is:
            return left, right
        raise ValueError("zip() argument 2 is shorter than argument 1")
    for _ in second.as_is:
        raise ValueError("zip() argument 2 is longer than argument 1")
    raise StopIteration


def zip3_next(self: Any) -> Any:
    first, second, third = self.zip_sources
    return first.step, second.step, third.step


def zip4_next(self: Any) -> Any:
    first, second, third, fourth = self.zip_sources
    return first.step, second.step, third.step, fourth.step


def map1_next(self: Any) -> Any:
    (source,) = self.map_sources
    function = self.map_function
    return function(source.step)


def map2_next(self: Any) -> Any:
    first, second = self.map_sources
    function = self.map_function
    return function(first.step, second.step)


def filter_next(self: Any) -> Any:
    test = self.function
    while True:
        item = self.source.step
        if item if test is None else test(item):
            return item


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


def next_item(items: Any) -> Any:
    return items.step


def next_or_default(items: Any, default: Any) -> Any:
    for item in items.as_is:
        return item
    return default


def sum_items(items: Any) -> Any:
    items = items.iterator
    total: Any = 0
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


def extreme(items: Any, default: Any, key: Any, greatest: bool) -> Any:
    items = items.iterator
    for best in items.as_is:
        score = best if key is None else key(best)
        for item in items.as_is:
            value = item if key is None else key(item)
            if value > score if greatest else value < score:
                score, best = value, item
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


def set_items(items: Any) -> Any:
    result = set()
    for item in items:
        result.add(item)
        del item
    return result
