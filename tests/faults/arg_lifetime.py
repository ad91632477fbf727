"""A caller written in C holds an argument that its callee lets go of."""

log = []


class R:
    def __del__(self):
        log.append("del")


def f(x):
    x = None
    log.append("body")


class Box:
    def __setitem__(self, k, x):
        x = None
        log.append("body")

    def __contains__(self, x):
        x = None
        log.append("body")
        return True

    def __call__(self, x):
        x = None
        log.append("body")

    def setp(self, x):
        x = None
        log.append("body")

    p = property(None, setp)


def source():
    yield R()


def by_map(n):
    for i in range(n):
        log.clear()
        for _ in map(f, source()):
            pass
    return log


def by_setitem(n, b):
    for i in range(n):
        log.clear()
        b[0] = R()
    return log


def by_contains(n, b):
    for i in range(n):
        log.clear()
        R() in b
    return log


def by_call(n, b):
    for i in range(n):
        log.clear()
        b(R())
    return log


def by_setter(n, b):
    for i in range(n):
        log.clear()
        b.p = R()
    return log


N = 3000
print("map", by_map(N))
for g in by_setitem, by_contains, by_call, by_setter:
    print(g.__name__, g(N, Box()))
