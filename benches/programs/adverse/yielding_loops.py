"""Loops that yield on every iteration, to consumers in C that nothing can be fused with."""

import csv
import io
import sys
from collections import deque
from itertools import accumulate, islice


def naturals():
    n = 0
    while True:
        yield n
        n += 1


def rows(count):
    for n in range(count):
        yield n & 255, "item"


def relay(items):
    for item in items:
        yield item & 1023


def main(scale):
    count = max(1, round(7_000_000 * scale))
    print(next(islice(naturals(), count, None)))
    print(deque(accumulate(relay(range(count))), maxlen=1)[0])
    sink = io.StringIO()
    csv.writer(sink).writerows(rows(count // 8))
    print(sink.tell())


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
