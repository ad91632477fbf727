"""Renders shiny spheres on a chequered floor, with a small vector class."""

from __future__ import annotations

import math
import random
import sys
from dataclasses import dataclass


class Vec:
    def __init__(self, x: float, y: float, z: float) -> None:
        self.x = x
        self.y = y
        self.z = z

    def __add__(self, other: Vec) -> Vec:
        return Vec(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other: Vec) -> Vec:
        return Vec(self.x - other.x, self.y - other.y, self.z - other.z)

    def __mul__(self, k: float) -> Vec:
        return Vec(self.x * k, self.y * k, self.z * k)

    def dot(self, other: Vec) -> float:
        return self.x * other.x + self.y * other.y + self.z * other.z

    def unit(self) -> Vec:
        return self * (1 / math.sqrt(self.dot(self)))


@dataclass
class Sphere:
    centre: Vec
    radius: float
    colour: Vec
    shine: float

    def hit(self, origin: Vec, direction: Vec) -> float | None:
        offset = origin - self.centre
        b = offset.dot(direction)
        discriminant = b * b - offset.dot(offset) + self.radius**2
        if discriminant < 0:
            return None
        return -b - math.sqrt(discriminant)

    def surface(self, point: Vec) -> tuple[Vec, Vec]:
        return (point - self.centre).unit(), self.colour


class Floor:
    shine = 0.0

    def hit(self, origin: Vec, direction: Vec) -> float | None:
        return -origin.y / direction.y if direction.y < -1e-6 else None

    def surface(self, point: Vec) -> tuple[Vec, Vec]:
        grey = 0.9 if (math.floor(point.x) + math.floor(point.z)) % 2 else 0.2
        return Vec(0.0, 1.0, 0.0), Vec(grey, grey, grey)


SUN = Vec(-1.0, 2.0, -1.0).unit()
SKY = Vec(0.5, 0.7, 1.0)


def nearest(scene: list, origin: Vec, direction: Vec) -> tuple[Sphere | Floor | None, float]:
    best, distance = None, math.inf
    for shape in scene:
        t = shape.hit(origin, direction)
        if t is not None and 1e-4 < t < distance:
            best, distance = shape, t
    return best, distance


def trace(scene: list, origin: Vec, direction: Vec, depth: int = 0) -> Vec:
    shape, distance = nearest(scene, origin, direction)
    if shape is None:
        return SKY * (1 - 0.5 * direction.y)
    point = origin + direction * distance
    normal, colour = shape.surface(point)
    light = 0.15
    if nearest(scene, point, SUN)[0] is None:
        light += max(0.0, normal.dot(SUN))
    result = colour * light
    if shape.shine and depth < 3:
        bounce = direction - normal * (2 * direction.dot(normal))
        result = result * (1 - shape.shine) + trace(scene, point, bounce, depth + 1) * shape.shine
    return result


def main() -> None:
    scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
    rng = random.Random(1)
    scene: list = [Floor()]
    for i in range(7):
        radius = rng.uniform(0.4, 0.9)
        colour = Vec(rng.random(), rng.random(), rng.random())
        scene.append(Sphere(Vec(i - 3.0, radius, rng.uniform(3, 7)), radius, colour, 0.4))
    side = max(2, int(245 * math.sqrt(scale)))
    eye = Vec(0.0, 1.5, -1.0)
    total = Vec(0.0, 0.0, 0.0)
    dark = 0
    for row in range(side):
        for column in range(side):
            pixel = trace(scene, eye, Vec(column / side - 0.5, 0.3 - row / side, 1.0).unit())
            total += pixel
            if pixel.dot(pixel) < 0.1:
                dark += 1
    mean = total * (1 / side**2)
    print(f"{side}x{side} pixels, {dark} dark")
    print(f"mean colour {mean.x:.4f} {mean.y:.4f} {mean.z:.4f}")


if __name__ == "__main__":
    main()
