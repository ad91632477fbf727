"""Integrates a chain of pendulums coupled by springs, with a general Runge-Kutta stepper."""

import sys
from math import cos, sin

COUNT = 12


def make_system(stiffness, damping):
    def derivative(t, state):
        angles, speeds = state[:COUNT], state[COUNT:]
        pulls = []
        for i, angle in enumerate(angles):
            left = angles[i - 1] if i > 0 else 0.2 * cos(t)
            right = angles[i + 1] if i + 1 < COUNT else angle
            pulls.append(-sin(angle) + stiffness * (left - 2 * angle + right) - damping * speeds[i])
        return speeds + pulls

    return derivative


def integrate(f, state, h, steps):
    t = 0.0
    for _ in range(steps):
        k1 = f(t, state)
        k2 = f(t + h / 2, [y + h / 2 * k for y, k in zip(state, k1)])
        k3 = f(t + h / 2, [y + h / 2 * k for y, k in zip(state, k2)])
        k4 = f(t + h, [y + h * k for y, k in zip(state, k3)])
        state = [
            y + h / 6 * (a + 2 * b + 2 * c + d) for y, a, b, c, d in zip(state, k1, k2, k3, k4)
        ]
        t += h
        yield t, state


def main(scale):
    start = [0.1 * i for i in range(COUNT)] + [0.0] * COUNT
    crossings, previous, widest = 0, 0.0, 0.0
    for _, state in integrate(make_system(2.0, 0.05), start, 0.02, max(1, round(35_000 * scale))):
        crossings += previous * state[COUNT - 1] < 0
        previous = state[COUNT - 1]
        widest = max(widest, abs(previous))
    print(crossings, f"{widest:.6f} {previous:.6f}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
