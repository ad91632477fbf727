"""Each fast path gives CPython's results, and keeps its loop in native code with nothing generic.

A case is the body of a loop over `i`, with `;;` for a new line and `>` for a level of indent.
Its last line is an expression, whose values are compared. The cases of a table share a process.
"""

import json
from functools import cache

import pytest

from safety.harness import JIT, Lab

ITERATIONS = 1200
THRESHOLD = "60"
MAX_EXITS = ITERATIONS // 8

# Each case gets a copy of its own, so that no profile is shared.
DEFINITIONS = """
class Countdown:
    def __init__(self, n): self.n = n
    def __iter__(self): return self
    def __next__(self):
        if self.n == 0: raise StopIteration
        self.n -= 1
        return self.n
class Squares:
    def __getitem__(self, n):
        if n > 4: raise IndexError
        return n * n
class Stops:
    def __getitem__(self, n):
        if n > 4: raise StopIteration
        return n
class Bag:
    def __init__(self, items): self.items = items
    def __iter__(self):
        for item in self.items: yield item
    def __len__(self): return len(self.items)
    def __contains__(self, item): return item == 3
    def __getitem__(self, n): return self.items[n]
    def __setitem__(self, n, item): self.items[n] = item
class Vector:
    __match_args__ = ("x", "y")
    scale = 3
    def __init__(self, x, y=1): self.x, self.y = x, y
    def dot(self, n): return self.x * n + self.y
    def __add__(self, other): return Vector(self.x + other.x, self.y + other.y)
    def __mul__(self, n): return Vector(self.x * n, self.y * n)
    def __neg__(self): return Vector(-self.x, -self.y)
    def __abs__(self): return self.x + self.y
    def __round__(self): return self.x
    def __lt__(self, other): return self.x < other.x
    def __eq__(self, other): return self.x == other.x
    @property
    def size(self): return self.x + self.y
    @size.setter
    def size(self, n): self.x = n
    @staticmethod
    def twice(n): return 2 * n
    @classmethod
    def scaled(cls, n): return cls.scale * n
class Shifted(Vector):
    def __init__(self, x): super().__init__(x + 1)
    def dot(self, n): return super().dot(n) + 1
def kind_of_vector():
    class Kind(Vector):
        def dot(self, n): return super().dot(n) - 1
    return Kind
operator_second = operator.itemgetter(1)
class Slotted:
    __slots__ = ("x",)
    def __init__(self, x): self.x = x
    def dot(self, n): return self.x - n
class Money:
    __slots__ = ("cents",)
    def __new__(cls, cents):
        self = super().__new__(cls)
        self.cents = cents
        return self
    def __rmul__(self, n): return Money(self.cents * n)
    def __isub__(self, n):
        self.cents -= n
        return self
    def __add__(self, other): return Money(self.cents + other.x)
    def __bool__(self): return self.cents % 3 != 0
    def __eq__(self, other): return self.cents == other
class Doubler:
    def __call__(self, n): return 2 * n
class Guard:
    def __enter__(self): return 1
    def __exit__(self, *details): return False
def up_to(n):
    for k in range(n): yield k
def doubled(items):
    for item in items: yield 2 * item
def delegating(n):
    yield from up_to(n)
    yield from (7, 8)
def guarded(log):
    try: yield from (1, 2, 3)
    finally: log[0] += 1
def add(a, b=2, *, c=3): return a + b + c
def first(*args): return args[0]
def wrapped(*args, **kwargs): return add(*args, **kwargs)
def options(a, **others): return a + len(others)
def depth(n): return 0 if n == 0 else 1 + depth(n - 1)
def halves(x, n): return x if n == 0 else halves(x / 2, n - 1) + halves(x / 2, n - 1)
def nest(n): return () if n == 0 else (nest(n - 1), n)
def is_even_length(n): return n == 0 or is_odd_length(n - 1)
def is_odd_length(n): return n != 0 and is_even_length(n - 1)
def is_odd(n): return n & 1
@functools.cache
def remembered(n, step=1): return 0 if n < 1 else remembered(n - step) + 1
def adder(n): return lambda k: k + n
def counter():
    n = 0
    def step():
        nonlocal n
        n = (n + 1) % 5
        return n
    return step
"""

