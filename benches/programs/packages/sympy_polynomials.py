"""Multiplies and factors polynomials, inverts rational matrices and factors integers with sympy."""

import os
import random
import sys

os.environ["SYMPY_GROUND_TYPES"] = "python"

import sympy  # noqa: E402


def main(scale):
    rng = random.Random(2)
    x = sympy.Symbol("x")
    _, a, b, c = sympy.ring("a,b,c", sympy.ZZ)
    factors = terms = digits = primes = 0
    for turn in range(max(1, round(20 * scale))):
        p, q = (sympy.Poly([1, *(rng.randint(-9, 9) for _ in range(9))], x) for _ in range(2))
        factors += len((p * q).factor_list()[1])
        terms += len((a + 2 * b - c + turn % 5 + 1) ** 8 * (a - b + 3 * c + 1) ** 7)
        matrix = sympy.Matrix(7, 7, lambda i, j: rng.randint(-9, 9) + 70 * (i == j))
        digits += len(str(matrix.inv()[0, 0]))
        primes += sum(len(sympy.factorint(rng.randrange(10**9))) for _ in range(60))
    print(factors, terms, digits, primes)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
