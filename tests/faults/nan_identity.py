"""Two copies of one float stay one object where paths meet."""


def main(xs):
    out = []
    for x in xs:
        if x > 1.0:
            x = x - x
        y = x
        if len(out) & 1:
            k = 1
        else:
            k = 2
        out.append((x, y))
    return sum(a is b for a, b in out), sum(t[0] in t[1:] for t in out)


print(main([0.5, 2.0, float("inf")] * 1_000))
