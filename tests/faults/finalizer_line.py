"""A finalizer sees the line that let go of its object."""

import sys
from collections import Counter

lines = Counter()


class Resource:
    def __del__(self):
        frame = sys._getframe(1)
        lines[frame.f_code.co_name, frame.f_lineno] += 1


def use(n):
    held = [Resource()]
    return n + len(held)


def main():
    total = 0
    for i in range(3000):
        held = [Resource()]
        del held
        total += use(i)
        total += len([Resource()])
        held = None
    return total


print(main(), sorted(lines.items()))
