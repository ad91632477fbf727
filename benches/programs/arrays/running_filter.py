"""Filters each channel of a recording, a strided NumPy column. USE_NUMBA=1 compiles with Numba."""

import os
import sys

import numpy as np


def moving_average(signal, window, out):
    total = 0.0
    for i in range(len(signal)):
        total += signal[i]
        if i >= window:
            total -= signal[i - window]
        out[i] = total / min(i + 1, window)


def follow_envelope(signal, attack, release, out):
    level = 0.0
    for i in range(signal.shape[0]):
        size = abs(signal[i])
        level += (attack if size > level else release) * (size - level)
        out[i] = level


if os.environ.get("USE_NUMBA") == "1":
    from numba import njit

    moving_average, follow_envelope = njit(moving_average), njit(follow_envelope)


def main(scale):
    recording = np.random.default_rng(3).normal(size=(50_000, 4))
    smooth, envelope = np.empty(len(recording)), np.empty(len(recording))
    total = 0.0
    for turn in range(max(1, round(70 * scale))):
        moving_average(recording[:, turn % 4], 8 + turn % 32, smooth)
        follow_envelope(smooth, 0.3, 0.01, envelope)
        total += envelope.max()
    print(f"{total:.9f}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
