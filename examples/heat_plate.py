"""Heat spreads over a metal plate with one hot edge. Plain Python: it never mentions backedge.

backedge compare examples/heat_plate.py
backedge explain examples/heat_plate.py
"""

import sys

SIZE = 96
SHADES = " .:-=+*#%@"

Plate = list[list[float]]


def new_plate() -> Plate:
    return [[100.0 if row == 0 else 0.0] * SIZE for row in range(SIZE)]


def step(old: Plate, new: Plate) -> None:
    for y in range(1, SIZE - 1):
        above, row, below, out = old[y - 1], old[y], old[y + 1], new[y]
        for x in range(1, SIZE - 1):
            flow = above[x] + below[x] + row[x - 1] + row[x + 1] - 4.0 * row[x]
            out[x] = row[x] + 0.24 * flow


def main(steps: int) -> None:
    plate, spare = new_plate(), new_plate()
    for _ in range(steps):
        step(plate, spare)
        plate, spare = spare, plate
    for row in plate[::8]:
        print("".join(SHADES[int(heat * 0.099)] for heat in row[::2]))
    print(f"centre: {plate[SIZE // 2][SIZE // 2]:.6f} degrees")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