DRIVER = """
import array, bisect, cmath, collections.abc, dataclasses, datetime, enum, heapq, itertools
import functools, json, math, operator, random, re, sys, zlib
from collections import Counter, defaultdict, deque

Pair = collections.namedtuple("Pair", "x y")
Colour = enum.Enum("Colour", "RED GREEN")
Level = enum.IntEnum("Level", "LOW HIGH")

@dataclasses.dataclass
class Record:
    x: int
    y: float = 0.5

@dataclasses.dataclass(frozen=True)
class Frozen:
    x: int
    y: int = 2

# A case gets those that it names as arguments, so that the compiler cannot take them for constants.
VARIABLES = dict(
    xs="[3, 1, 4, 1, 5]", ys="[2, 7, 1, 8, 2]", fs="[0.1, 0.2, 1e9, 0.3, -1e9]", tup="(3, 1, 4)",
    ordered="[1, 50, 700]", words="['ab', 'cd', 'ef', 'gh']", log="[0]", s="''", h="1",
    text="'Hello, World 42'", wide="'añb€😀'", data="b'bytes'", buffer="bytearray(b'bytes')",
    table="{0: 5, 1: 6, 2: 7, 3: 8}", names="dict(ab=0, cd=0, ef=0, gh=0)",
    grid="{(0, 0): 1, (1, 0): 2}", group="{1, 2, 30}", frozen="frozenset({1, 2, 30})",
    queue="deque([1, 2, 3])", counts="Counter([1, 1, 2])", lists="defaultdict(list)",
    totals="defaultdict(int)", v="Vector(1, 2)", slotted="Slotted(1)", bag="Bag([1, 2, 3])",
    record="Record(1)", pair="Pair(1, 2)", guard="Guard()", squares="Squares()", stops="Stops()",
    step="counter()", plus="adder(3)", bound="Vector(1, 2).dot", endless="up_to(10**6)",
    shapes="[Vector(1), Shifted(2), Slotted(3), Vector(4)]",
    crowd="[kind_of_vector()(n) for n in range(7)]", by_colour="{Colour.RED: 1, Colour.GREEN: 2}",
    vectors="[Vector(n) for n in range(9)]",
    level="Level.HIGH", rng="random.Random(7)", draw="random.Random(8).random",
    letters="frozenset(map(chr, range(200)))",
    sources="[[1, 2], (3, 4), range(2), {5: 6}]",
    repeated="itertools.repeat(3)", product="itertools.product(range(99), range(99))",
    counter_from="itertools.count(5)", chained="itertools.chain(up_to(10**6), [1])",
    day="datetime.date(2024, 2, 27)", money="Money(3)", nested="(1, (2, 3), 'x')",
    mixed="[0, 1.5, '', (1,), [], None, b'x', 1]",
    doubles="array.array('d', [1, 2, 3, 4])", ints="array.array('i', [1, 2, 3, 4])",
    view="memoryview(bytearray(b'view'))", vector="numpy.arange(8.0)", tally="numpy.arange(8)",
    matrix="numpy.arange(16.0).reshape(4, 4)", strided="numpy.arange(16.0)[::2]",
)

definitions, iterations, cases = json.load(sys.stdin)
if sys.argv[1] == "arrays":
    import numpy
results = {}
for case in cases:
    *lines, value = [re.sub("^>+", lambda m: " " * len(m[0]), line) for line in case.split(";; ")]
    used = [name for name in VARIABLES if re.search(rf"\\b{name}\\b", case)]
    source = [
        f"def case(out, {', '.join(used)}):",
        f" for i in range({iterations}):",
        *(f"  {line}" for line in [*lines, f"out.append(({value}))"]),
        f"case(out, {', '.join(VARIABLES[name] for name in used)})",
    ]
    namespace = globals() | {"out": []}
    exec(definitions, namespace)
    exec(compile("\\n".join(source), case, "exec"), namespace)
    results[case] = [repr(namespace["out"][-3:]), zlib.crc32(repr(namespace["out"]).encode())]
print(json.dumps(results))
"""


def lines(table):
    return [line.strip() for line in table.strip().splitlines()]


def summed(iterable, target="x", term="x"):
    return f"t = 0;; for {target} in {iterable}: t += {term};; t"


