"""Carves mazes and walks them breadth first, as a puzzle-day script with tuples for positions."""

import random
import sys
from collections import deque

scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
random.seed(16)

SIZE = 81
STEPS = [(0, 1), (1, 0), (0, -1), (-1, 0)]
part1 = part2 = 0

for _ in range(max(1, round(110 * scale))):
    grid = [["#"] * SIZE for _ in range(SIZE)]
    grid[1][1] = "."
    stack = [(1, 1)]
    while stack:
        r, c = stack[-1]
        options = []
        for dr, dc in STEPS:
            nr, nc = r + 2 * dr, c + 2 * dc
            if 0 < nr < SIZE and 0 < nc < SIZE and grid[nr][nc] == "#":
                options.append((dr, dc))
        if not options:
            stack.pop()
            continue
        dr, dc = random.choice(options)
        grid[r + dr][c + dc] = grid[r + 2 * dr][c + 2 * dc] = "."
        stack.append((r + 2 * dr, c + 2 * dc))

    walls = {(r, c) for r, row in enumerate(grid) for c, ch in enumerate(row) if ch == "#"}
    distance = {(1, 1): 0}
    queue = deque([(1, 1)])
    while queue:
        here = queue.popleft()
        for dr, dc in STEPS:
            there = (here[0] + dr, here[1] + dc)
            if there not in walls and there not in distance:
                distance[there] = distance[here] + 1
                queue.append(there)
    part1 += distance[SIZE - 2, SIZE - 2]
    part2 += max(distance.values())

print(part1, part2)
