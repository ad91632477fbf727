"""Harmonises chord progressions in four voices by the textbook rules, in a functional style."""

import random
import sys
from collections import Counter
from functools import cache, partial, reduce
from itertools import chain, combinations, islice, pairwise, product, starmap
from operator import sub

MAJOR = (0, 2, 4, 5, 7, 9, 11)
RANGES = (range(40, 61), range(48, 68), range(55, 75), range(60, 80))
FOLLOWS = {0: (1, 3, 4, 5), 1: (4, 6), 2: (3, 5), 3: (0, 1, 4), 4: (0, 5), 5: (1, 3), 6: (0, 2)}


def iterate(function, value):
    while True:
        yield value
        value = function(value)


def triad(key, degree):
    return tuple((key + MAJOR[(degree + step) % 7]) % 12 for step in (0, 2, 4))


def well_spaced(voicing):
    return all(0 < high - low <= 12 for low, high in pairwise(voicing))


@cache
def voicings(chord):
    options = ([note for note in voice if note % 12 in chord] for voice in RANGES)
    complete = (v for v in product(*options) if {note % 12 for note in v} == set(chord))
    return tuple(filter(well_spaced, (v for v in complete if v[0] % 12 != chord[2])))


def parallels(before, after):
    return sum(
        a != c and (b - a) % 12 == (d - c) % 12 and (b - a) % 12 in (0, 7)
        for (a, c), (b, d) in combinations(zip(before, after), 2)
    )


def awkwardness(before, after):
    leaps = sum(map(abs, starmap(sub, zip(before, after))))
    return leaps + 20 * parallels(before, after)


def extend(width, beam, chord):
    candidates = (
        (cost + awkwardness(path[-1], voicing), (*path, voicing))
        for (cost, path), voicing in product(beam, voicings(chord))
    )
    return sorted(candidates)[:width]


def harmonise(chords):
    first, *rest = chords
    return min(reduce(partial(extend, 5), rest, [(0, (v,)) for v in voicings(first)]))


def progressions(rng):
    while True:
        degrees = iterate(lambda degree: rng.choice(FOLLOWS[degree]), 0)
        yield map(partial(triad, rng.randrange(12)), islice(degrees, 16))


def main(scale):
    hymns = list(map(harmonise, islice(progressions(random.Random(4)), max(1, round(150 * scale)))))
    moves = chain.from_iterable(pairwise(path) for _, path in hymns)
    steps = Counter(abs(after[-1] - before[-1]) for before, after in moves)
    print("total cost", sum(cost for cost, _ in hymns), "soprano steps", steps.most_common(4))


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
