"""Plans a factory's most profitable product mix with the simplex method, week after week."""

import random
import sys

EPS = 1e-9
PRODUCTS = 30
MACHINES = 20


class Unbounded(ArithmeticError):
    pass


class Tableau:
    """Maximise c.x subject to A x <= b and x >= 0, where b >= 0."""

    def __init__(self, A, b, c):
        self.m, self.n = len(A), len(c)
        self.T = []
        for i, row in enumerate(A):
            slack = [1.0 if j == i else 0.0 for j in range(self.m)]
            self.T.append(row + slack + [b[i]])
        self.T.append([-cj for cj in c] + [0.0] * (self.m + 1))
        self.basis = list(range(self.n, self.n + self.m))
        self.pivots = 0

    def entering(self):
        costs = self.T[-1]
        j = min(range(len(costs) - 1), key=lambda j: costs[j])
        return j if costs[j] < -EPS else None

    def leaving(self, j):
        ratios = [(row[-1] / row[j], i) for i, row in enumerate(self.T[:-1]) if row[j] > EPS]
        if not ratios:
            raise Unbounded(j)
        return min(ratios)[1]

    def pivot(self, r, s):
        p = self.T[r][s]
        self.T[r] = [v / p for v in self.T[r]]
        for i in range(self.m + 1):
            factor = self.T[i][s]
            if i == r or abs(factor) < EPS:
                continue
            for j in range(self.n + self.m + 1):
                self.T[i][j] -= factor * self.T[r][j]
        self.basis[r] = s
        self.pivots += 1

    def solve(self):
        while (s := self.entering()) is not None:
            self.pivot(self.leaving(s), s)
        return {j: self.T[i][-1] for i, j in enumerate(self.basis) if j < self.n}

    @property
    def objective(self):
        return self.T[-1][-1]

    @property
    def shadow_prices(self):
        return self.T[-1][self.n : -1]


def main(scale):
    rng = random.Random(1947)
    hours = [
        [rng.uniform(0.2, 3) if rng.random() < 0.5 else 0.0 for _ in range(PRODUCTS)]
        for _ in range(MACHINES)
    ]
    profit = pivots = 0
    made = [0.0] * PRODUCTS
    bottlenecks = [0] * MACHINES
    for _ in range(max(1, int(700 * scale))):
        available = [rng.randint(80, 160) for _ in range(MACHINES)]
        margins = [rng.uniform(15, 40) for _ in range(PRODUCTS)]
        lp = Tableau(hours, available, margins)
        for product, units in lp.solve().items():
            made[product] += units
        profit += lp.objective
        pivots += lp.pivots
        prices = lp.shadow_prices
        bottlenecks[prices.index(max(prices))] += 1
    print(f"profit {profit:,.2f} after {pivots} pivots, best seller {made.index(max(made))}")
    print("weeks as the bottleneck:", bottlenecks)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
