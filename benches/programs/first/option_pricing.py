"""Prices options in two ways: by Monte Carlo paths and on a binomial tree."""

import math
import random
import sys
from typing import NamedTuple


class Option(NamedTuple):
    spot: float
    strike: float
    rate: float
    volatility: float
    years: float


def asian_call(option, rng, paths=300, steps=50):
    dt = option.years / steps
    drift = (option.rate - 0.5 * option.volatility**2) * dt
    payoff = 0.0
    for _ in range(paths):
        price, running = option.spot, 0.0
        for _ in range(steps):
            price *= math.exp(drift + option.volatility * math.sqrt(dt) * rng.gauss(0, 1))
            running += price
        payoff += max(running / steps - option.strike, 0.0)
    return math.exp(-option.rate * option.years) * payoff / paths


def american_put(option, steps=200):
    dt = option.years / steps
    up = math.exp(option.volatility * math.sqrt(dt))
    growth = math.exp(option.rate * dt)
    p = (growth - 1 / up) / (up - 1 / up)
    values = [0.0] * (steps + 2)
    for level in range(steps, -1, -1):
        for i in range(level + 1):
            hold = (p * values[i + 1] + (1 - p) * values[i]) / growth
            values[i] = max(hold, option.strike - option.spot * up ** (2 * i - level))
    return values[0]


def main(scale):
    rng = random.Random(8)
    calls = puts = 0.0
    for n in range(max(1, round(70 * scale))):
        option = Option(100.0, 90.0 + n % 20, 0.03, 0.15 + n % 5 / 20, 1.5)
        calls += asian_call(option, rng)
        puts += american_put(option)
    print(f"{calls:.4f} {puts:.4f}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
