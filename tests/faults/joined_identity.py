"""`join` gives back an item, or a shared str, only where CPython does."""

import zlib


class Text(str):
    pass


def describe(cases):
    for separator, parts in cases:
        joined = separator.join(parts)
        yield joined, type(joined), [joined is other for other in (*parts, separator, "", "a")]


long = "long " * 30
parts = [[], [""], ["a"], ["", "a"], ["", ""], [long], [long, ""], [long, "b"], ["ab", "é"]]
cases = [(separator, items) for separator in ("", "a", ", ", "€") for items in parts]
results = [list(describe(cases)) for _ in range(40)]
results.append(list(describe([("", [Text("ab")]), ("-", [Text("ab"), "c"])])))
print(zlib.crc32(repr(results).encode()))
try:
    list(describe([("", ["a", 1])]))
except TypeError as error:
    print(error)
