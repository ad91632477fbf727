"""A test of `x % 2**64` says nothing of the sign of `x`."""


def main(xs):
    high = negative = 0
    for x in xs:
        u = x % 2**64
        if u > 1000:
            high += 1
            if x < 0:
                negative += 1
    return high, negative


print(main([5, -7, 2000, -3000] * 1_000))
