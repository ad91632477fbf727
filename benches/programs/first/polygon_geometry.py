"""Computes convex hulls, their areas and which points fall inside, with immutable points."""

import random
import sys
from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Point:
    x: float
    y: float

    def __sub__(self, other):
        return Point(self.x - other.x, self.y - other.y)

    def cross(self, other):
        return self.x * other.y - self.y * other.x


def half_hull(points):
    chain = []
    for point in points:
        while len(chain) >= 2 and (chain[-1] - chain[-2]).cross(point - chain[-2]) <= 0:
            chain.pop()
        chain.append(point)
    return chain[:-1]


class Polygon:
    def __init__(self, corners):
        self.corners = corners

    @classmethod
    def around(cls, points):
        ordered = sorted(points)
        return cls(half_hull(ordered) + half_hull(reversed(ordered)))

    def sides(self):
        return zip(self.corners, self.corners[1:] + self.corners[:1])

    @property
    def area(self):
        return abs(sum(a.cross(b) for a, b in self.sides())) / 2

    def __contains__(self, point):
        inside = False
        for a, b in self.sides():
            if (a.y > point.y) != (b.y > point.y):
                if point.x < a.x + (point.y - a.y) * (b.x - a.x) / (b.y - a.y):
                    inside = not inside
        return inside


def main(scale):
    rng = random.Random(18)
    probes = [Point(rng.uniform(-3, 3), rng.uniform(-3, 3)) for _ in range(600)]
    area, inside = 0.0, 0
    for _ in range(max(1, round(300 * scale))):
        hull = Polygon.around(Point(rng.gauss(0, 1), rng.gauss(0, 1)) for _ in range(300))
        area += hull.area
        inside += sum(probe in hull for probe in probes)
    print(f"{area:.3f}", inside)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
