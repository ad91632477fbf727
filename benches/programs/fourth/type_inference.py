"""Infers the types of random lambda terms by unification, with pattern matching on tuples."""

import random
import sys
from itertools import count

PRELUDE = {
    "succ": ("fun", "int", "int"),
    "even": ("fun", "int", "bool"),
    "true": "bool",
}


class Mismatch(Exception):
    pass


def random_term(rng, depth, names):
    kind = rng.random()
    if depth == 0 or kind < 0.08:
        return rng.choice(names[-4:]) if rng.random() < 0.85 else rng.randrange(10)
    name = f"x{len(names)}"
    if kind < 0.45:
        return ("lambda", name, random_term(rng, depth - 1, [*names, name]))
    left = random_term(rng, depth - 1, names)
    if kind < 0.65:
        return ("let", name, left, random_term(rng, depth - 1, [*names, name]))
    return ("apply" if kind < 0.78 else "pair", left, random_term(rng, depth - 1, names))


def principal_type(term):
    """Types are names, numbered variables, or tuples of a constructor and its arguments."""
    bound = {}
    fresh = count()

    def find(t):
        while isinstance(t, int) and t in bound:
            t = bound[t]
        return t

    def leaves(t):
        pending = [t]
        while pending:
            match find(pending.pop()):
                case (_, *arguments):
                    pending.extend(arguments)
                case leaf:
                    yield leaf

    def unify(a, b):
        pending = [(a, b)]
        while pending:
            match [find(t) for t in pending.pop()]:
                case [x, y] if x == y:
                    continue
                case [int(var), other] | [other, int(var)]:
                    if var in leaves(other):
                        raise Mismatch("infinite type")
                    bound[var] = other
                case [(f, *xs), (g, *ys)] if f == g:
                    pending += zip(xs, ys)
                case _:
                    raise Mismatch("clash")

    def infer(term, env):
        match term:
            case int():
                return "int"
            case str(name):
                return env[name]
            case ("lambda", name, body):
                argument = next(fresh)
                return ("fun", argument, infer(body, env | {name: argument}))
            case ("let", name, value, body):
                return infer(body, env | {name: infer(value, env)})
            case ("pair", left, right):
                return ("pair", infer(left, env), infer(right, env))
            case ("apply", function, argument):
                result = next(fresh)
                unify(infer(function, env), ("fun", infer(argument, env), result))
                return result

    return list(leaves(infer(term, PRELUDE)))


def main(scale):
    rng = random.Random(1978)
    verdicts = {}
    largest = 0
    for _ in range(max(1, round(40_000 * scale))):
        try:
            parts = principal_type(random_term(rng, 6, list(PRELUDE)))
        except Mismatch as error:
            verdict = str(error)
        else:
            verdict = "polymorphic" if any(isinstance(p, int) for p in parts) else "concrete"
            largest = max(largest, len(parts))
        verdicts[verdict] = verdicts.get(verdict, 0) + 1
    print(sorted(verdicts.items()), "largest type:", largest)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
