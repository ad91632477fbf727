"""A starred value that is not iterable has its own message."""


def spread(v, go):
    if go:
        return [*v]


def main(flags, items):
    for go in flags:
        spread(items, True)
        spread(None, go)


try:
    main([False] * 3_000 + [True], [1, 2])
except Exception as e:
    print(repr(e))
