"""What follows `*` in a call may be any iterable, and dies before the call."""

import traceback


class Items:
    def __init__(self, n):
        self.n = n

    def __iter__(self):
        if self.n == 2000:
            raise TypeError("its own")
        return iter([self.n, 1])

    def __del__(self):
        if self.n % 500 == 0:
            print("freed")


def add(a, b, c=0):
    if a % 500 == 0:
        print("called")
    return a + b + c


def loop(make):
    total = 0
    for i in range(2600):
        try:
            total += add(*make(i)) + add(*make(i), c=1)
        except TypeError:
            print(traceback.format_exc())
    return total


print(loop(Items))
print(loop(lambda i: (n for n in (i, 2))))
print(loop(lambda i: range(i, i + 2) if i < 2598 else i))
