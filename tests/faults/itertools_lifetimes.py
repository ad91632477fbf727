"""The adapters of `itertools` ask for items, test them and let go of them in CPython's order."""

import zlib
from itertools import compress, dropwhile, filterfalse, starmap, takewhile

log = []


class Item:
    def __init__(self, n):
        self.n = n

    def __bool__(self):
        log.append(f"test {self.n}")
        return self.n % 3 != 2

    def __iter__(self):
        return iter((Item(self.n + 10),))

    def __del__(self):
        log.append(f"free {self.n}")


def source(first):
    for n in range(first, first + 5):
        log.append(f"make {n}")
        yield Item(n)


def judge(item):
    if len(log) % 4001 == 0:
        raise StopIteration
    return Item(item.n + 30)


def main(n):
    for i in range(n):
        leading = takewhile(judge, source(i % 3))
        for item in leading:
            log.append(item.n)
        log.append(next(leading, None) is None)
        for item in dropwhile(judge, source(i % 3)):
            log.append(item.n)
        for item in filterfalse(judge, source(0)):
            log.append(item.n)
        for item in compress(source(0), source(i % 3 + 50)):
            log.append(item.n)
        for item in starmap(judge, source(0)):
            log.append(item.n)


main(3000)
print(len(log), zlib.crc32(repr(log).encode()))
