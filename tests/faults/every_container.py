"""Each use of a container gives what CPython gives, for every kind and for its subclasses."""

import array
import collections
import heapq
import operator
import types

USES = """
    sum(c); min(c); max(c); len(c); bool(c); 3 in c; any(c); all(c); sorted(c); list(c); tuple(c)
    sorted(set(c)); dict(c); [*c]; {**c}; list(reversed(c)); list(enumerate(c)); list(zip(c, c))
    sorted(c, reverse=True); sorted(c, key=abs); max(c, key=abs); [x for x in c]; sum(x for x in c)
    c[1]; c[-1]; c[::-1]; c[1:]; c * 2; c + c; c == c; c.copy(); c.count(3); c.index(3); c.get(3)
    second(c); heapq.nsmallest(2, c); "%s" % (len(c),); isinstance(c, (list, dict))
    sum(c.values()); min(c.values()); max(c.values()); max(c.keys()); max(c.items())
    len(c.keys()); len(c.items()); 3 in c.keys(); 3 in c.values(); (3, 9) in c.items()
    list(c.keys()); list(c.values()); list(c.items()); sorted(c.values()); sorted(c.items())
    [k + v for k, v in c.items()]; dict(c.items()); sum(dict.values(c))
"""
LOOP = """
def run(c):
    for _ in range(600):
        result = {}
    return result
"""


def subclass(base):
    return type(f"My{base.__name__}", (base,), {})


numbers = [3, 1, 4, 15, 9, 26]
table = {n: n * n for n in numbers}
ordered = collections.OrderedDict(table)
ordered.move_to_end(3)
containers = [
    *(kind(numbers) for base in (list, tuple, set, frozenset) for kind in (base, subclass(base))),
    *(kind(numbers) for kind in (collections.deque, bytes, bytearray)),
    *(kind(table) for kind in (dict, subclass(dict), collections.Counter, types.MappingProxyType)),
    collections.defaultdict(float, {n: n / 7 for n in numbers}),
    ordered,
    array.array("i", numbers),
    range(1, 7),
    table.values(),
]
for use in USES.strip().replace("\n", ";").split(";"):
    for container in containers:
        names = {"heapq": heapq, "second": operator.itemgetter(1)}
        exec(LOOP.format(use.strip()), names)
        try:
            print(use.strip(), type(container).__name__, names["run"](container))
        except (TypeError, AttributeError, LookupError) as error:
            print(repr(error))
