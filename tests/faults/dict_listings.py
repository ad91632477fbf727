"""A list of a dict's keys, values or items has the room that CPython gives it."""

import sys


def main(tables):
    seen = {}
    for table in tables * 300:
        for listing in list(table), list(table.values()), list(table.items()), sorted(table.keys()):
            seen[repr(listing), sys.getsizeof(listing)] = None
    return list(seen)


tables = [{n: str(n) for n in range(size)} for size in (0, 1, 2, 3, 4, 5, 6, 7, 9, 13, 41)]
del tables[-1][3]
print(main(tables))
