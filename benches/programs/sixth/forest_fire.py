"""Grows a forest and lets lightning burn it, as a quick script over a grid of letters."""

import random
import sys

scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
random.seed(2)

WIDTH = 90
HEIGHT = 60
GROWTH = 0.012
LIGHTNING = 0.00005
days = max(1, int(800 * scale))

forest = []
for _ in range(HEIGHT):
    forest.append([random.choice("TTT..") for _ in range(WIDTH)])
for y in range(HEIGHT):
    if y % 15 > 2:
        forest[y][30 + y // 4] = "~"

burnt_per_day = []
strikes = 0
wind = (1, 0)
for day in range(days):
    if day % 20 == 0:
        wind = random.choice([(1, 0), (-1, 0), (0, 1), (0, -1)])
    dryness = 0.75 if day % 100 < 50 else 0.45
    tomorrow = [row[:] for row in forest]
    burning = 0
    for y in range(HEIGHT):
        for x in range(WIDTH):
            cell = forest[y][x]
            if cell == ".":
                if random.random() < GROWTH:
                    tomorrow[y][x] = "T"
            elif cell == "T":
                if random.random() < LIGHTNING:
                    tomorrow[y][x] = "*"
                    strikes += 1
            elif cell == "*":
                burning += 1
                tomorrow[y][x] = "."
                for dy in (-1, 0, 1):
                    for dx in (-1, 0, 1):
                        if not (0 <= x + dx < WIDTH and 0 <= y + dy < HEIGHT):
                            continue
                        chance = dryness + 0.2 * (dx * wind[0] + dy * wind[1])
                        if forest[y + dy][x + dx] == "T" and random.random() < chance:
                            tomorrow[y + dy][x + dx] = "*"
    forest = tomorrow
    burnt_per_day.append(burning)

trees = sum(row.count("T") for row in forest)
print("Strikes:", strikes, "trees burnt:", sum(burnt_per_day))
print("Worst day:", burnt_per_day.index(max(burnt_per_day)), "with", max(burnt_per_day))
print("Cover:", round(100 * trees / (WIDTH * HEIGHT), 1), "%")
