"""Builtins that consume iterators take, convert, fail and free in CPython's order."""

import functools  # noqa: F401
import itertools
import math  # noqa: F401
import traceback  # noqa: F401

log = []


class Item:
    def __init__(self, n):
        self.n = n

    def __hash__(self):
        log.append(("hash", self.n))
        return self.n

    def __index__(self):
        log.append(("index", self.n))
        return self.n

    def __mul__(self, other):
        log.append(("times", self.n))
        return Item(self.n + 100)

    __rmul__ = __mul__

    def __del__(self):
        log.append(("freed", self.n))


def produce(values):
    for value in values:
        log.append("next")
        if value == "fail":
            raise KeyError(value)
        yield Item(value[0]) if type(value) is tuple else value
    log.append("end")


def extend(items):
    made = [0]
    made.extend(log.append(len(made)) or item for item in items)
    return len(made)


def update(items):
    made = {0}
    return made.update(items), len(made)


def pairs(items):
    count = 0
    for _ in itertools.pairwise(list(items)):
        log.append("pair")
        count += 1
    return count


def shrinking(items):
    items = list(items)
    for first, _ in itertools.pairwise(items):
        items[0] = first = None
        log.append(first)


CALLS = """
extend(items)
update(items)
pairs(items)
shrinking(items)
bytes(items)
bytearray(items)
math.prod(items)
functools.reduce(lambda a, b: a * b, items)
functools.reduce(lambda a, b: b, items, Item(9))
functools.reduce(lambda a, b: Item(7), list(items))
"""
ODD = [[], [(1,)], [(1,), (2,), (3,), (4,)], [1, 256, 2], [-1], [1, "fail"], [2.5, 2], [[], 1]]
ODD += [[True, (300,)], [2**62, 2**62, 0.5], [None, None, 1]]
TEMPLATE = """
for values in [[1, 2, 3]] * 700 + ODD * 3:
    log.clear()
    items = produce(values)
    try:
        result = {}
        log.append(type(result).__name__ if type(result) is Item else result)
        del result
    except Exception:
        log.append(traceback.format_exc())
    if values != [1, 2, 3]:
        print(log)
"""
for call in CALLS.strip().splitlines():
    exec(TEMPLATE.format(call))
