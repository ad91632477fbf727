"""Recalculates a sheet whose formulas are trees of expression objects."""

import operator
import random
import sys


class Number:
    def __init__(self, value):
        self.value = value

    def evaluate(self, sheet):
        return self.value


class Reference:
    def __init__(self, name):
        self.name = name

    def evaluate(self, sheet):
        return sheet[self.name]


class Operation:
    FUNCTIONS = {"+": operator.add, "-": operator.sub, "min": min, "max": max}

    def __init__(self, symbol, left, right):
        self.function = self.FUNCTIONS[symbol]
        self.left = left
        self.right = right

    def evaluate(self, sheet):
        return self.function(self.left.evaluate(sheet), self.right.evaluate(sheet))


class Average:
    def __init__(self, names):
        self.names = names

    def evaluate(self, sheet):
        return sum(sheet[name] for name in self.names) // len(self.names)


class Sheet:
    def __init__(self):
        self.formulas = {}
        self.cache = {}

    def __setitem__(self, name, formula):
        self.formulas[name] = formula
        self.cache.clear()

    def __getitem__(self, name):
        try:
            return self.cache[name]
        except KeyError:
            value = self.cache[name] = self.formulas[name].evaluate(self)
            return value


def random_formula(rng, names, depth):
    if depth == 0:
        return Reference(rng.choice(names)) if rng.random() < 0.7 else Number(rng.randint(1, 99))
    if rng.random() < 0.2:
        return Average(rng.sample(names, 5))
    left, right = (random_formula(rng, names, depth - 1) for _ in range(2))
    return Operation(rng.choice(list(Operation.FUNCTIONS)), left, right)


def main(scale):
    rng = random.Random(22)
    sheet = Sheet()
    for row in range(50):
        sheet[f"A{row}"] = Number(row * 10)
    for column in "BCDEFGH":
        earlier = list(sheet.formulas)
        for row in range(50):
            sheet[f"{column}{row}"] = random_formula(rng, earlier, 3)
    total = 0
    for edit in range(max(1, round(800 * scale))):
        sheet[f"A{edit % 50}"] = Number(edit % 977)
        total += sum(sheet[name] for name in sheet.formulas)
    print(total)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
