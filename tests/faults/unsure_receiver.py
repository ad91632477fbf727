"""A method's receiver is an unboxed float on one path and absent on another."""


class Unknown:
    @staticmethod
    def is_integer(default=False):
        return default


def main(n):
    u, t = Unknown(), 0
    for i in range(n):
        x = i * 0.5 if i % 3 else u
        if x.is_integer():
            t += 1
    return t


print(main(3_000))
