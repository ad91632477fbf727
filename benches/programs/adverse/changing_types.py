"""One loop whose types change each time it has settled, and one where they never settle."""

import sys
from decimal import Decimal


def fold(items, total):
    for item in items:
        total = total + item if total < item else item
    return total


def make_class(n):
    return type(f"Shape{n}", (), {"sides": n, "corners": lambda self: self.sides})


def main(scale):
    kinds = [int, float, str, Decimal, bool, lambda n: (n,), lambda n: n << 70, lambda n: [n]]
    phases = [[kind(n * 37 % 101) for n in range(6000)] for kind in kinds]
    size = 0
    for turn in range(max(1, round(1500 * scale))):
        items = phases[turn % len(phases)]
        size += len(str(fold(items, items[0])))

    corners = 0
    for turn in range(max(1, round(200 * scale))):
        shapes = [make_class(turn + n)() for n in range(30)]
        for shape in shapes * 600:
            corners += shape.corners()
    print(size, corners)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
