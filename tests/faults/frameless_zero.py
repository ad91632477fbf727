"""A function with no frame returns the first index of `enumerate`."""


def first_index(xs, depth):
    if depth:
        return first_index(xs, depth - 1) + 7
    for i, x in enumerate(xs):
        if x:
            return i
    return -1


def main(n):
    xs, total = [10, 20, 30], 0
    for k in range(n):
        total += first_index(xs, 2)
    return total


print(main(3_000))
