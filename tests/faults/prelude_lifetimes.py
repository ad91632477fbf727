"""Builtins that drive iterators let go of items in CPython's order."""

import itertools

log = []


class R:
    def __init__(self, n):
        self.n = n

    def __del__(self):
        log.append(self.n)

    def __lt__(self, other):
        return self.n < other.n

    def __gt__(self, other):
        return self.n > other.n


class Int(int):
    def __del__(self):
        log.append(int(self))


def rs(*ns):
    for n in ns:
        log.append("step")
        yield R(n)


def ints():
    for n in 1, 2, 3:
        log.append("step")
        yield Int(n)


def stop():
    raise StopIteration


def key(r):
    return R(r.n + 10)


def bad(r):
    if r.n == 3:
        raise KeyError
    return R(r.n + 10)


def sum_float():
    sum(ints(), 0.0)


def sentinel():
    it = iter(stop, R(1))
    for _ in it:
        pass
    log.append("after")


def mx():
    max(rs(1, 3, 2), key=key)
    log.append("after")


def mxbad():
    try:
        max(rs(1, 2, 3), key=bad)
    except KeyError:
        log.append("caught")


def srt():
    sorted(rs(1, 3, 2), key=key)
    log.append("after")


def srtbad():
    try:
        sorted(rs(1, 2, 3), key=bad)
    except KeyError:
        log.append("caught")


def unp():
    try:
        a, b = rs(1, 2, 3)
    except ValueError:
        log.append("caught")


def unp2():
    try:
        a, b, c = rs(1, 2)
    except ValueError:
        log.append("caught")


def zp():
    try:
        for _ in zip(rs(1, 2), rs(3), strict=True):
            pass
    except ValueError:
        log.append("caught")


def first(a, b):
    return 1


def mp2():
    for _ in map(first, rs(1), rs(2)):
        pass


def dc():
    dict((r.n, r) for r in rs(1, 1, 2))
    log.append("after")


def isl():
    for _ in itertools.islice(rs(1, 2, 3, 4), 1, 4, 2):
        log.append("body")


src = "def run(n):\n for i in range(n):\n  log.clear(); f()\n return log"
for f in sum_float, sentinel, mx, mxbad, srt, srtbad, unp, unp2, zp, mp2, dc, isl:
    ns = {"f": f, "log": log}
    exec(src, ns)
    print(f.__name__, ns["run"](3000))
