"""Shortens a delivery round by simulated annealing, then polishes it with 2-opt moves."""

import math
import random
import sys


def tour_length(tour, distance):
    return sum(distance[tour[i - 1]][tour[i]] for i in range(len(tour)))


def improve(tour, distance, rng):
    n = len(tour)

    def gain(i, j):
        a, b, c, d = tour[i - 1], tour[i], tour[j], tour[(j + 1) % n]
        return distance[a][b] + distance[c][d] - distance[a][c] - distance[b][d]

    def flip(i, j):
        while i < j:
            tour[i], tour[j] = tour[j], tour[i]
            i += 1
            j -= 1

    temperature = 200.0
    while temperature > 1:
        i = rng.randrange(1, n - 1)
        j = rng.randrange(i + 1, n)
        saved = gain(i, j)
        if saved > 0 or rng.random() < math.exp(saved / temperature):
            flip(i, j)
        temperature *= 0.9995

    improved = True
    while improved:
        improved = False
        for i in range(1, n - 1):
            for j in range(i + 1, n):
                if gain(i, j) > 0:
                    flip(i, j)
                    improved = True
    return tour


def main(scale):
    rng = random.Random(19)
    stops = [(rng.randrange(1000), rng.randrange(1000)) for _ in range(120)]
    distance = [[round(math.dist(a, b)) for b in stops] for a in stops]
    lengths = [
        tour_length(improve(list(range(len(stops))), distance, rng), distance)
        for _ in range(max(1, round(40 * scale)))
    ]
    print(min(lengths), sum(lengths))


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
