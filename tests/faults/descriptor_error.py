"""An AttributeError from `__get__` says what was looked up."""


class Field:
    def __get__(self, obj, owner):
        if obj.v < 0:
            raise AttributeError("unset")
        return obj.v

    def __set__(self, obj, v):
        obj.v = v


class A:
    size = Field()


def main(xs):
    t = 0
    for a in xs:
        t += a.size


a = A()
a.size = 1
b = A()
b.size = -1
try:
    main([a] * 3_000 + [b])
except AttributeError as e:
    print(e.name, e.obj is b)
