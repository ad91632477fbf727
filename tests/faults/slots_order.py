"""The slots of a subclass are released before those of its base."""

log = []


class R:
    def __init__(self, name):
        self.name = name

    def __del__(self):
        log.append(self.name)


class Base:
    __slots__ = ("a",)


class Sub(Base):
    __slots__ = ("b",)

    def __init__(self, a, b):
        self.a = a
        self.b = b


def main(xs, ys):
    while xs:
        Sub(xs.pop(), ys.pop())


N = 1_000
main([R("a") for _ in range(N)], [R("b") for _ in range(N)])
print(log[:2], log[-2:])
