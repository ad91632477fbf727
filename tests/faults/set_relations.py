"""Relations between sets compare items as CPython does, in its order."""

import zlib

log = []


class Key:
    def __init__(self, n):
        self.n = n

    def __hash__(self):
        return self.n % 5

    def __eq__(self, other):
        log.append((self.n, getattr(other, "n", other)))
        return self.n == getattr(other, "n", other)


def relate(sets):
    for a in sets:
        for b in sets:
            log.append((a <= b, a >= b, a.isdisjoint(b), a.isdisjoint(list(b)), a.issuperset(b)))


holed = set(range(20))
holed -= set(range(3, 18))
simple = [set(), {1}, {1, 2}, {-1, -2}, {1.0, False, 2}, {"a", None}, holed, set(range(50))]
for _ in range(20):
    relate(simple)
relate([*simple, {Key(1)}, {Key(6), 2}, {0, 1, Key(2), Key(7)}])
print(len(log), zlib.crc32(repr(log).encode()))
