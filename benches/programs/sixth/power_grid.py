"""Solves an electricity network's load flow hour by hour, in complex numbers."""

import cmath
import math
import random
import sys

BUSES = 24
Line = tuple[int, int, complex]


class Diverged(ArithmeticError):
    pass


def admittances(lines: list[Line]) -> list[dict[int, complex]]:
    y = [{bus: 0j} for bus in range(BUSES)]
    for a, b, impedance in lines:
        for here, there in ((a, b), (b, a)):
            y[here][here] += 1 / impedance
            y[here][there] = y[here].get(there, 0) - 1 / impedance
    return y


def solve(y: list[dict[int, complex]], power: list[complex]) -> tuple[list[complex], int]:
    """Gauss-Seidel with over-relaxation; bus 0 is the slack bus."""
    volts = [1.03 + 0j] * BUSES
    for sweep in range(1, 400):
        worst = 0.0
        for i in range(1, BUSES):
            current = (power[i] / volts[i]).conjugate()
            for k, admittance in y[i].items():
                if k != i:
                    current -= admittance * volts[k]
            step = current / y[i][i] - volts[i]
            volts[i] += 1.4 * step
            worst = max(worst, abs(step))
        if worst < 1e-6:
            return volts, sweep
    raise Diverged


def losses(lines: list[Line], volts: list[complex]) -> float:
    return sum(abs((volts[a] - volts[b]) / z) ** 2 * z.real for a, b, z in lines)


def main() -> None:
    scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
    rng = random.Random(8)
    pairs = [(i, (i + 1) % BUSES) for i in range(BUSES)]
    pairs += [(i, (i + rng.randint(3, 12)) % BUSES) for i in range(0, BUSES, 2)]
    lines = [(a, b, complex(rng.uniform(0.01, 0.03), rng.uniform(0.04, 0.1))) for a, b in pairs]
    peak = [cmath.rect(rng.uniform(0.04, 0.16), rng.uniform(0.2, 0.5)) for _ in range(BUSES)]
    lost = 0.0
    lowest = (2.0, 0)
    sweeps = failures = 0
    for hour in range(max(1, int(700 * scale))):
        demand = 0.7 - 0.3 * math.cos(math.tau * (hour % 24 - 4) / 24)
        power = [-load * demand * rng.uniform(0.9, 1.1) for load in peak]
        for farm in (7, 15):
            power[farm] += 0.5 * rng.random() ** 2
        outage = rng.randrange(3 * len(lines))
        live = [line for n, line in enumerate(lines) if n != outage]
        try:
            volts, used = solve(admittances(live), power)
        except Diverged:
            failures += 1
            continue
        sweeps += used
        lost += losses(live, volts)
        lowest = min(lowest, min((abs(v), bus) for bus, v in enumerate(volts)))
    print(sweeps, "sweeps,", failures, "hours unsolved")
    print(f"losses {lost:.3f}, lowest voltage {lowest[0]:.4f} at bus {lowest[1]}")


if __name__ == "__main__":
    main()
