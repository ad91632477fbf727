"""Packs parcels into delivery vans, trying each corner and each way round."""

import random
import sys
from collections import namedtuple
from itertools import permutations

Parcel = namedtuple("Parcel", "size kilos fragile")
LENGTH, WIDTH, HEIGHT = 240, 150, 130
PAYLOAD = 800


def overlap(a1: int, a2: int, b1: int, b2: int) -> int:
    return max(0, min(a2, b2) - max(a1, b1))


def fits(van: dict, x: int, y: int, z: int, size: tuple[int, ...]) -> bool:
    x2, y2, z2 = x + size[0], y + size[1], z + size[2]
    if x2 > LENGTH or y2 > WIDTH or z2 > HEIGHT:
        return False
    support = 0
    for box in van["boxes"]:
        low, high = box["low"], box["high"]
        if x < high[0] and low[0] < x2 and y < high[1] and low[1] < y2:
            if z < high[2] and low[2] < z2:
                return False
            if high[2] == z:
                if box["parcel"].fragile:
                    return False
                support += overlap(x, x2, low[0], high[0]) * overlap(y, y2, low[1], high[1])
    return z == 0 or support >= 0.7 * size[0] * size[1]


def stow(van: dict, parcel: Parcel) -> bool:
    if sum(box["parcel"].kilos for box in van["boxes"]) + parcel.kilos > PAYLOAD:
        return False
    for x, y, z in sorted(van["corners"], key=lambda c: (c[2], c[0], c[1])):
        for size in permutations(parcel.size):
            if parcel.fragile and size[2] != parcel.size[2]:
                continue
            if fits(van, x, y, z, size):
                high = (x + size[0], y + size[1], z + size[2])
                van["boxes"].append({"parcel": parcel, "low": (x, y, z), "high": high})
                van["corners"].discard((x, y, z))
                van["corners"].update([(high[0], y, z), (x, high[1], z), (x, y, high[2])])
                return True
    return False


def volume(parcel: Parcel) -> int:
    a, b, c = parcel.size
    return a * b * c


def load(parcels: list[Parcel]) -> list[dict]:
    vans = []
    for parcel in sorted(parcels, key=lambda p: (p.fragile, -volume(p))):
        for van in vans:
            if stow(van, parcel):
                break
        else:
            vans.append({"boxes": [], "corners": {(0, 0, 0)}})
            stow(vans[-1], parcel)
    return vans


def main() -> None:
    scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
    rng = random.Random(18)
    used = cargo = most = 0
    for _ in range(max(1, round(26 * scale))):
        parcels = []
        for _ in range(rng.randint(90, 130)):
            size = tuple(rng.randrange(20, 85, 5) for _ in range(3))
            parcels.append(Parcel(size, rng.randint(1, 30), rng.random() < 0.15))
        vans = load(parcels)
        used += len(vans)
        cargo += sum(map(volume, parcels))
        most = max(most, *(len(van["boxes"]) for van in vans))
    print(used, "vans, at most", most, "parcels in one")
    print(f"{cargo / (used * LENGTH * WIDTH * HEIGHT):.1%} full")


if __name__ == "__main__":
    main()
