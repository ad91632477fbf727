"""`filter` lets go of a rejected item before it asks for the next."""

live = 0


class R:
    def __init__(self):
        global live
        live += 1

    def __del__(self):
        global live
        live -= 1


def source(seen):
    for i in range(4):
        seen.append(live)
        yield R()


def never(r):
    return False


def main(n):
    for i in range(n):
        seen = []
        for r in filter(never, source(seen)):
            pass
    return seen


print(main(3000))