ITERABLES = """
    range(i & 7)
    range(9, i & 7, -2)
    xs
    tup
    data
    buffer
    table
    table.keys()
    table.values()
    group
    queue
    reversed(xs)
    reversed(range(5))
    reversed(tup)
    reversed(data)
    reversed(queue)
    itertools.islice(xs, 1, 5, 2)
    itertools.islice(up_to(9), 3)
    itertools.starmap(add, [(1, 2), (i, 4)])
    itertools.starmap(add, zip(xs, ys))
    itertools.takewhile(is_odd, xs)
    itertools.dropwhile(is_odd, xs)
    itertools.filterfalse(is_odd, up_to(5))
    itertools.filterfalse(None, xs)
    itertools.compress(xs, map(is_odd, ys))
    map(is_odd, xs)
    map(abs, xs)
    map(add, xs, ys)
    filter(is_odd, xs)
    filter(None, xs)
    map(add, filter(is_odd, xs))
    Countdown(4)
    bag
    iter(step, 0)
    iter(xs)
    up_to(5)
    doubled(doubled(up_to(5)))
    delegating(3)
    guarded(log)
    (x * i for x in xs if x > 1)
    sources[i & 3]
    frozen
    squares
    stops
    counts
"""

ITERATORS = [
    *map(summed, lines(ITERABLES)),
    summed("text", term="ord(x)"),
    summed("wide", term="ord(x)"),
    summed("table.items()", "k, x", "k * x"),
    summed("enumerate(xs)", "k, x", "k * x"),
    summed("enumerate(xs, start=i)", "k, x", "k * x"),
    summed("zip(xs, ys)", "x, y", "x * y"),
    summed("zip(xs, ys, strict=True)", "x, y", "x * y"),
    summed("zip(xs, ys, tup)", "x, y, z", "x * y + z"),
    summed("zip(xs, ys, tup, data)", "x, y, z, w", "x * y + z * w"),
    summed("enumerate(zip(xs, up_to(4)))", "k, (x, y)", "k * x + y"),
    "for x in up_to(9):;; >if x == 3: break;; x",
    "it = iter(tup);; for x in it: pass;; next(it, i)",
    summed("zip(xs, repeated)", "x, y", "x * y"),
    summed("zip(xs, ys, ys, strict=True)", "x, y, z", "x * y + z"),
    summed("zip(xs, ys, tup, data, xs)", "x, y, z, w, u", "x * y + z * w + u"),
    summed("zip(xs, counter_from)", "x, y", "x * y"),
    summed("zip(xs, chained)", "x, y", "x * y"),
    summed("reversed(text)", term="ord(x)"),
    summed("itertools.combinations(tup, 2)", "x, y", "x * y"),
    summed("zip(xs, product)", "x, (y, z)", "x * y + z"),
    "it = iter(xs);; next(it, 0) + next(it, 0)",
    "it = iter(xs);; next(it) + next(it)",
    "it = up_to(3);; next(it) + next(it)",
    "next(endless)",
    "next(Countdown(3))",
    "next((x for x in xs if x > i & 7), None)",
]

