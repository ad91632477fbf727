"""Gives pupils school places by deferred acceptance and checks that nobody has a fair appeal."""

import math
import random
import sys
from collections import Counter, deque
from enum import IntEnum


class Priority(IntEnum):
    IN_CARE = 0
    SIBLING = 1
    CATCHMENT = 2
    OTHER = 3


class Located:
    def __init__(self, rng):
        self.x = rng.uniform(0, 10)
        self.y = rng.uniform(0, 10)

    def distance_to(self, other):
        return math.sqrt((self.x - other.x) ** 2 + (self.y - other.y) ** 2)


class School(Located):
    def __init__(self, rng):
        super().__init__(rng)
        self.capacity = rng.randint(15, 35)
        self.reputation = rng.uniform(0, 4)
        self.admitted = []

    def rank(self, pupil):
        distance = self.distance_to(pupil)
        if pupil.in_care:
            return Priority.IN_CARE, distance
        if pupil.sibling_at is self:
            return Priority.SIBLING, distance
        return (Priority.CATCHMENT if distance < 1.5 else Priority.OTHER), distance

    def consider(self, pupil):
        """Holds a place for the pupil, and returns whoever loses theirs."""
        self.admitted.append(pupil)
        pupil.school = self
        if len(self.admitted) <= self.capacity:
            return None
        loser = max(self.admitted, key=self.rank)
        self.admitted.remove(loser)
        loser.school = None
        return loser


class Pupil(Located):
    def __init__(self, rng, schools):
        super().__init__(rng)
        self.in_care = rng.random() < 0.02
        self.choices = sorted(schools, key=lambda s: self.distance_to(s) - s.reputation)[:5]
        self.sibling_at = rng.choice(self.choices) if rng.random() < 0.25 else None
        self.untried = iter(self.choices)
        self.school = None


def allocate(pupils):
    waiting = deque(pupils)
    while waiting:
        pupil = waiting.popleft()
        try:
            school = next(pupil.untried)
        except StopIteration:
            continue
        if (loser := school.consider(pupil)) is not None:
            waiting.append(loser)


def has_appeal(pupil):
    for school in pupil.choices:
        if school is pupil.school:
            break
        mine = school.rank(pupil)
        if any(mine < school.rank(other) for other in school.admitted):
            return True
    return False


def main(scale):
    rng = random.Random(1962)
    outcomes = Counter()
    appeals = 0
    for _ in range(max(1, round(90 * scale))):
        schools = [School(rng) for _ in range(14)]
        pupils = [Pupil(rng, schools) for _ in range(330)]
        allocate(pupils)
        appeals += sum(map(has_appeal, pupils))
        for p in pupils:
            outcomes[f"choice {p.choices.index(p.school) + 1}" if p.school else "unplaced"] += 1
    print(dict(sorted(outcomes.items())))
    print("fair appeals:", appeals)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
