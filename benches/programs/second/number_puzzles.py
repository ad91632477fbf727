"""Recreational number theory: digit chains, totients, probable primes and memoised partitions."""

import sys
from functools import cache


def digits(n):
    while n:
        n, digit = divmod(n, 10)
        yield digit


def is_happy(n):
    seen = set()
    while n != 1 and n not in seen:
        seen.add(n)
        n = sum(d * d for d in digits(n))
    return n == 1


def totient(n):
    result, p = n, 2
    while p * p <= n:
        if n % p == 0:
            result -= result // p
            while n % p == 0:
                n //= p
        p += 1
    return result - result // n if n > 1 else result


def power_mod(base, exponent, modulus):
    result = 1
    while exponent:
        if exponent % 2:
            result = result * base % modulus
        base = base * base % modulus
        exponent //= 2
    return result


def is_double_palindrome(n):
    return str(n) == str(n)[::-1] and bin(n)[2:] == bin(n)[:1:-1]


@cache
def partitions(n, largest):
    if n == 0:
        return 1
    return sum(partitions(n - part, min(part, n - part)) for part in range(1, largest + 1))


def main(scale):
    answers = [0] * 5
    for turn in range(max(1, round(35 * scale))):
        block = range(10_000 + turn % 25 * 1000, 11_000 + turn % 25 * 1000)
        answers[0] += sum(map(is_happy, block))
        answers[1] += sum(totient(n) for n in block)
        answers[2] += len([n for n in block if power_mod(2, 10**12 + n - 1, 10**12 + n) == 1])
        answers[3] += sum(filter(is_double_palindrome, range(30_000)))
        partitions.cache_clear()
        answers[4] += partitions(60, 60)
    print(answers)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
