"""`str.join` checks its receiver before it consumes anything."""


def main(seps):
    for s in seps:
        g = (c for c in "abc")
        try:
            str.join(s, g)
        except TypeError:
            return list(g)


print(main([""] * 1_000 + [5]))
