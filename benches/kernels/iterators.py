"""One summing loop for each kind of iterator. benches/iterators.rs times them."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator
from typing import Self


class Countdown:
    def __init__(self, left: int) -> None:
        self.left = left

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> int:
        if self.left == 0:
            raise StopIteration
        self.left -= 1
        return self.left


class Indexed:
    def __init__(self, size: int) -> None:
        self.size = size

    def __getitem__(self, index: int) -> int:
        if index >= self.size:
            raise IndexError
        return index


def count(size: int) -> Iterator[int]:
    for n in range(size):  # noqa: UP028 (`yield from` is a kind of its own)
        yield n


def delegate(size: int) -> Iterator[int]:
    yield from count(size)


def double(n: int) -> int:
    return n + n


def whole(n: int) -> bool:
    return n >= 0


LIST = "list(range(size))"
DICT = "dict(zip(range(size), range(size)))"

# For each kind: its data, the head of its loop, and what is added up.
KINDS = {
    "range": ("size", "x in range(data)", "x"),
    "list": (LIST, "x in data", "x"),
    "tuple": ("tuple(range(size))", "x in data", "x"),
    "str": ("'a' * size", "x in data", "ord(x)"),
    "bytes": ("b'a' * size", "x in data", "x"),
    "bytearray": ("bytearray(size)", "x in data", "x"),
    "dict_keys": (DICT, "x in data", "x"),
    "dict_values": (DICT, "x in data.values()", "x"),
    "dict_items": (DICT, "key, x in data.items()", "x - key"),
    "set": ("set(range(size))", "x in data", "x"),
    "deque": ("deque(range(size))", "x in data", "x"),
    "enumerate": (LIST, "i, x in enumerate(data)", "x - i"),
    "zip": (LIST, "x, y in zip(data, data)", "x - y"),
    "reversed": (LIST, "x in reversed(data)", "x"),
    "map": (LIST, "x in map(double, data)", "x"),
    "filter": (LIST, "x in filter(whole, data)", "x"),
    "itertools": ("size", "x in itertools.repeat(1, data)", "x"),
    "next_class": ("size", "x in Countdown(data)", "x"),
    "getitem_class": ("Indexed(size)", "x in data", "x"),
    "sentinel": ("size", "x in iter(Countdown(data + 1).__next__, 0)", "x"),
    "generator": ("size", "x in count(data)", "x"),
    "yield_from": ("size", "x in delegate(data)", "x"),
    "genexpr": (LIST, "x in (n + 1 for n in data)", "x"),
}
NAMES = list(KINDS)

SOURCE = """
def passes(data, repeats):
    for _ in range(repeats):
        total = 0
        for {head}:
            total += {item}
    return total
"""

run: Callable[[int], int]


def prepare(kind: str, size: int) -> None:
    """Define `run(repeats)` from new code, so that no profile is shared between measurements."""
    global run
    build, head, item = KINDS[kind]
    names = globals() | {"size": size, "itertools": itertools, "deque": deque}
    exec(SOURCE.format(head=head, item=item), names)
    data, passes = eval(build, names), names["passes"]

    def run(repeats: int) -> int:
        return passes(data, repeats)
