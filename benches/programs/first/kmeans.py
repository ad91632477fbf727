"""Clusters points in four dimensions with Lloyd's algorithm."""

import random
import sys


def squared_distance(p, q):
    return sum((a - b) ** 2 for a, b in zip(p, q))


def nearest(point, centres):
    return min(range(len(centres)), key=lambda k: squared_distance(point, centres[k]))


def cluster(points, centres, rounds):
    for _ in range(rounds):
        groups = [[] for _ in centres]
        for point in points:
            groups[nearest(point, centres)].append(point)
        centres = [
            tuple(sum(axis) / len(group) for axis in zip(*group)) if group else old
            for group, old in zip(groups, centres)
        ]
    return sorted(len(group) for group in groups)


def main(scale):
    rng = random.Random(4)
    homes = [[rng.uniform(-10, 10) for _ in range(4)] for _ in range(8)]
    points = [tuple(x + rng.uniform(-4, 4) for x in rng.choice(homes)) for _ in range(1000)]
    largest = 0
    for _ in range(max(1, round(25 * scale))):
        sizes = cluster(points, rng.sample(points, 8), 5)
        largest += sizes[-1]
    print(largest, sizes)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
