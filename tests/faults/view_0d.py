"""A memoryview with no dimensions has no length."""


def main(views):
    t = 0
    for v in views:
        t += len(v)
    return t


flat = memoryview(b"a")
try:
    print(main([flat] * 3_000 + [flat.cast("B", ())]))
except Exception as e:
    print(repr(e))
