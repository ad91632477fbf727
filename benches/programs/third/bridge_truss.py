"""Finds the sag and the worst stress of steel truss bridges by the direct stiffness method."""

import math
import random
import sys
from dataclasses import dataclass

STEEL_MODULUS = 200e9
PANELS = 14


@dataclass
class Bar:
    start: int
    end: int
    area: float

    def geometry(self, joints):
        (x1, y1), (x2, y2) = joints[self.start], joints[self.end]
        length = math.hypot(x2 - x1, y2 - y1)
        c, s = (x2 - x1) / length, (y2 - y1) / length
        freedoms = [2 * self.start, 2 * self.start + 1, 2 * self.end, 2 * self.end + 1]
        return length, list(zip(freedoms, [-c, -s, c, s]))


def solve(matrix, rhs):
    n = len(rhs)
    a = [row + [value] for row, value in zip(matrix, rhs)]
    for col in range(n):
        pivot = max(range(col, n), key=lambda r: abs(a[r][col]))
        a[col], a[pivot] = a[pivot], a[col]
        for r in range(col + 1, n):
            factor = a[r][col] / a[col][col]
            for c in range(col, n + 1):
                a[r][c] -= factor * a[col][c]
    x = [0.0] * n
    for r in range(n - 1, -1, -1):
        known = sum(a[r][c] * x[c] for c in range(r + 1, n))
        x[r] = (a[r][n] - known) / a[r][r]
    return x


def analyse(joints, bars, load):
    n = 2 * len(joints)
    stiffness = [[0.0] * n for _ in range(n)]
    for bar in bars:
        length, terms = bar.geometry(joints)
        for i, u in terms:
            for j, v in terms:
                stiffness[i][j] += STEEL_MODULUS * bar.area / length * u * v
    forces = [0.0] * n
    for joint in range(2, len(joints) - 1, 2):
        forces[2 * joint + 1] = -load
    # A pin holds the left end and a roller the right.
    for fixed in (0, 1, n - 1):
        stiffness[fixed] = [float(j == fixed) for j in range(n)]
    moved = solve(stiffness, forces)
    worst = 0.0
    for bar in bars:
        length, terms = bar.geometry(joints)
        stretch = sum(moved[i] * u for i, u in terms)
        worst = max(worst, abs(STEEL_MODULUS * stretch / length))
    return -min(moved[1::2]), worst


def main(scale):
    rng = random.Random(40)
    results = []
    for _ in range(max(1, round(200 * scale))):
        height = rng.uniform(3, 7)
        joints = [(2.0 * i, height if i % 2 else 0.0) for i in range(2 * PANELS + 1)]
        bars = [
            Bar(i, i + step, rng.uniform(0.004, 0.008) * step)
            for step in (1, 2)
            for i in range(len(joints) - step)
        ]
        results.append(analyse(joints, bars, 80e3))
    safe = sum(stress < 150e6 for _, stress in results)
    sag, stress = min(results)
    print(f"{safe} of {len(results)} safe; stiffest {sag * 1e3:.1f} mm, {stress / 1e6:.0f} MPa")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
