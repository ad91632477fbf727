"""Spreads an infection among people who wander on a grid, using a spatial hash for contacts."""

import random
import sys
from enum import Enum, auto

SIDE = 60


class Health(Enum):
    SUSCEPTIBLE = auto()
    INFECTED = auto()
    IMMUNE = auto()


class Person:
    def __init__(self, rng):
        self.x = rng.uniform(0, SIDE)
        self.y = rng.uniform(0, SIDE)
        self.become(Health.INFECTED if rng.random() < 0.03 else Health.SUSCEPTIBLE)

    def become(self, health):
        self.health = health
        self.days = 0

    @property
    def cell(self):
        return int(self.x) // 2, int(self.y) // 2

    def live_a_day(self, rng):
        self.x = (self.x + rng.random() - 0.5) % SIDE
        self.y = (self.y + rng.random() - 0.5) % SIDE
        self.days += 1
        if self.health == Health.INFECTED and self.days > 10:
            self.become(Health.IMMUNE)
        elif self.health == Health.IMMUNE and self.days > 15:
            self.become(Health.SUSCEPTIBLE)

    def is_near(self, other):
        return (self.x - other.x) ** 2 + (self.y - other.y) ** 2 < 3.0


def neighbours(cells, person):
    column, row = person.cell
    for dx in range(-1, 2):
        for dy in range(-1, 2):
            yield from cells.get((column + dx, row + dy), ())


def main(scale):
    rng = random.Random(26)
    people = [Person(rng) for _ in range(2000)]
    cases = 0
    for _ in range(max(1, round(330 * scale))):
        cells = {}
        for person in people:
            person.live_a_day(rng)
            cells.setdefault(person.cell, []).append(person)
        for carrier in [p for p in people if p.health is Health.INFECTED]:
            for other in neighbours(cells, carrier):
                if (
                    other.health is Health.SUSCEPTIBLE
                    and carrier.is_near(other)
                    and rng.random() < 0.06
                ):
                    other.become(Health.INFECTED)
                    cases += 1
    print(cases, [sum(p.health is health for p in people) for health in Health])


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
