"""Simulates the lifts of an office tower second by second and reports how long people wait."""

import random
import sys
from collections import deque, namedtuple

FLOORS = 16
CAPACITY = 8

Passenger = namedtuple("Passenger", "origin destination arrived")


class Lift:
    def __init__(self, floor):
        self.floor = floor
        self.direction = 1
        self.state = "idle"
        self.timer = 0
        self.riders = []
        self.calls = set()

    def cost(self, floor):
        distance = abs(floor - self.floor)
        if self.state != "idle" and (floor - self.floor) * self.direction < 0:
            distance += FLOORS
        return distance + 2 * len(self.calls) + len(self.riders)

    def tick(self, building):
        if self.timer > 0:
            self.timer -= 1
            return
        match self.state:
            case "moving":
                self.floor += self.direction
                self.state = "idle"
            case "open":
                self.exchange(building)
        stops = {rider.destination for rider in self.riders}
        if len(self.riders) < CAPACITY:
            stops |= self.calls
        if self.floor in stops:
            self.state, self.timer = "open", 4
        elif stops:
            if not any((stop - self.floor) * self.direction > 0 for stop in stops):
                self.direction = -self.direction
            self.state, self.timer = "moving", 1
        else:
            self.state = "idle"

    def exchange(self, building):
        self.riders = [rider for rider in self.riders if rider.destination != self.floor]
        queue = building.queues[self.floor]
        while queue and len(self.riders) < CAPACITY:
            passenger = queue.popleft()
            building.waits.append(building.clock - passenger.arrived)
            self.riders.append(passenger)
        self.calls.discard(self.floor)


class Building:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.lifts = [Lift(floor) for floor in range(0, FLOORS, 4)]
        self.queues = [deque() for _ in range(FLOORS)]
        self.waits = []
        self.clock = 0

    def step(self):
        self.clock += 1
        hour = self.clock // 3600 % 10
        if self.rng.random() < (0.25 if hour in (0, 4, 9) else 0.1):
            origin, destination = self.rng.sample(range(FLOORS), 2)
            if hour == 0 and destination != 0:
                origin = 0
            self.queues[origin].append(Passenger(origin, destination, self.clock))
        for floor, queue in enumerate(self.queues):
            if queue and not any(floor in lift.calls for lift in self.lifts):
                costs = [lift.cost(floor) for lift in self.lifts]
                self.lifts[costs.index(min(costs))].calls.add(floor)
        for lift in self.lifts:
            lift.tick(self)


def main(scale):
    building = Building(seed=16)
    for _ in range(max(600, round(290_000 * scale))):
        building.step()
    waits = sorted(building.waits)
    print(f"{len(waits)} passengers, mean wait {sum(waits) / len(waits):.2f} s")
    print(f"95th percentile {waits[len(waits) * 95 // 100]} s, worst {waits[-1]} s")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
