"""Diffuses heat over a 2-D NumPy grid, element by element. USE_NUMBA=1 compiles it with Numba."""

import os
import sys

import numpy as np


def diffuse(grid, scratch, steps):
    rows, columns = grid.shape
    for _ in range(steps):
        for i in range(1, rows - 1):
            for j in range(1, columns - 1):
                around = grid[i - 1, j] + grid[i + 1, j] + grid[i, j - 1] + grid[i, j + 1]
                scratch[i, j] = grid[i, j] + 0.2 * (around - 4.0 * grid[i, j])
        grid, scratch = scratch, grid
    return grid


if os.environ.get("USE_NUMBA") == "1":
    from numba import njit

    diffuse = njit(diffuse)


def main(scale):
    grid = np.zeros((200, 200))
    grid[0, :] = 100.0
    grid[80:120, 80:120] = 60.0
    result = diffuse(grid, grid.copy(), max(1, round(80 * scale)))
    print(f"{result.sum():.6f} {result[3, 100]:.9f} {result[78, 100]:.9f}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