CONSUMERS = """
    made = [i];; made.extend(n + i for n in up_to(3));; made
    made = {i};; made.update(n + i for n in up_to(3));; sorted(made)
    bytes(n ^ i & 255 for n in up_to(3)), bytearray(map(is_odd, tup[:2]))
    math.prod(n + 1.5 for n in up_to(i & 3)), math.prod(n + i for n in up_to(3))
    functools.reduce(lambda a, b: a * 3 + b, [i, 2, 3]), functools.reduce(add, up_to(i & 3), i)
    sum(b - a for a, b in itertools.pairwise([1, i, 3]))
    made = defaultdict(int);; made[1] += i;; made[2] = 600;; max(made, key=made.get)
    range(3, 4000, 2)[i]
    [x + i for x in xs]
    [x * y for x in xs for y in tup if y > 1]
    {x + i for x in xs}
    {x: i for x in xs}
    a, b, c = tup;; a + b * c
    a, b = pair;; a + b
    a, b, c, d, e = xs;; a + e
    a, *rest = xs;; a, rest
    *rest, a, b = tup;; rest, a, b
    a, b, c = map(add, tup);; a + b * c
    a, b = (i + k for k in range(2));; a * b
    a, b, c, d = up_to(4);; a + d
    [*xs, i]
    sum(x * i for x in xs)
    sum(x * i for x in fs)
    sum(map(add, xs))
    sum(map(lambda a, b, c: a * b - c, xs, tup, range(i % 9)))
    sum((x * i for x in xs), 5), sum((x * i for x in fs), start=0.5)
    sum(Countdown(3))
    dict(zip(words, xs)), dict(enumerate(xs))
    dict((x, i) for x in xs)
    sum(xs)
    sum(fs)
    sum(table.values())
    sum({x * i for x in xs}), sum({x: x / 7 + i for x in xs}.values())
    [table[key] + i for key in table]
    min(x ^ i for x in xs)
    max(x ^ i for x in xs)
    max((x for x in xs if x > i & 7), default=0)
    max(xs, key=lambda x: x ^ i)
    min(xs), max(fs)
    any(x == i & 7 for x in xs)
    all(x != i & 7 for x in xs)
    any(map(is_odd, xs))
    all(up_to(3))
    any(xs), all(xs)
    list(x + i for x in xs)
    list(filter(is_odd, xs))
    tuple(x + i for x in xs)
    tuple(up_to(3))
    set(x + i for x in xs)
    set(map(add, xs))
    list(xs), tuple(xs), set(xs), list(table.items())
    sorted(x ^ i for x in xs)
    sorted(xs)
    sorted(xs, reverse=True)
    sorted(xs, key=lambda x: -x ^ i)
    sorted(table.items(), key=lambda pair: (pair[1] & i, pair[0]), reverse=True)
    sorted(((x ^ i, x) for x in xs), reverse=True)
    '-'.join(word + 'x' for word in words)
    '-'.join(map(str, xs))
    '-'.join(words)
    list(zip(xs, ys))
    list(enumerate(xs))
    [pair for pair in zip(xs, words)]
    max(table.values()) + min(group) + sum(table.values())
    sorted(table.items(), reverse=i % 2 == 0)
    sorted(words, key=lambda word: (word < "d", i & 1)[0] + 0.5)
    sorted(grid, key=operator_second)
"""

CALLS = """
    add(i, 1, c=2)
    add(i)
    add(b=i, a=1)
    first(i, 2)
    add(*(i, 1))
    add(*tup[:2]), Vector(*[i, 2]).y
    wrapped(i), wrapped(i, c=1)
    options(i, b=1, c=2)
    depth(i & 7)
    halves(i + 0.5, i & 3)
    nest(i & 3)
    is_even_length(i & 7)
    remembered(i), remembered(i, 2)
    plus(i)
    adder(i)(1)
    step()
    (lambda x: x + 1)(i)
    v.dot(i)
    bound(i)
    Doubler()(i)
    v.twice(i), Vector.twice(i)
    v.scaled(i), Vector.scaled(i)
    v.size = i;; v.size
    abs(Vector(i)), round(v)
    Shifted(i).dot(2)
    shapes[i & 3].dot(i)
"""

OBJECTS = """
    (Level.LOW, i) < (Level.HIGH, 2), (Level.LOW, i) < (Level.LOW, 600)
    match (1, 1.5, "a", None, [], {})[i % 6]:;; >case str() | list(): k = 1;; >case _: k = 2;; k
    v.x += i;; v.x
    slotted.x += i;; slotted.x
    record.x += i;; record.x
    pair.x + pair[1]
    Colour.RED if i & 1 else Colour.GREEN
    (Colour.RED if i & 1 else Colour.GREEN) == Colour.RED
    math.pi * i
    Vector.scale + v.scale
    if i % 4 == 0: v = Vector(i);; if i % 8 == 0: v.scale = i;; v.scale
    Vector(i, y=2).size
    Slotted(i).x
    Record(i)
    Pair(i, 2)
    Pair(y=i, x=2)
    Pair(i, 2) == pair, pair in grid
    Frozen(i).x, Frozen(1, i)
    Record(i & 1) == record, Record(i & 1) != record
    (Colour.RED if i & 1 else Colour.GREEN).value
    (i * money).cents, (money + v).cents
    money -= 1;; money.cents
    1 if Money(i) else 2, not bag
    money == i, money != i
    hasattr(v, "x"), hasattr(v, "z"), getattr(v, "z", i)
    isinstance(mixed[i & 7], (list, str))
    not mixed[i & 7], mixed[i & 7] == 1
    (day + datetime.timedelta(days=i)).weekday(), day.month
    (v + Vector(i)).x
    (v * i).y
    (-v).x
    v < Vector(i), v == Vector(i)
    bag[1] = i;; bag[1], len(bag), i in bag
    isinstance(shapes[i & 3], Vector)
    isinstance(i, (str, int))
    type(v) is Vector
    match i & 3:;; >case 0: t = 5;; >case 1 | 2: t = 6;; >case _: t = 7;; t
    match (i & 1, i):;; >case (0, t): pass;; >case (_, n): t = -n;; t
    match v:;; >case Vector(x, y=2): pass;; x
    crowd[i % 7].x + crowd[i % 7].scale
    crowd[i % 7].x = i;; [one.x for one in crowd]
    crowd[i % 7].size
    isinstance(sources[i & 3], collections.abc.Reversible)
    isinstance(mixed[i & 7], (collections.abc.Sized, float))
    by_colour[Colour.RED if i & 1 else Colour.GREEN]
    level + i, i * level, level < i, level == 2
    log[0] = Slotted(i);; log[0].x
    log[0] = Pair(i, xs);; log[0].x
"""

