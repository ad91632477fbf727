"""Generates landscapes, floods their hollows and follows the rain downhill to find the rivers."""

import heapq
import random
import sys

SIZE = 65
AROUND = [(-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1)]


def make_terrain(rng):
    height = [[0.0] * SIZE for _ in range(SIZE)]
    for spacing in (32, 16, 4):
        points = SIZE // spacing + 2
        knots = [[rng.random() * spacing for _ in range(points)] for _ in range(points)]
        for y in range(SIZE):
            row, ty = y // spacing, y % spacing / spacing
            for x in range(SIZE):
                col, tx = x // spacing, x % spacing / spacing
                top = knots[row][col] * (1 - tx) + knots[row][col + 1] * tx
                bottom = knots[row + 1][col] * (1 - tx) + knots[row + 1][col + 1] * tx
                height[y][x] += top * (1 - ty) + bottom * ty
    return height


def drain(height):
    """Returns the cell that each cell drains to, from the coast inwards, and the lake volume."""
    downstream = {}
    shore = []
    for y in range(SIZE):
        for x in range(SIZE):
            if x in (0, SIZE - 1) or y in (0, SIZE - 1):
                downstream[y, x] = None
                heapq.heappush(shore, (height[y][x], y, x))
    lakes = 0.0
    while shore:
        level, y, x = heapq.heappop(shore)
        for dy, dx in AROUND:
            ny, nx = y + dy, x + dx
            if not (0 <= ny < SIZE and 0 <= nx < SIZE) or (ny, nx) in downstream:
                continue
            downstream[ny, nx] = (y, x)
            ground = height[ny][nx]
            if ground < level:
                lakes += level - ground
            heapq.heappush(shore, (max(ground, level), ny, nx))
    return downstream, lakes


def accumulate(downstream):
    flow = dict.fromkeys(downstream, 1)
    for cell, target in reversed(downstream.items()):
        if target is not None:
            flow[target] += flow[cell]
    return flow


def main(scale):
    rng = random.Random(41)
    river_cells = largest_basin = 0
    water = 0.0
    for _ in range(max(1, round(90 * scale))):
        downstream, lakes = drain(make_terrain(rng))
        water += lakes
        for cell, amount in accumulate(downstream).items():
            if amount >= 50:
                river_cells += 1
            if downstream[cell] is None and amount > largest_basin:
                largest_basin = amount
    print(f"{river_cells} river cells, largest basin {largest_basin}, lakes hold {water:.0f}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
