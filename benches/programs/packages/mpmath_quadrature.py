"""Integrates, finds roots and solves systems at 30 digits with mpmath."""

import os
import sys

os.environ["MPMATH_NOGMPY"] = "1"

from mpmath import mp  # noqa: E402


def work(n):
    area = mp.quad(lambda x: mp.exp(-x * x / n) * mp.cos(x), [0, 1, 3])
    root = mp.findroot(lambda x: x**3 - n * x - 1, n)
    solution = mp.lu_solve(mp.hilbert(8) + mp.eye(8) * n, mp.ones(8, 1))
    return area + root + solution[0] + mp.besselj(1, n) + mp.zeta(mp.mpc(0.5, n)).real


def main(scale):
    mp.dps = 30
    print(mp.nstr(mp.fsum(work(1 + turn % 9) for turn in range(max(1, round(110 * scale)))), 25))


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
