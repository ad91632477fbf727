"""Evolves a trait matrix along a tree and tries to recover the tree by neighbour joining."""

import math
import random
import sys
from itertools import combinations

N_TAXA = 32
N_SITES = 120
STATES = 4


def evolve(taxa, traits, matrix):
    """Splits the taxa at random, fills in the matrix and returns the true tree."""
    rate = random.uniform(0.02, 0.10)
    traits = [random.randrange(STATES) if random.random() < rate else t for t in traits]
    if len(taxa) == 1:
        matrix[taxa[0]] = traits
        return taxa[0]
    cut = random.randint(1, len(taxa) - 1)
    return evolve(taxa[:cut], traits, matrix), evolve(taxa[cut:], traits, matrix)


def jukes_cantor(a, b):
    p = sum(1 for s, t in zip(a, b) if s != t) / len(a)
    try:
        return -0.75 * math.log(1 - 4 * p / 3)
    except ValueError:  # saturated
        return 4.0


def neighbour_joining(matrix):
    d = {name: {} for name in matrix}
    for a, b in combinations(matrix, 2):
        d[a][b] = d[b][a] = jukes_cantor(matrix[a], matrix[b])
    while len(d) > 2:
        n = len(d)
        r = {a: math.fsum(row.values()) for a, row in d.items()}
        best = math.inf
        for a, b in combinations(d, 2):
            q = (n - 2) * d[a][b] - r[a] - r[b]
            if q < best:
                best, pair = q, (a, b)
        da, db = d.pop(pair[0]), d.pop(pair[1])
        joined = {}
        for c, row in d.items():
            joined[c] = row[pair] = (da[c] + db[c] - da[pair[1]]) / 2
            del row[pair[0]], row[pair[1]]
        d[pair] = joined
    return tuple(d)


def splits(tree, everyone):
    found = set()

    def visit(node):
        if isinstance(node, str):
            return frozenset([node])
        below = visit(node[0]) | visit(node[1])
        if 1 < len(below) < len(everyone) - 1:
            found.add(below if "sp00" in below else everyone - below)
        return below

    visit(tree)
    return found


scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
random.seed(1859)
species = [f"sp{i:02d}" for i in range(N_TAXA)]
errors = []
for _ in range(max(1, int(240 * scale))):
    observed = {}
    truth = evolve(species, [random.randrange(STATES) for _ in range(N_SITES)], observed)
    guess = neighbour_joining(observed)
    errors.append(len(splits(truth, frozenset(species)) ^ splits(guess, frozenset(species))))

print("replicates:", len(errors), "exact:", errors.count(0))
print(f"Robinson-Foulds distance: mean {sum(errors) / len(errors):.3f}, worst {max(errors)}")
