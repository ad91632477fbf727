"""Solves linear systems exactly and finds best approximations with fractions."""

import random
import sys
from fractions import Fraction


def solve(rows):
    for i, pivot_row in enumerate(rows):
        pivot = pivot_row[i]
        pivot_row[:] = [value / pivot for value in pivot_row]
        for row in rows:
            if row is not pivot_row and (factor := row[i]):
                row[:] = [value - factor * above for value, above in zip(row, pivot_row)]
    return [row[-1] for row in rows]


def main(scale):
    rng = random.Random(5)
    total = 0
    for _ in range(max(1, round(1300 * scale))):
        rows = [[Fraction(rng.randint(-9, 9) + 60 * (i == j)) for j in range(7)] for i in range(6)]
        solution = solve(rows)
        total += max(solution).limit_denominator(1000).denominator
        total += sum(value > Fraction(1, 50) for value in solution)
    print(total)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
