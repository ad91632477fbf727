"""Bins samples and equalises an 8-bit picture in NumPy arrays. USE_NUMBA=1 compiles with Numba."""

import os
import sys

import numpy as np


def bin_samples(samples, low, high, counts):
    width = (high - low) / len(counts)
    for value in samples:
        if low <= value < high:
            counts[int((value - low) / width)] += 1


def equalise(picture):
    counts = np.zeros(256, dtype=np.int64)
    rows, columns = picture.shape
    for i in range(rows):
        for j in range(columns):
            counts[picture[i, j]] += 1
    for level in range(1, 256):
        counts[level] += counts[level - 1]
    result = np.empty_like(picture)
    for i in range(rows):
        for j in range(columns):
            result[i, j] = counts[picture[i, j]] * 255 // picture.size
    return result


if os.environ.get("USE_NUMBA") == "1":
    from numba import njit

    bin_samples, equalise = njit(bin_samples), njit(equalise)


def main(scale):
    rng = np.random.default_rng(2)
    samples = rng.normal(size=100_000)
    picture = rng.binomial(255, 0.4, size=(250, 200)).astype(np.uint8)
    counts = np.zeros(64, dtype=np.int64)
    brightness = 0
    for turn in range(max(1, round(40 * scale))):
        bin_samples(samples, -4.0 + turn % 4, 4.0, counts)
        brightness += int(equalise(picture).sum())
    print(counts.sum(), counts.max(), brightness)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
