"""Bounces balls round a pinball table, with a home-made vector class and event callbacks."""

import math
import random
import sys


class Vec:
    def __init__(self, x=0.0, y=0.0):
        self.x = x
        self.y = y

    def __add__(self, other):
        return Vec(self.x + other.x, self.y + other.y)

    def __sub__(self, other):
        return Vec(self.x - other.x, self.y - other.y)

    def __mul__(self, k):
        return Vec(self.x * k, self.y * k)

    def __abs__(self):
        return math.sqrt(self.dot(self))

    def dot(self, other):
        return self.x * other.x + self.y * other.y


class Obstacle:
    bounce = 0.7
    radius = 0.0
    on_hit = None

    def collide(self, pos, vel):
        offset = pos - self.closest(pos)
        distance = abs(offset)
        depth = self.radius + 1.0 - distance
        if depth <= 0 or vel.dot(offset) >= 0:
            return pos, vel
        normal = offset * (1 / distance)
        if self.on_hit:
            self.on_hit()
        return pos + normal * depth, vel - normal * ((1 + self.bounce) * vel.dot(normal))


class Wall(Obstacle):
    def __init__(self, start, end):
        self.start = Vec(*start)
        self.along = Vec(*end) - self.start

    def closest(self, pos):
        t = (pos - self.start).dot(self.along) / self.along.dot(self.along)
        return self.start + self.along * max(0.0, min(1.0, t))


class Bumper(Obstacle):
    bounce = 1.15
    radius = 2.5

    def __init__(self, x, y, on_hit):
        self.centre = Vec(x, y)
        self.on_hit = on_hit

    def closest(self, pos):
        return self.centre


def main(scale):
    random.seed(1947)
    score = combo = 0

    def award(points):
        def callback():
            nonlocal score, combo
            combo += 1
            score += points * min(combo, 5)

        return callback

    outline = [(16, 0), (0, 12), (0, 60), (40, 60), (40, 12), (24, 0)]
    table = [Wall(a, b) for a, b in zip(outline, outline[1:])]
    for x, y, points in [(12, 42, 100), (28, 42, 100), (20, 32, 250), (9, 22, 50), (31, 22, 50)]:
        table.append(Bumper(x, y, on_hit=award(points)))

    gravity, dt = Vec(y=-25.0), 1 / 60
    frames = best_combo = 0
    for _ in range(max(1, int(180 * scale))):
        pos, vel = Vec(37.0, 52.0), Vec(random.uniform(-30, -8), random.uniform(0, 12))
        combo = 0
        for _ in range(900):
            vel += gravity * dt
            pos += vel * dt
            for obstacle in table:
                pos, vel = obstacle.collide(pos, vel)
            frames += 1
            if pos.y < 0:
                break
        best_combo = max(best_combo, combo)
    print(f"score {score}, best combo {best_combo}, {frames * dt:.1f} seconds of play")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
