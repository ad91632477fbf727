"""Suggests names from the standard library for misspelt ones, accelerating a single function.

python examples/spelling.py colections itertols
"""

import sys

import backedge


@backedge.accelerate
def distance(typed: str, name: str) -> int:
    """Count the insertions, deletions and replacements that turn one word into the other."""
    costs = list(range(len(name) + 1))
    for i in range(len(typed)):
        diagonal = costs[0]
        costs[0] = i + 1
        for j in range(len(name)):
            replace = diagonal if typed[i] == name[j] else diagonal + 1
            diagonal = costs[j + 1]
            costs[j + 1] = min(replace, diagonal + 1, costs[j] + 1)
    return costs[-1]


def suggest(typed: str) -> str:
    return min(sorted(sys.stdlib_module_names), key=lambda name: distance(typed, name))


if __name__ == "__main__":
    typos = "colections itertols multiprocesing datacalsses statistcs configparsre functols"
    for typed in sys.argv[1:] or typos.split():
        print(typed, "->", suggest(typed))
    for loop in backedge.report().loops:
        print(f"line {loop.line} of {loop.function} ran in tier {loop.tier}", file=sys.stderr)