CONTAINERS = """
    names['cd'] += i;; names['cd'] + names['gh']
    for k in names: names[k] += names.get(k, 0) & 1 | i;; names['ab']
    {chr(i & 255), 'a'} <= letters, letters >= {chr(i & 255)}
    xs[i % 5] += 1;; xs[-1], len(xs)
    xs[0], xs[1] = xs[1], xs[0];; xs[0]
    xs.append(i);; xs.pop()
    xs.insert(1, i);; xs.pop(0)
    xs.extend(tup);; len(xs)
    xs.reverse();; xs.copy()
    xs.sort();; xs.index(4), xs.count(1)
    xs.append(9);; xs.remove(9);; len(xs)
    xs[1 : i & 7], tup[1:], xs[::-1]
    xs.append(i);; del xs[0];; xs[0]
    xs + ys, [0] * (i & 3)
    i in xs, i in tup
    (i, 1) < (5, 2), (i, 1) == (5, 1)
    xs[1:3] = [i, 2, 3][: i & 3];; xs[:3], len(xs)
    xs[:] = xs[::-1];; xs[0]
    bisect.bisect_left(ordered, i), bisect.bisect_right(ordered, i)
    table[i & 3] += 1;; table[0]
    names[words[i & 3]] += 1;; names['ab']
    grid[i & 1, 0] += 1;; grid[0, 0]
    table[i] = table.get(i, 0) + 1;; len(table)
    table.setdefault(i & 511, i)
    table[9] = i;; table.pop(9), table.pop(9, None)
    table[9] = i;; del table[9];; i in table
    {'a': i, 'b': 2}
    {1, i & 3} <= group, frozen >= {i & 3}, {'a', chr(i)} <= letters
    group.issubset({1, 2, i & 31}), letters.issuperset({chr(i)})
    letters.isdisjoint(text[: i & 1]), group.isdisjoint(xs[: i & 3]), frozen.isdisjoint({i & 3})
    group.add(i);; group.discard(i - 2);; i - 1 in group, len(group)
    group.add(99);; group.remove(99);; len(group)
    totals[i >> 2] += 1;; totals[0]
    lists[i >> 2].append(i);; len(lists)
    counts[i >> 2] += 1;; counts[0]
    queue.append(i);; queue.popleft()
    queue[0] + queue[-1], list(queue), len(deque())
    group & {1, i}, sorted(group | {i}), group - frozen
    group ^= {i & 7};; len(group)
    nested == (1, (2, i), "x"), i in nested, xs == ys
    bisect.insort(ordered, i);; ordered.pop(), bisect.bisect(ordered, i, 0, 2)
    len(defaultdict(int))
    queue.extend(tup);; queue.popleft(), len(queue)
    names["cd"] += names["gh"] + i;; names["cd"]
    row = {"b": 1, "a": i} if i % 64 == 63 else {"a": i, "b": 2};; row["a"]
    words[i & 3] in words[1:], text[i & 3 :][:2] in words, min(words), max(xs)
    queue.appendleft(i);; queue.pop(), len(queue)
    heapq.heappush(ordered, i * 7 % 11);; heapq.heappop(ordered)
    if not i: ordered.clear();; heapq.heappush(ordered, (i % 11, i));; ordered[0]
    heapq.heappush(vectors, Vector(i * 7 % 11));; heapq.heappop(vectors).x
    heapq.heapreplace(vectors, Vector(i * 7 % 99)).x
    max([tup, (i, 1)], key=operator.itemgetter(0))
    text[: i & 7][::-1], wide[::-1], min(float("inf"), i), float(("-inf", "2.5")[i & 1])
    [i] * (i & 3), xs * 2
    xs[::-1], xs.copy(), list(tup), tuple(xs), tup[1:]
    table.copy(), dict(names)
    {i: 1}
    len(table.keys()), i in table.keys()
    xs[i % 5] = i * 7 % 11;; xs.sort(reverse=True);; xs[:]
    heapq.heapreplace(ordered, i * 7 % 99), heapq.heappushpop(ordered, i % 50)
    buffer.append(i & 255);; len(buffer)
"""

