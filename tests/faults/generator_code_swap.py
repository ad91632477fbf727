"""A function gets new code while one of its generators is suspended."""

import functools


def gen(n):
    for i in range(n):
        yield i


def gen_v2(n):
    a, b, c = "a", "b", "c"
    yield len(a + b + c)


@functools.partial
def maybe_reload(k, x):
    if k == 999 and x == 1:
        gen.__code__ = gen_v2.__code__  # what hot reloaders do
        return True


def main(n):
    total = 0
    for k in range(n):
        for x in gen(4):
            total += x
            if maybe_reload(k, x):
                print("reloaded")
    return total


print(main(1_000))
