"""A set can have weak references, so its death can run Python code."""

import collections
import itertools
import weakref

data = [0.5] * 100_000


def by_pairs(sources, data):
    total = 0.0
    for pairs in sources:
        total += data[90_000]
        for _ in pairs:
            pass
        total += data[80_000]


def by_clearing(sources, data):
    total = 0.0
    for items in sources:
        total += data[90_000]
        items.clear()
        total += data[80_000]


def by_overflow(sources, data):
    total = 0.0
    for window in sources:
        total += data[90_000]
        window.append(1)
        total += data[80_000]


for run, wrap in [
    (by_pairs, itertools.pairwise),
    (by_clearing, list),
    (by_overflow, lambda x: collections.deque(x, 6)),
]:
    data[:] = [0.5] * 100_000
    sources = [wrap([{n} for n in range(6)]) for _ in range(5000)]
    last = [{n} for n in range(6)]
    watcher = weakref.ref(last[2 if run is by_pairs else 0], lambda _: data.clear())
    sources.append(wrap(last[:]))
    del last
    try:
        run(sources, data)
    except IndexError as error:
        print(run.__name__, error)
