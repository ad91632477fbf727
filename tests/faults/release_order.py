"""Calls let go of their arguments in CPython's order, also when they fail."""

import functools  # noqa: F401
import math  # noqa: F401

log = []
shared = []


class Loud:
    def __init__(self, name):
        self.name = name

    def __del__(self):
        log.append(self.name)

    def __call__(self, *given):
        return given[0] if len(given) == 1 else given[0].absent

    def popping(self, **named):
        named.pop("x")
        log.append("body")

    def two(self, a, b):
        pass


class First(Loud):
    def __rmul__(self, other):
        return Loud("total") if other == 1 else NotImplemented

    __radd__ = __rmul__


class Table(dict):
    def __iter__(self):
        return iter(list(self.keys()))

    def __del__(self):
        log.append("table")


class Base:
    def __new__(cls, x):
        shared[0] = "changed"
        return object.__new__(Derived)


class Derived(Base):
    def __init__(self, x):
        log.append(x)


def one(a):
    log.append("body")


def pair():
    yield First("first")
    yield Loud("item")


owner, single = Loud("owner"), b"A"
CALLS = [
    "owner.popping(**{'x': Loud('x')})",
    "owner.two(**{'a': Loud('a'), 'b': Loud('b')})",
    "owner.two(**dict(b=Loud('b'), a=Loud('a')))",
    "one(Loud('a'), Loud('b'), Loud('c'))",
    "one(Loud('a'), a=Loud('b'), c=Loud('c'))",
    "owner.two(Loud('a'), Loud('b'), Loud('c'), Loud('d'))",
    "max(Table(a=1, b=2), key=lambda key: one(key) or key)",
    "[Loud('target')].extend(map(Loud('source'), (1, 2)))",
    "{Loud('target')}.update(map(Loud('source'), (1, 2)))",
    "math.prod(pair())",
    "sum(pair(), 1)",
    "functools.reduce(Loud('function'), [Loud('a'), Loud('b'), Loud('c')], Loud('initial'))",
    "shared[:] = ['given']; Base(*shared)",
    "log.append(bytes(x for x in (65,)) is single)",
]
for call in CALLS:
    seen = set()
    attempt = f"try: {call}\n except (TypeError, AttributeError): pass"
    exec(f"for i in range(1500):\n log.clear()\n {attempt}\n seen.add(tuple(log))")
    print(call, sorted(seen))