STRINGS = """
    ''.join(words[: i & 3]), ', '.join((text, 'x') * (i & 15)), '-'.join([wide, text])
    ''.join(('é', text, 'ÿ')[: i & 3]), ' '.join(['é', 'x'] * (i & 31))
    text[i % 15], wide[i % 5], data[i % 5]
    text[i & 7 :], text[::-1]
    data[1 : i & 7]
    words[i & 3] == 'cd', text[i % 15] != 'l'
    'a' <= text[i % 15] <= 'z'
    words[i & 3] < 'cd'
    text[i % 15] in 'aeiou', words[i & 3] in text
    chr(97 + i % 26), ord(text[i % 15])
    c = text[i % 15];; c.isdigit(), c.isalpha(), c.isspace(), c.isupper(), c.isalnum()
    int(str(i)), float(str(i))
    str(i - 600), str(i * -(10**15)), f'{i - 600}'
    words[i & 3] + wide + str(i), f'{text}{i}{s}'
    f'{i} {words[i & 3]!r} {i / 7:.2f} {i:04d}'
    '%d' % i, '{}'.format(i)
    s += words[i & 3];; len(s)
    text.lower(), text.strip(), text.replace('l', 'L')
    text.split(), text.split(',')
    text.startswith('He'), text.find('W')
    text.encode()
    data == b"bytes", b"y" in data, data + b"!", data.find(b"t"), buffer[1:3]
    text.startswith(("a", "H"))
    (text * 9)[: i % 140].split(), (text * 9)[i % 7 : i % 140].split("l")
    (chr(i & 127) + "a" + chr(i >> 3 & 127)).split(), text[: i & 15].upper()
    text[i & 7 :][:4] == "ello", text[i & 7 :][:3] == "llo", wide[:2] == "ab"
    f"{i:5d}|{i:<+7}|{-i:06}|{i * 9999:,}|{i:x}|{i:010b}|{i:.1f}"
    f"{i / 8:.2f}|{-i / 1e4:*^9.3f}|{i * 1e5:,.0f}|{i / 7:f}"
    f"{words[i & 3]:>4}|{text:5s}"
    data.decode()
"""

NUMBERS = """
    rng.random(), rng.getrandbits(i % 33), draw()
    rng.randrange(1 + i), rng.choice(xs), rng.uniform(1, 2), rng.getrandbits(40)
    i * i - 3, -i // 7, -i % 7, i / 7
    i << 3, i >> 1, i & 5 | 2 ^ i, ~i
    i * 0.5 + 1, i // 0.7, i % 0.7
    i**2, (i + 0.5) ** 2, i**0.5, 2 ** (i & 31)
    abs(5 - i), min(i, 9), max(i * 0.5, 9.0)
    int(i * 0.7), float(i), bool(i & 1)
    divmod(i, 7), divmod(i * 0.5, 7)
    round(i / 4), round(i / 7, 2)
    pow(i, 3), pow(i, 77, 1_000_003)
    math.sqrt(i), math.floor(i / 3), math.ceil(i / 3), math.fabs(-i)
    math.sin(i), math.cos(i), math.exp(i / 999), math.log(i + 1)
    math.hypot(i, 3), math.atan2(i, 3), math.gcd(i, 36), math.isqrt(i)
    i.bit_length(), i.bit_count()
    operator.add(i, 2), operator.mul(i, 0.5), operator.lt(i, 5)
    cmath.exp(1j * i), math.fsum(fs), math.dist(xs, ys)
    1 if 10**30 * (i & 1) else 2
    z = complex(i, 1);; z * z + 1j, abs(z), z.real
    z = complex(i, -0.0) * 0.5 - 1;; z, -z, z * z
    z = complex(i % 7 - 3, i % 5 + 0.5);; z / (i + 1j), 2 / z, z / (i + 1), z.conjugate()
    z = complex(i % 3 - 1, (0.0, -0.0, 1.5)[i // 3 % 3]);; z**2, z**3, z**6
    i * 31 % 1_000_003, i * i // 7, divmod(i * 99_991, 10), ((i & 15) + 9) % 13, (i & 7) // 5
    h = (h * 3 + i) % 1_000_000_007;; h, h * 5, 9 * h, h * 8
    h = ((h ^ i) * 0x100000001B3) & 0xFFFFFFFFFFFFFFFF;; h
    h = (h * 6364136223846793005 + 1442695040888963407) % 2**64;; h >> 33
    h = h * 0x123456789ABCDEF % (2**61 - 1);; h
    h = h * 3 + i;; h & 255
    round(i / 8, 2), round(-i / 7000, 3), pow(i, 2), pow(i / 3, 0.5), i.bit_count()
    math.atan2(i - 600, i & 3), math.pow(i / 9, 1.5), math.log(i + 1, 2)
    math.radians(i), math.degrees(i), math.gcd(i, 36), math.isqrt(i)
    math.isnan(i / 3), math.isinf(i * 1e306), math.isfinite(i * 1e306)
"""

