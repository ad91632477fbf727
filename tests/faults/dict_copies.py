"""`dict(other)` and `**` put each key into a new table, which `copy()` does not."""

import sys


class Key:
    comparisons = 0
    fails = False

    def __hash__(self):
        return 1

    def __eq__(self, other):
        Key.comparisons += 1
        return self.missing if Key.fails else False


def shrunk(keys):
    table = dict.fromkeys([*keys, *map(str, range(100))])
    while len(table) > len(keys):
        table.popitem()
    return table


def rebuild(tables):
    return {sys.getsizeof(dict(table)) for table in tables}


def merge(first, second):
    for n in range(3000):
        Key.fails = n == 2999
        merged = {**first, **second}
    return merged


print(sorted(rebuild([{"a": 1}] * 3000 + [shrunk("ab"), shrunk([Key(), Key()])])), Key.comparisons)
try:
    merge({Key(): 1}, {Key(): 2})
except (AttributeError, TypeError) as error:
    print(repr(error))
