"""Deleting from a dict does not hash the stored key."""

calls = 0


class Key(tuple):
    def __hash__(self):
        global calls
        calls += 1
        return tuple.__hash__(self)


def main(n, d):
    for i in range(n):
        del d[i, 0]


N = 2_000
d = {Key((i, 0)): 0 for i in range(N)}
calls = 0
main(N, d)
print(calls)
