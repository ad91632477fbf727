"""Solves picture logic puzzles line by line, with immutable grids and memoised recursion."""

import random
import sys
from functools import cache, partial
from itertools import groupby, islice, pairwise, starmap

SIZE = 15


def clue(line):
    return tuple(len(list(run)) for cell, run in groupby(line) if cell == "#")


def transpose(grid):
    return tuple(map("".join, zip(*grid)))


def agree(a, b):
    if a is None or b is None:
        return b if a is None else a
    return "".join(x if x == y else "?" for x, y in zip(a, b))


def prefixed(head, tail):
    return None if tail is None else head + tail


@cache
def deduce(runs, line):
    """What every way of fitting the runs has in common, or None if there is no way."""
    match runs:
        case ():
            return None if "#" in line else "." * len(line)
        case _ if sum(runs) + len(runs) - 1 > len(line):
            return None
        case (n, *rest):
            gap = line[n : n + 1]
            fits = "." not in line[:n] and gap != "#"
            head = "#" * n + "." * len(gap)
            here = prefixed(head, deduce(tuple(rest), line[n + 1 :])) if fits else None
            later = prefixed(".", deduce(runs, line[1:])) if line[0] != "#" else None
            return agree(here, later)


def sweep(across, down, grid):
    rows = tuple(starmap(deduce, zip(across, grid)))
    return transpose(starmap(deduce, zip(down, transpose(rows))))


def iterate(f, x):
    while True:
        yield x
        x = f(x)


def converge(values):
    return next((steps, a) for steps, (a, b) in enumerate(pairwise(values)) if a == b)


def attempt(picture):
    deduce.cache_clear()
    step = partial(sweep, tuple(map(clue, picture)), tuple(map(clue, transpose(picture))))
    steps, grid = converge(iterate(step, ("?" * SIZE,) * SIZE))
    return grid == picture, steps, sum(row.count("?") for row in grid)


def pictures(rng, ink):
    while True:
        yield tuple(
            "".join("#" if rng.random() < ink else "." for _ in range(SIZE)) for _ in range(SIZE)
        )


if __name__ == "__main__":
    count = max(1, int(200 * (float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)))
    for ink in (0.45, 0.55, 0.65):
        results = map(attempt, islice(pictures(random.Random(9), ink), count))
        solved, sweeps, unknown = map(sum, zip(*results))
        print(f"ink {ink}: {solved} of {count} solved, {sweeps} sweeps, {unknown} cells unknown")
