"""Windows, partitions, permutations and merges with more-itertools."""

import random
import sys

import more_itertools as mi


def main(scale):
    rng = random.Random(3)
    values = [rng.randrange(1000) for _ in range(5000)]
    total = 0
    for _ in range(max(1, round(60 * scale))):
        total += sum(window[0] - window[-1] for window in mi.windowed(values, 6, step=2))
        total += sum(len(part) for part in mi.split_when(values, lambda a, b: a > b + 300))
        total += sum(mi.unique_everseen(values, key=lambda value: value % 700))
        total += sum(mi.collapse(mi.chunked(mi.chunked(values, 4), 3)))
        total += sum(mi.interleave_evenly([values, values[:1200]]))
        total += sum(mi.minmax(values)) + len(mi.map_reduce(values, lambda value: value % 13))
        total += sum(order[0] for order in mi.distinct_permutations([1, 1, 2, 2, 3, 4, 5]))
        total += sum(len(parts) for parts in mi.set_partitions(range(7)))
        stream = mi.peekable(values)
        for value in stream:
            total += value < stream.peek(0)
    print(total)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
