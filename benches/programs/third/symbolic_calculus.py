"""Differentiates random formulas recursively and checks the results against finite differences."""

import math
import random
import sys


def random_formula(rng, depth):
    if depth == 0 or rng.random() < 0.1:
        return "x" if rng.random() < 0.6 else rng.randint(1, 4)
    op = rng.choice(["+", "+", "*", "*", "sin", "cos"])
    arity = 2 if op in "+*" else 1
    return (op, *[random_formula(rng, depth - 1) for _ in range(arity)])


def derive(formula):
    match formula:
        case int():
            return 0
        case "x":
            return 1
        case ("+", a, b):
            return ("+", derive(a), derive(b))
        case ("*", a, b):
            return ("+", ("*", derive(a), b), ("*", a, derive(b)))
        case ("sin", a):
            return ("*", ("cos", a), derive(a))
        case ("cos", a):
            return ("*", ("*", -1, ("sin", a)), derive(a))
    raise ValueError(f"cannot differentiate {formula!r}")


def simplify(formula):
    if not isinstance(formula, tuple):
        return formula
    op, *args = formula
    args = [simplify(arg) for arg in args]
    if len(args) == 2:
        a, b = args
        if isinstance(a, int) and isinstance(b, int):
            return a + b if op == "+" else a * b
        if op == "*" and 0 in args:
            return 0
        neutral = 0 if op == "+" else 1
        if a == neutral:
            return b
        if b == neutral:
            return a
    return (op, *args)


def evaluate(formula, x):
    if isinstance(formula, int):
        return formula
    if formula == "x":
        return x
    op = formula[0]
    left = evaluate(formula[1], x)
    if op == "+":
        return left + evaluate(formula[2], x)
    if op == "*":
        return left * evaluate(formula[2], x)
    return math.sin(left) if op == "sin" else math.cos(left)


def size(formula):
    if isinstance(formula, tuple):
        return 1 + sum(size(arg) for arg in formula[1:])
    return 1


def main(scale):
    rng = random.Random(33)
    before = after = agreed = checked = 0
    for _ in range(max(1, round(2200 * scale))):
        formula = random_formula(rng, 6)
        raw = derive(formula)
        slope = simplify(raw)
        before += size(raw)
        after += size(slope)
        for step in range(-10, 11):
            x = step / 10
            estimate = (evaluate(formula, x + 1e-6) - evaluate(formula, x - 1e-6)) / 2e-6
            agreed += math.isclose(evaluate(slope, x), estimate, rel_tol=1e-3, abs_tol=1e-3)
            checked += 1
    print(f"{before} nodes simplified to {after}; {agreed} of {checked} slopes agree")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
