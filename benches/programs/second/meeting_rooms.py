"""Books meetings into rooms over a working year, with its own calendar arithmetic."""

import random
import sys
from contextlib import contextmanager
from typing import NamedTuple

MONTH_LENGTHS = (31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)


class Slot(NamedTuple):
    start: int
    end: int

    def overlaps(self, other):
        return self.start < other.end and other.start < self.end


class Planner:
    def __init__(self, capacities):
        self.capacities = capacities
        self.bookings = {}
        self.attempts = 0

    @contextmanager
    def day_sheet(self, day):
        sheet = self.bookings.get(day) or [[] for _ in self.capacities]
        yield sheet
        self.bookings[day] = sheet

    def book(self, day, slot, *, people):
        with self.day_sheet(day) as sheet:
            for delay in range(0, 121, 30):
                wanted = Slot(slot.start + delay, slot.end + delay)
                for capacity, taken in zip(self.capacities, sheet):
                    self.attempts += 1
                    if capacity >= people and not any(wanted.overlaps(other) for other in taken):
                        taken.append(wanted)
                        return delay
        return None


def working_day(month, day):
    number = sum(MONTH_LENGTHS[: month - 1]) + day
    while number % 7 in (5, 6):
        number += 1
    return number


def minutes(clock):
    hours, _, rest = clock.partition(":")
    return int(hours) * 60 + int(rest)


def main(scale):
    rng = random.Random(29)
    requests = [
        (rng.randint(1, 12), rng.randint(1, 28), f"{rng.randint(8, 16)}:{rng.choice((0, 30)):02}")
        for _ in range(8000)
    ]
    delays = refused = 0
    for year in range(max(1, round(16 * scale))):
        planner = Planner([4, 6, 8, 12, 20])
        for n, (month, day, clock) in enumerate(requests, year):
            slot = Slot(minutes(clock), minutes(clock) + 30 * (1 + n % 4))
            delay = planner.book(working_day(month, day), slot, people=2 + n % 13)
            if delay is None:
                refused += 1
            else:
                delays += delay
    print(delays, refused, planner.attempts)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
