"""Finds where random 3-SAT formulas stop being satisfiable, with a recursive DPLL solver."""

import random
import sys
from collections import defaultdict

VARIABLES = 30
stats = {"decisions": 0, "conflicts": 0}


def assume(clauses, literal):
    """The clauses that remain once the literal is true, or None on a conflict."""
    remaining = []
    for clause in clauses:
        if literal in clause:
            continue
        if -literal in clause:
            clause = [x for x in clause if x != -literal]
            if not clause:
                stats["conflicts"] += 1
                return None
        remaining.append(clause)
    return remaining


def choose(clauses):
    weight = defaultdict(float)
    for clause in clauses:
        for literal in clause:
            weight[literal] += 2 ** -len(clause)
    return max(weight, key=weight.get)


def solve(clauses, trail):
    while clauses:
        unit = next((c[0] for c in clauses if len(c) == 1), None)
        if unit is None:
            break
        trail = trail + [unit]
        clauses = assume(clauses, unit)
    if clauses is None:
        return None
    if not clauses:
        return trail
    stats["decisions"] += 1
    pick = choose(clauses)
    for literal in (pick, -pick):
        model = solve(assume(clauses, literal), trail + [literal])
        if model is not None:
            return model
    return None


def random_formula(rng, size):
    return [
        [v if rng.random() < 0.5 else -v for v in rng.sample(range(1, VARIABLES + 1), 3)]
        for _ in range(size)
    ]


def main():
    scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
    rng = random.Random(42)
    trials = max(1, int(130 * scale))
    for ratio in (3.6, 4.2, 4.8, 5.4):
        satisfiable = 0
        for _ in range(trials):
            formula = random_formula(rng, int(ratio * VARIABLES))
            model = solve(formula, [])
            if model is not None:
                true = set(model)
                assert all(any(x in true for x in clause) for clause in formula)
                satisfiable += 1
        print(f"ratio {ratio}: {satisfiable}/{trials} satisfiable")
    print(stats)


if __name__ == "__main__":
    main()
