"""Flies a flock of starlings away from a falcon, in the manner of a hobby game."""

from __future__ import annotations

import math
import random
import sys
from collections import defaultdict

SIZE = 600
SIGHT = 40


class Bird:
    top_speed = 4.0

    def __init__(self) -> None:
        self.x = random.uniform(0, SIZE)
        self.y = random.uniform(0, SIZE)
        self.vx = random.uniform(-2, 2)
        self.vy = random.uniform(-2, 2)

    def distance_to(self, other: Bird) -> float:
        dx = self.x - other.x
        dy = self.y - other.y
        return math.sqrt(dx * dx + dy * dy)

    def move(self) -> None:
        speed = math.sqrt(self.vx * self.vx + self.vy * self.vy)
        if speed > self.top_speed:
            self.vx *= self.top_speed / speed
            self.vy *= self.top_speed / speed
        self.x = (self.x + self.vx) % SIZE
        self.y = (self.y + self.vy) % SIZE


class Starling(Bird):
    def __init__(self) -> None:
        super().__init__()
        self.scares = 0

    def steer(self, grid: dict, falcon: Bird) -> int:
        friends = []
        col, row = int(self.x // SIGHT), int(self.y // SIGHT)
        for i in range(col - 1, col + 2):
            for j in range(row - 1, row + 2):
                for other in grid.get((i, j), []):
                    if other is not self and self.distance_to(other) < SIGHT:
                        friends.append(other)
        ax = ay = 0
        for other in friends:
            pull = -0.3 if self.distance_to(other) < 18 else 0.01
            ax += (other.x - self.x) * pull + (other.vx - self.vx) * 0.1
            ay += (other.y - self.y) * pull + (other.vy - self.vy) * 0.1
        if friends:
            self.vx += ax / len(friends)
            self.vy += ay / len(friends)
        if self.distance_to(falcon) < 50:
            self.scares += 1
            self.vx += (self.x - falcon.x) * 0.05
            self.vy += (self.y - falcon.y) * 0.05
        return len(friends)


class Falcon(Bird):
    top_speed = 5.0

    def chase(self, flock: list[Starling]) -> None:
        prey = min(flock, key=self.distance_to)
        self.vx += (prey.x - self.x) * 0.02
        self.vy += (prey.y - self.y) * 0.02


def main() -> None:
    scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
    random.seed(12)
    flock = [Starling() for _ in range(200)]
    falcon = Falcon()
    frames = max(1, int(290 * scale))
    company = 0
    for _ in range(frames):
        grid = defaultdict(list)
        for bird in flock:
            grid[int(bird.x // SIGHT), int(bird.y // SIGHT)].append(bird)
        for bird in flock:
            company += bird.steer(grid, falcon)
        falcon.chase(flock)
        for bird in flock + [falcon]:
            bird.move()
    print("neighbours per bird:", round(company / frames / len(flock), 2))
    print("scares:", sum(bird.scares for bird in flock))
    print("falcon at", round(falcon.x), round(falcon.y))


if __name__ == "__main__":
    main()
