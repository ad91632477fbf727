"""Grows and melts a valley glacier under the shallow-ice equations as the climate swings."""

import sys
from math import exp, pi, sin

scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0

params = {
    "rho": 917.0,  # ice density, kg/m3
    "g": 9.81,
    "A": 7.5e-17,  # Glen's rate factor, per Pa3 and year
    "n": 3,
    "beta": 0.007,  # mass balance gradient, per year
    "b_max": 1.5,  # m per year
}
nx = 100
dx = 200.0
x = [i * dx for i in range(nx)]
bed = [3400 - 0.09 * xi + 70 * exp(-(((xi - 7000) / 900) ** 2)) for xi in x]


def mass_balance(z, ela, p=params):
    return min(p["beta"] * (z - ela), p["b_max"])


def fluxes(H, S, p=params):
    n = p["n"]
    gamma = 2 * p["A"] * (p["rho"] * p["g"]) ** n / (n + 2)
    q = [0.0] * (nx + 1)
    D_max = 1.0
    for i in range(1, nx):
        H_mid = 0.5 * (H[i] + H[i - 1])
        slope = (S[i] - S[i - 1]) / dx
        D = gamma * H_mid ** (n + 2) * abs(slope) ** (n - 1)
        q[i] = -D * slope
        D_max = max(D_max, D)
    return q, D_max


def run(steps, ela0, amplitude=120.0, period=300.0):
    H = [0.0] * nx
    t = 0.0
    history = []
    for step in range(steps):
        S = [b + h for b, h in zip(bed, H)]
        q, D_max = fluxes(H, S)
        dt = min(0.5, 0.1 * dx**2 / D_max)
        ela = ela0 + amplitude * sin(2 * pi * t / period)
        for i in range(nx):
            H[i] += dt * (mass_balance(S[i], ela) - (q[i + 1] - q[i]) / dx)
            if H[i] < 0:
                H[i] = 0.0
        t += dt
        if step % 20 == 0:
            length = dx * len([h for h in H if h > 1.0])
            history.append((t, length, max(H)))
    return history


for ela0 in [2900, 3000, 3100]:
    t, length, thickness = zip(*run(int(5500 * scale), ela0))
    print(
        f"ELA {ela0} m: {t[-1]:.0f} years, longest {max(length) / 1000:.1f} km, "
        f"thickest {max(thickness):.1f} m"
    )
