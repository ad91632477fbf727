"""Scans a phantom with X-rays and rebuilds the slice by filtered back-projection."""

import random
import sys
from math import cos, pi, sin, sqrt

N = 64
BINS = 96
Image = list[list[float]]


def phantom(rng: random.Random) -> Image:
    blobs = [(0.0, 0.0, 0.8, 0.9, 1.0), (0.0, 0.0, 0.72, 0.82, -0.7)]
    for _ in range(4):
        blobs.append((rng.uniform(-0.4, 0.4), rng.uniform(-0.4, 0.4), 0.1, 0.18, rng.random()))
    image = [[0.0] * N for _ in range(N)]
    for i in range(N):
        for j in range(N):
            x, y = 2 * j / N - 1, 2 * i / N - 1
            for cx, cy, a, b, density in blobs:
                if ((x - cx) / a) ** 2 + ((y - cy) / b) ** 2 <= 1:
                    image[i][j] += density
    return image


def project(image: Image, theta: float) -> list[float]:
    detector = [0.0] * BINS
    c, s = cos(theta), sin(theta)
    for i, row in enumerate(image):
        for j, density in enumerate(row):
            if density:
                t = (j - N / 2) * c + (i - N / 2) * s + BINS / 2
                k = int(t)
                detector[k] += density * (k + 1 - t)
                detector[k + 1] += density * (t - k)
    return detector


def ramp(n: int) -> float:
    if n == 0:
        return 0.25
    return -1 / (pi * n) ** 2 if n % 2 else 0.0


def reconstruct(sinogram: dict[float, list[float]]) -> Image:
    kernel = [ramp(n) for n in range(BINS)]
    image = [[0.0] * N for _ in range(N)]
    weight = pi / len(sinogram)
    for theta, view in sinogram.items():
        sharp = [sum(view[m] * kernel[abs(k - m)] for m in range(BINS)) for k in range(BINS)]
        c, s = cos(theta), sin(theta)
        for i in range(N):
            for j in range(N):
                t = (j - N / 2) * c + (i - N / 2) * s + BINS / 2
                k = int(t)
                image[i][j] += weight * (sharp[k] + (t - k) * (sharp[k + 1] - sharp[k]))
    return image


def main() -> None:
    scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
    rng = random.Random(3)
    errors = []
    for _ in range(max(1, round(7 * scale))):
        truth = phantom(rng)
        angles = [pi * k / 36 for k in range(36)]
        sinogram = {a: [v + rng.gauss(0, 0.2) for v in project(truth, a)] for a in angles}
        image = reconstruct(sinogram)
        squares = sum((a - b) ** 2 for p, q in zip(truth, image) for a, b in zip(p, q))
        errors.append(sqrt(squares) / N)
    print(len(errors), "slices")
    print(f"error: best {min(errors):.4f}, worst {max(errors):.4f}")


if __name__ == "__main__":
    main()
