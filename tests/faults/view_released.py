"""A memoryview is released while a loop steps through it."""


def main(jobs):
    t = 0
    for v, other in jobs:
        for b in v:
            t += b
            other.release()
    return t


v, spare = memoryview(b"abcd"), memoryview(b"")
try:
    print(main([(v, spare)] * 3_000 + [(v, v)]))
except Exception as e:
    print(repr(e))
