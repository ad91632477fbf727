"""Breeds dairy herds for milk while limiting inbreeding, with memoised kinship."""

from __future__ import annotations

import random
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from statistics import fmean

LOCI = 40
EFFECTS = [(locus * 7 % 11 + 1) * 4 for locus in range(LOCI)]
ear_tags = count(1)


@dataclass(eq=False)
class Animal:
    tag: int
    genes: list[tuple[int, int]]
    sire: Animal | None = None
    dam: Animal | None = None

    @cached_property
    def merit(self) -> int:
        return sum(effect * (a + b) for effect, (a, b) in zip(EFFECTS, self.genes))

    def gamete(self, rng: random.Random) -> list[int]:
        strand = rng.randrange(2)
        alleles = []
        for pair in self.genes:
            if rng.random() < 0.15:
                strand = 1 - strand
            alleles.append(pair[strand])
        return alleles


def kinship_table() -> Callable[[Animal | None, Animal | None], float]:
    known: dict[tuple[int, int], float] = {}

    def kinship(a: Animal | None, b: Animal | None) -> float:
        if a is None or b is None:
            return 0.0
        if a.tag < b.tag:
            a, b = b, a
        key = (a.tag, b.tag)
        if key not in known:
            if a is b:
                known[key] = (1 + kinship(a.sire, a.dam)) / 2
            else:
                known[key] = (kinship(a.sire, b) + kinship(a.dam, b)) / 2
        return known[key]

    return kinship


def founder(rng: random.Random) -> Animal:
    return Animal(next(ear_tags), [(rng.randrange(2), rng.randrange(2)) for _ in range(LOCI)])


def breed(rng: random.Random, caution: int) -> tuple[float, float]:
    kinship = kinship_table()
    cows = [founder(rng) for _ in range(50)]
    bulls = [founder(rng) for _ in range(8)]
    for _ in range(10):
        heifers, young_bulls = [], []
        for cow in cows:
            bull = max(bulls, key=lambda b: b.merit - caution * kinship(b, cow))
            genes = list(zip(bull.gamete(rng), cow.gamete(rng)))
            calf = Animal(next(ear_tags), genes, sire=bull, dam=cow)
            (heifers if rng.random() < 0.5 else young_bulls).append(calf)
        cows = sorted(cows + heifers, key=lambda c: c.merit, reverse=True)[:50]
        bulls = sorted(bulls[:2] + young_bulls, key=lambda b: b.merit, reverse=True)[:8]
    return fmean(c.merit for c in cows), fmean(kinship(c.sire, c.dam) for c in cows)


def main() -> None:
    scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
    rng = random.Random(19)
    for caution in (0, 500, 3000):
        merits, inbreeding = zip(*(breed(rng, caution) for _ in range(max(1, round(16 * scale)))))
        print(f"caution {caution}: merit {fmean(merits):.1f}, inbreeding {fmean(inbreeding):.3f}")


if __name__ == "__main__":
    main()
