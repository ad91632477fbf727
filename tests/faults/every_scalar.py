"""Each use of a number or a text gives what CPython gives, for every kind and its subclasses."""

import enum
import math
from fractions import Fraction

USES = """
    x + 1; 2.5 * x; x // 2; x % 3; x ** 2; -x; ~x; x & 6; 1 << x; x < 4; x == 3; x / 2; abs(x)
    int(x); float(x); str(x); bool(x); round(x); round(x, 1); pow(x, 2); divmod(x, 2); len(x)
    min(x, 4); max(4.0, x); sum([x, x]); sorted([x, x]); max([x] * 20); sum([x] * 20)
    [0, 1, 2, 3][x]; [0] * x; list(range(x)); {3: 1, "3": 2}.get(x); x in {3, "3"}; (x, 1) < (3, 2)
    f"{x}"; f"{x:>4}"; f"{x:.2f}"; "%s %d" % (x, x); "{}".format(x); chr(x); ord(x); bytes([x])
    math.sqrt(x); math.floor(x); math.gcd(x, 6); math.isqrt(x); math.isnan(x); math.radians(x)
    math.log(x, 2); math.pow(x, 2); math.atan2(x, 1); x.bit_length(); x.bit_count()
    x[0]; x[::-1]; x.upper(); x.split(); x.strip(); x.isdigit(); x + x; "-".join([x]); list(x)
"""
LOOP = """
def run(x):
    for _ in range(600):
        result = {}
    return result
"""


def subclasses(value):
    """One that adds nothing, and one that changes what fast paths take for granted."""
    names = "add rmul neg abs lt eq int float index str format round floor len"
    changed = {f"__{name}__": lambda *_: 1 for name in names.split()} | {"__hash__": lambda _: 3}
    return [type("Sub", (type(value),), methods)(value) for methods in ({}, changed)]


values = [3, 3.0, "3", b"3", True, Fraction(3), enum.IntEnum("Level", {"HIGH": 3}).HIGH]
values += [variant for value in values[:3] for variant in subclasses(value)]
for use in USES.strip().replace("\n", ";").split(";"):
    for index, value in enumerate(values):
        names = {"math": math}
        exec(LOOP.format(use.strip()), names)
        try:
            result = names["run"](value)
            print(use.strip(), index, type(result).__name__, repr(result))
        except (TypeError, AttributeError, LookupError, ValueError) as error:
            print(use.strip(), index, repr(error))
