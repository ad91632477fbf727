"""`__init__` has a decorator that takes `*args`."""

import functools


def checked(f):
    @functools.wraps(f)
    def wrapper(*args, **kwargs):
        return f(*args, **kwargs)

    return wrapper


class Point:
    @checked
    def __init__(self, x, y):
        self.x = x
        self.y = y


def main(n):
    out = []
    for i in range(n):
        out.append(Point(i, 1))
    return out


print({type(p).__name__ for p in main(3_000)} == {"Point"}, type(main(3_000)[-1]))
