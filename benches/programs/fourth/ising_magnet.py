"""Cools a two-dimensional Ising magnet by Metropolis sampling and measures its order."""

import math
import random
import sys

L = 24
J = 1.0
TEMPERATURES = [3.2, 2.7, 2.3, 2.0, 1.6]


def sweep(s, beta):
    accepted = 0
    for i in range(L):
        for j in range(L):
            nb = s[(i + 1) % L][j] + s[i - 1][j] + s[i][(j + 1) % L] + s[i][j - 1]
            dE = 2.0 * J * s[i][j] * nb
            if dE <= 0 or random.random() < math.exp(-beta * dE):
                s[i][j] *= -1
                accepted += 1
    return accepted


def energy(s):
    E = 0.0
    for i in range(L):
        for j in range(L):
            E -= J * s[i][j] * (s[i - 1][j] + s[i][j - 1])
    return E


def correlation(s, rmax):
    G = []
    for r in range(1, rmax + 1):
        g = 0
        for i in range(L):
            for j in range(L):
                g += s[i][j] * s[i][(j + r) % L]
        G.append(g / L**2)
    return G


def main(scale):
    random.seed(1925)
    nsweeps = max(1, round(750 * scale))
    s = [[random.choice([-1, 1]) for _ in range(L)] for _ in range(L)]
    N = L * L
    for T in TEMPERATURES:
        E1 = E2 = M1 = 0.0
        flips = 0
        Gs = []
        for step in range(nsweeps):
            flips += sweep(s, 1.0 / T)
            E = energy(s)
            E1 += E / nsweeps
            E2 += E**2 / nsweeps
            M1 += abs(sum(sum(row) for row in s)) / nsweeps
            if step % 10 == 0:
                Gs.append(correlation(s, 6))
        Cv = (E2 - E1**2) / (N * T**2)
        G6 = math.fsum(G[-1] for G in Gs) / len(Gs)
        print(f"T={T} e={E1 / N:.4f} m={M1 / N:.4f} Cv={Cv:.3f} G(6)={G6:.3f} flips={flips}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
