"""`set` copies a subclass of set without iterating over it."""


class S(set):
    def __iter__(self):
        return self

    def __next__(self):
        raise StopIteration


def main(n, s):
    t = 0
    for i in range(n):
        t += len(set(s))
    return t


print(main(3_000, S({1, 2})))
