"""Loops of two or three iterations, in functions called from C, with no hot loop around them."""

import sys
from itertools import cycle, islice


def weigh(parts):
    total = 0
    for part in parts:
        total += part
    return total


def halvings(value):
    steps = 0
    while value > 1:
        value >>= 1
        steps += 1
    return steps


def main(scale):
    calls = max(1, round(3_500_000 * scale))
    print(sum(map(weigh, islice(cycle([(1, 2), (3, 4, 5)]), calls))))
    print(sum(map(halvings, islice(cycle([4, 9, 7]), calls))))


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
