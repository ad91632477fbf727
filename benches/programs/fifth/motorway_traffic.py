"""Drives cars and lorries round a two-lane ring road to see at what density the jams begin."""

import random
import sys
from dataclasses import dataclass

LENGTH = 400


@dataclass
class Vehicle:
    position: int
    lane: int
    top_speed: int = 5
    speed: int = 0

    @property
    def is_lorry(self):
        return self.top_speed < 5


class Road:
    def __init__(self, density, seed):
        self.rng = random.Random(seed)
        self.cells = [[None] * LENGTH for _ in range(2)]
        self.vehicles = []
        self.lane_changes = 0
        for n, slot in enumerate(self.rng.sample(range(2 * LENGTH), int(2 * LENGTH * density))):
            lane, position = divmod(slot, LENGTH)
            vehicle = Vehicle(position, lane, top_speed=3 if n % 8 == 0 else 5)
            self.vehicles.append(vehicle)
            self.cells[lane][position] = vehicle

    def gap(self, lane, position, direction=1):
        for distance in range(1, 7):
            if self.cells[lane][(position + direction * distance) % LENGTH] is not None:
                return distance - 1
        return 6

    def place(self, vehicle, lane, position):
        self.cells[vehicle.lane][vehicle.position] = None
        vehicle.lane, vehicle.position = lane, position % LENGTH
        self.cells[lane][vehicle.position] = vehicle

    def step(self):
        for v in self.vehicles:
            other = 1 - v.lane
            if v.is_lorry or self.cells[other][v.position]:
                continue
            ahead = self.gap(v.lane, v.position)
            if ahead <= v.speed < self.gap(other, v.position):
                if self.gap(other, v.position, direction=-1) >= 4:
                    self.place(v, other, v.position)
                    self.lane_changes += 1
        for v in self.vehicles:
            v.speed = min(v.speed + 1, v.top_speed, self.gap(v.lane, v.position))
            if v.speed and self.rng.random() < 0.2:
                v.speed -= 1
        for v in self.vehicles:
            self.place(v, v.lane, v.position + v.speed)


def main(scale):
    steps = int(1600 * scale)
    for density in (0.05, 0.12, 0.2, 0.35):
        road = Road(density, seed=7)
        travelled = stopped = 0
        for _ in range(steps):
            road.step()
            travelled += sum(v.speed for v in road.vehicles)
            stopped += sum(1 for v in road.vehicles if v.speed == 0)
        flow = travelled / steps / LENGTH
        print(f"{density:.2f}: flow {flow:.3f}, {stopped} stops, {road.lane_changes} lane changes")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