ARRAYS = """
    buffer[i % 5] = i & 255;; buffer[0]
    doubles[i & 3] += 0.5;; doubles[0]
    ints[i & 3] += i;; ints[0]
    view[i & 3] = i & 255;; view[0]
    vector[i & 7] += vector[0] * 0.5;; vector[1]
    tally[i & 7] += 1;; tally[0]
    matrix[i & 3, 1] += 0.5;; matrix[1, 1]
    matrix[i & 3][1]
    strided[i & 7] += 0.5;; strided[1]
    t = 0;; for x in doubles: t += x;; t
    t = 0;; for x in view: t += x;; t
    t = 0.0;; for x in vector: t += x;; t
    matrix.shape, matrix.size, matrix[i & 3].ndim
"""

CONTROL = """
    try: t = table[i & 3];; except KeyError: t = 0;; t
    try: t = table[i & 7];; except KeyError: t = -1;; t
    try: t = xs[i & 7];; except IndexError: t = -1;; t
    try: t = 7 // (i & 3);; except ZeroDivisionError: t = -1;; t
    try: t = i;; finally: log[0] += 1;; t
    with guard as t: t += i;; t
    n = i;; while n > 1: n >>= 1;; n
"""


TABLES = {
    "iterators": ITERATORS,
    "consumers": lines(CONSUMERS),
    "calls": lines(CALLS),
    "objects": lines(OBJECTS),
    "containers": lines(CONTAINERS),
    "strings": lines(STRINGS),
    "numbers": lines(NUMBERS),
    "arrays": lines(ARRAYS),
    "control": lines(CONTROL),
}


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.fixture(scope="module")
def run_table(tmp_path_factory):
    """Gives a table's plain results, its accelerated results, and the loops in its report."""

    @cache
    def run(table):
        lab = Lab(tmp_path_factory.mktemp(table))
        arguments = [lab.write("driver.py", DRIVER), table]
        stdin = json.dumps([DEFINITIONS, ITERATIONS, TABLES[table]])
        results = []
        for variables in {}, JIT | {"BACKEDGE_THRESHOLD": THRESHOLD}:
            status, stdout, stderr = lab.run(arguments, variables, stdin)
            assert (status, stderr) == (0, "")
            results.append(json.loads(stdout))
        return *results, lab.reports()[0]["loops"]

    return run


@pytest.mark.parametrize(
    ("table", "case"), [(table, case) for table, cases in TABLES.items() for case in cases]
)
def test_fast_path(run_table, table, case):
    plain, accelerated, loops = run_table(table)
    assert accelerated[case] == plain[case]
    loops = [loop for loop in loops if loop["file"] == case]
    [outer] = [loop for loop in loops if (loop["line"], loop["kind"]) == (2, "loop")]
    assert outer["entries"] and outer["tier"] == "jit", outer["not_compiled"]
    assert outer["generic"] == []
    assert sum(outer["exits"].values()) <= MAX_EXITS, outer["exit_sites"]


