"""A bot plays a falling-blocks game on a well whose rows are bit masks."""

import random
import sys

W, H = 10, 20
FULL = (1 << W) - 1
ART = ["####", "##/##", "###/.#.", "###/#..", "###/..#", "##./.##", ".##/##."]

score = 0
lines = 0
deaths = 0


def rotations(art):
    grid = art.split("/")
    found = []
    for _ in range(4):
        masks = [sum(1 << x for x, c in enumerate(row) if c == "#") for row in grid]
        if (masks, len(grid[0])) not in found:
            found.append((masks, len(grid[0])))
        grid = ["".join(column) for column in zip(*grid[::-1])]
    return found


PIECES = [rotations(art) for art in ART]


def collides(well, masks, x, y):
    for dy, mask in enumerate(masks):
        if y + dy >= H or well[y + dy] & (mask << x):
            return True
    return False


def drop(well, masks, x):
    y = 0
    while not collides(well, masks, x, y + 1):
        y += 1
    new = well[:]
    for dy, mask in enumerate(masks):
        new[y + dy] |= mask << x
    new = [row for row in new if row != FULL]
    cleared = H - len(new)
    return [0] * cleared + new, cleared


def rate(well, cleared):
    heights = [0] * W
    roof = holes = 0
    for y, row in enumerate(well):
        holes += bin(roof & ~row).count("1")
        fresh = row & ~roof
        while fresh:
            heights[(fresh & -fresh).bit_length() - 1] = H - y
            fresh &= fresh - 1
        roof |= row
    bumps = sum(abs(heights[i] - heights[i + 1]) for i in range(W - 1))
    return 0.76 * cleared - 0.51 * sum(heights) - 0.36 * holes - 0.18 * bumps


def play(turns):
    global score, lines, deaths
    well = [0] * H
    bag = []
    for _ in range(turns):
        if not bag:
            bag = PIECES[:]
            random.shuffle(bag)
        options = [drop(well, m, x) for m, width in bag.pop() for x in range(W - width + 1)]
        well, cleared = max(options, key=lambda option: rate(*option))
        lines += cleared
        score += [0, 40, 100, 300, 1200][cleared]
        if well[3]:  # game over!
            deaths += 1
            well = [0] * H
    return well


random.seed(1984)
final = play(int(4000 * (float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)))
print("SCORE", score, "LINES", lines, "DEATHS", deaths)
print(" ".join(f"{row:03x}" for row in final if row))
