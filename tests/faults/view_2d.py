"""A memoryview with two dimensions takes no single index."""


def main(views):
    t = 0
    for v in views:
        t += v[1]
    return t


flat = memoryview(bytes(range(8)))
try:
    print(main([flat] * 3_000 + [flat.cast("B", (2, 4))]))
except Exception as e:
    print(repr(e))