def test_squares_of_floats_match_bit_for_bit(lab):
    lab.script(
        """
        import hashlib, random, struct

        def squares(values):
            return [x**2 for x in values]

        random.seed(1)
        values = [random.uniform(-2, 2) for _ in range(150_000)]
        values += [x * 2.0 ** random.randrange(-560, 510) for x in values]
        values += [0.0, -0.0, 5e-324, float("inf"), float("-inf"), float("nan")]
        print(hashlib.sha256(struct.pack(f"{len(values)}d", *squares(values))).hexdigest())
        """,
        native=["squares"],
    )


@pytest.mark.parametrize("divisor", [3, 10, 65_521, 1_000_000_007, 2**61 - 1])
def test_division_by_a_constant_is_exact_on_both_sides_of_each_limit(lab, divisor):
    lab.script(
        f"""
        def divide(values):
            return [(n // {divisor}, n % {divisor}, n * 9) for n in values]

        limits = [0, {divisor}, 2**32, 2**64 // {divisor}, 2**62 // 9, 2**63 // 9, 2**63 - 4]
        for limit in limits:
            divide([n % 7 for n in range(500)])
            print(divide(range(limit - 3, limit + 4)))
        """,
        native=["divide"],
    )


def test_formats_roundings_and_sorts_match_on_random_values(lab):
    lab.script(
        """
        import random, zlib

        rng = random.Random(5)

        def numbers(values):
            out = []
            for x in values:
                n = int(x * 1000)
                out.append((f"{x:.0f} {x:.2f} {x:+012.5f} {x:,.1f} {n:,} {n:^9X}", round(x, 2)))
            return out

        def sorts(rows):
            return [sorted(row, reverse=len(row) % 2 == 0) for row in rows]

        def real():
            return rng.choice([-1, 1]) * rng.randrange(10**6) / rng.choice([8, 200, 1000, 1e9, 3])

        def word():
            return "".join(rng.choices("a\\0é", k=rng.choice([0, 1, 8, 9, 10])))

        makers = [real, word, lambda: rng.choice([0, 0.0, -0.0, 1]), lambda: (word()[:1], real())]
        rows = [[make() for _ in range(rng.randrange(90))] for make in makers * 400]
        results = numbers([real() for _ in range(30_000)]), sorts(rows)
        print(zlib.crc32(repr(results).encode()))
        """,
        native=["numbers", "sorts"],
    )


def test_a_function_with_a_generic_operation_is_inlined(lab):
    source = """
        import os

        def depth(i):
            return len(os.fspath("a/b")) + i

        def loop():
            return sum([depth(i) for i in range(5000)])

        print(loop())
    """
    lab.compare(lab.write("script.py", source), BACKEDGE_THRESHOLD=THRESHOLD)
    [loop] = [loop for loop in lab.reports()[0]["loops"] if loop["function"] == "loop"]
    assert [(site["line"], site["what"]) for site in loop["generic"]] == [(4, "a call")]
    assert loop["entries"] and not loop["exits"]


def test_a_function_that_is_hot_by_recursion_alone(lab):
    lab.script(
        """
        def fib(n):
            return n if n < 2 else fib(n - 1) + fib(n - 2)

        print(fib(22))
        """,
        native=["fib"],
    )


@pytest.mark.parametrize(
    "consumer", ["sum", "min", "max", "list", "tuple", "set", "sorted", "''.join"]
)
def test_one_long_generator_needs_no_loop_around_it(lab, consumer):
    item = "chr(97 + n % 26)" if "join" in consumer else "n * n % 1009"
    lab.script(
        f"""
        import zlib
        from probe import ACCELERATED, report

        before = ACCELERATED and report().totals.entries
        result = {consumer}({item} for n in range(50_000))
        if ACCELERATED:
            # Entering once for each item would be slower than CPython.
            assert 0 < report().totals.entries - before < 1000, report()
        print(zlib.crc32(repr(result).encode()))
        """
    )


@pytest.mark.parametrize(
    "statement",
    ["bisect.insort(items, n); items.pop()", "items.index(1)", "{1, n} & members", "any(items)"],
)
def test_a_quick_call_does_not_wait_for_a_check_of_many_items(lab, statement):
    lab.script(
        f"""
        import bisect

        def few(items, members):
            for n in range(3000):
                {statement}

        def many(items, members):
            for n in range(3000):
                {statement}

        few([0, 1, 2], {{0, 1, 2}})
        many(list(range(200)), set(range(200)))
        """,
        native=["few", "many"],
    )
    generic = {loop["function"]: loop["generic"] for loop in lab.reports()[0]["loops"]}
    assert generic["many"] and not generic["few"]
