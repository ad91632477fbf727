"""Pieces that generated programs use. Nothing imports this file: its text is copied into them.

A piece may only use those above it. The reporting functions have no loops, so that whatever is
compiled belongs to the program under test.
"""

# ruff: noqa: F401
import array
import bisect
import collections
import contextlib
import dataclasses
import enum
import functools
import gc
import heapq
import itertools
import math
import operator
import re
import sys
import weakref

log = []
KEPT = object()
KEPT_INT = int("1234567890123")
KEPT_FLOAT = float("2.625")
KEPT_STR = "".join(["ke", "pt!"])
INF = float("inf")
NAN = float("nan")


def show(value):
    print(re.sub(r" at 0x\w+", "", ascii(value)))


def explain_frames(traceback):
    if traceback is not None:
        frame = traceback.tb_frame
        position = next(
            itertools.islice(frame.f_code.co_positions(), traceback.tb_lasti // 2, None)
        )
        print("  in", frame.f_code.co_qualname, traceback.tb_lineno, position)
        if frame.f_code.co_name != "<module>":
            show(dict(frame.f_locals))
        explain_frames(traceback.tb_next)


def explain(error):
    print("raised", end=" ")
    show(error)
    explain_frames(error.__traceback__)
    if error.__context__ is not None:
        explain(error.__context__)


def finish(namespace):
    """Shows and drops the program's variables. Any reference that is left after that has leaked."""
    names = sorted(filter(re.compile(r"[a-z]+\d+").fullmatch, namespace))
    show(list(zip(names, map(namespace.get, names), strict=True)))
    namespace.update(dict.fromkeys(names))
    show(log)
    log.clear()
    gc.collect()
    print("kept", list(map(sys.getrefcount, (KEPT, KEPT_INT, KEPT_FLOAT, KEPT_STR))))
    classes = list(filter(type.__instancecheck__.__get__(type), namespace.values()))
    print("classes", list(map(sys.getrefcount, classes)))


def whole(value):
    return int(value) if -1e30 < value < 1e30 else 7


def combine(a, b=3, *, scale=1):
    return a * scale - b


def gather(*values, **named):
    return sum(values) + len(named)


def triangle(n):
    return n + triangle(n - 1) if n > 0 else 0


def fibonacci(n):
    if n < 2:
        return n
    return fibonacci(n - 1) + fibonacci(n - 2)


def split(value):
    return value >> 3, value & 7


def noted(value):
    log.append(value)
    return value


def make_adder(amount):
    return lambda value: value + amount


def make_counter(count):
    def bump(by=1):
        nonlocal count
        count += by & 15
        return count

    return bump


def caller_line():
    return sys._getframe(1).f_lineno


def read_caller(name):
    return sys._getframe(1).f_locals.get(name)


def write_caller(name, value):
    sys._getframe(1).f_locals[name] = value


class Whole(int):
    def __add__(self, other):
        return int(self) - other

    def __rmul__(self, other):
        return other


class Real(float):
    def __radd__(self, other):
        return 0.25

    def __lt__(self, other):
        return True


class Backwards(list):
    def __iter__(self):
        return reversed(self)

    def __getitem__(self, index):
        return super().__getitem__(~index if isinstance(index, int) else index)


class Fallback(dict):
    def __missing__(self, key):
        return 11


class Colour(enum.IntEnum):
    RED = 1
    GREEN = 2
    BLUE = 300


Point = collections.namedtuple("Point", "x y")


@dataclasses.dataclass
class Record:
    x: int
    y: int = 5


class Slotted:
    __slots__ = ("x", "y")
    __match_args__ = ("x", "y")

    def __init__(self, x, y):
        self.x = x
        self.y = y

    def __repr__(self):
        return f"Slotted({self.x}, {self.y})"


class Vec:
    bias = 1

    def __init__(self, x, y=0):
        self.x = x
        self.y = y

    def __repr__(self):
        return f"{type(self).__name__}({vars(self)})"

    def __add__(self, other):
        if not isinstance(other, Vec):
            return NotImplemented
        return Vec(self.x + other.x, self.y + other.y)

    def __radd__(self, other):
        return Vec(self.x + other, self.y)

    def __mul__(self, factor):
        return Vec(self.x * factor, self.y * factor)

    def __mod__(self, modulus):
        return Vec(self.x % modulus, self.y % modulus)

    def __neg__(self):
        return Vec(-self.x, -self.y)

    def __eq__(self, other):
        return isinstance(other, Vec) and self.x == other.x

    def __lt__(self, other):
        return self.y < other.y

    def __bool__(self):
        return self.x > self.y

    def __len__(self):
        return 2

    def __getitem__(self, index):
        return (self.x, self.y)[index]

    def __contains__(self, value):
        return value == self.x

    def __call__(self, value):
        return value + self.y

    @property
    def total(self):
        return self.x + self.y

    @total.setter
    def total(self, value):
        self.x = value
        self.y = 0

    def measure(self, weight=2):
        return self.x * weight + self.bias

    def shift(self, by):
        self.x = (self.x + by) % 100_003
        return self

    @classmethod
    def diagonal(cls, value):
        return cls(value, value)

    @staticmethod
    def halve(value):
        return value // 2


class Heavy(Vec):
    bias = 2**62

    def __init__(self, x, y=0):
        self.extra = 3
        super().__init__(x, y)

    def measure(self, weight=5):
        return super().measure(weight) - self.extra


class Lazy(Vec):
    def __getattr__(self, name):
        return len(name)

    def __iadd__(self, other):
        self.x = other.y
        return self


@dataclasses.dataclass(frozen=True, order=True)
class Sealed:
    x: int
    y: int = 4


class Twice:
    def __get__(self, instance, owner):
        return 2 * instance.value + len(owner.__name__)

    def __set__(self, instance, value):
        raise AttributeError("read only")


class Coin:
    """Its operators decline often, and then another has a say."""

    doubled = Twice()

    def __new__(cls, value):
        self = super().__new__(Token if value % 61 == 7 else cls)
        self.value = value
        return self

    def __repr__(self):
        return f"{type(self).__name__}({self.value})"

    def __add__(self, other):
        return Coin(self.value + other) if isinstance(other, int) else NotImplemented

    def __radd__(self, other):
        return Coin(self.value + getattr(other, "value", other))

    def __sub__(self, other):
        return Coin(self.value - getattr(other, "value", other))

    def __isub__(self, other):
        if other % 3 == 0:
            return NotImplemented
        self.value -= other
        return self

    def __mul__(self, other):
        return Coin(self.value * other % 65521)

    __rmul__ = __mul__

    def __eq__(self, other):
        return self.value % 2 == other.value % 2 if isinstance(other, Coin) else NotImplemented

    def __len__(self):
        return self.value % 3


class Token(Coin):
    def __init__(self, value):
        self.value = value + 1

    def __bool__(self):
        return self.value % 5 > 1


def relay(function, /, *values, **named):
    return function(*values, **named)


def grow(depth, value):
    return (grow(depth - 1, value + 1), value, grow(depth - 1, value * 2)) if depth else ()


def weigh(tree):
    if not tree:
        return 1
    left, value, right = tree
    return (weigh(left) + value + 3 * weigh(right)) % 65521


def descend(depth, value, seen):
    seen[0] += 1
    if depth == 0:
        return value % 1009 + seen[0]
    return descend(depth - 1, value * 1025 + depth, seen) - (value is seen[0])


def bisected(width, depth):
    return width if depth == 0 else bisected(width / 2, depth - 1) + bisected(width / 3, depth - 1)


def stumble(depth, divisor):
    return 100 // divisor if depth == 0 else stumble(depth - 1, divisor) + depth


class Tracked:
    def __init__(self, tag, child=None):
        self.tag = tag
        self.child = child

    def __repr__(self):
        return f"Tracked({self.tag})"

    def __del__(self):
        log.append(("dropped", self.tag))

    def get(self):
        return self.tag


class OnDrop:
    def __init__(self, action, *arguments):
        self.action = action
        self.arguments = arguments

    def __del__(self):
        self.action(*self.arguments)


def tag_of(item, other=None):
    return item.tag


class Failure(Exception):
    pass


class Finished(StopIteration):
    pass


def checked(value, period):
    if value % period == 0:
        raise Failure(value)
    return value


class Managed:
    def __init__(self, swallow):
        self.swallow = swallow

    def __enter__(self):
        return 4

    def __exit__(self, kind, error, traceback):
        if kind is not None:
            log.append((kind.__name__, traceback.tb_lineno))
        return self.swallow


@contextlib.contextmanager
def bracket(tag):
    try:
        yield tag
    finally:
        log.append(("closed", tag))


class Countdown:
    def __init__(self, left, ending=StopIteration):
        self.left = left
        self.ending = ending

    def __iter__(self):
        return self

    def __next__(self):
        if self.left <= 0:
            raise self.ending
        self.left -= 1
        return self.left


class Indexed:
    def __init__(self, size, ending=IndexError):
        self.size = size
        self.ending = ending

    def __getitem__(self, index):
        if index >= self.size:
            raise self.ending
        return index * index - 9


class Bag:
    def __init__(self, items):
        self.items = items

    def __iter__(self):
        yield from self.items


def upto(limit, step=1):
    value = 0
    while value < limit:
        yield value
        value += step
    return value


def tidy(items):
    try:
        for item in items:
            yield item + 1
    finally:
        log.append("tidied")


def delegate(limit):
    result = yield from upto(limit)
    yield result


def accumulator():
    total = 0
    while True:
        try:
            total = (total + ((yield total) or 1)) % 1_000_003
        except Failure:
            total = -1


def started(generator):
    next(generator)
    return generator


def holding(limit):
    held = Tracked(limit)
    for value in range(limit):
        yield value + held.tag


class Pause:
    def __await__(self):
        yield


async def ticks(limit):
    for value in range(limit):
        if value % 5 == 4:
            await Pause()
        yield value


async def add_ticks(limit):
    total = 0
    async for value in ticks(limit):
        total += value
    return total


def drive(coroutine):
    try:
        while True:
            coroutine.send(None)
    except StopIteration as stop:
        return stop.value
