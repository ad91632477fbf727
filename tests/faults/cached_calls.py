"""Calls through `functools.lru_cache` count, hash, fail and free as its own wrapper does."""

import functools
import sys
import traceback

log = []


class Key:
    def __init__(self, n):
        self.n = n

    def __hash__(self):
        log.append("hash")
        return self.n

    def __eq__(self, other):
        log.append("eq")
        return type(other) is Key and self.n == other.n

    def __del__(self):
        log.append("del")


class Text(str):
    pass


def paths(*arguments, **options):
    n = arguments[0] if arguments else 0
    if n == "fail":
        raise ValueError(n)
    if n == "clear":
        cached.cache_clear()
    return cached(n - 1) + 1 if type(n) is int and n % 50 else len(arguments)


def loop(function, keys):
    total = 0
    for key in keys:
        try:
            total += function(key) + function(key, 2) + function()
        except TypeError, ValueError:
            print(traceback.format_exc())
    return total


ODD = [1.0, True, (1,), "a", Text("a"), [1], ([],), "fail", "clear", 2**70, None, float("nan")]
for settings in [None], [None, True], [0], [16], [None]:
    cached = functools.lru_cache(*settings)(paths)
    print(loop(cached, [*range(3000), *ODD, *range(300), *ODD]), cached.cache_info())
    print(loop(cached, map(Key, [n % 7 for n in range(900)])), cached(3, option=1))
    cached.cache_clear()
    print(len(log), "".join(entry[0] for entry in log[:40] + log[-40:]))
    log.clear()


@functools.cache
def deep(n):
    return n and deep(n - 1) + 1


for limit in range(100, 140):
    sys.setrecursionlimit(limit)
    deep.cache_clear()
    try:
        deep(1000)
    except RecursionError:
        print(deep.cache_info(), deep(50))
