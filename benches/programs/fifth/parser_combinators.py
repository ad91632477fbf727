"""Reads cooking recipes with parser combinators and folds them into one shopping list."""

import random
import sys
from functools import reduce


def satisfy(test):
    return lambda s, i: (s[i], i + 1) if i < len(s) and test(s[i]) else None


def literal(text):
    return lambda s, i: (text, i + len(text)) if s.startswith(text, i) else None


def fmap(f, parser):
    return lambda s, i: (f(r[0]), r[1]) if (r := parser(s, i)) else None


def either(*parsers):
    return lambda s, i: next(filter(None, (p(s, i) for p in parsers)), None)


def sequence(build, *parsers):
    def parse(s, i):
        values = []
        for parser in parsers:
            if (result := parser(s, i)) is None:
                return None
            value, i = result
            values.append(value)
        return build(*values), i

    return parse


def some(parser):
    def parse(s, i):
        values = []
        while result := parser(s, i):
            value, i = result
            values.append(value)
        return (values, i) if values else None

    return parse


def token(parser):
    return sequence(lambda value, _: value, parser, either(some(literal(" ")), literal("")))


GRAMS = {"kg": 1000, "g": 1, "cups": 240, "tbsp": 15, "tsp": 5, "oz": 28}
FOODS = ["flour", "brown sugar", "butter", "rolled oats", "milk", "dark chocolate", "sea salt"]

integer = fmap(lambda ds: reduce(lambda n, d: 10 * n + int(d), ds, 0), some(satisfy(str.isdigit)))
fraction = sequence(lambda a, _, b: a / b, integer, literal("/"), integer)
mixed = sequence(lambda a, b: a + b, token(integer), fraction)
amount = token(either(mixed, fraction, integer))
unit = token(fmap(GRAMS.get, either(*map(literal, GRAMS))))
food = fmap(" ".join, some(token(fmap("".join, some(satisfy(str.isalpha))))))
item = sequence(lambda n, u, f, _: (f, round(n * u)), amount, unit, food, token(literal(";")))
recipe = some(item)


def invent(rng):
    quantities = ["2", "125", "1/2", "3/4", "1 1/2", "2 2/3", "40"]
    return " ".join(
        f"{rng.choice(quantities)} {rng.choice(list(GRAMS))} {rng.choice(FOODS)};"
        for _ in range(rng.randint(4, 12))
    )


def add(basket, entry):
    name, grams = entry
    return {**basket, name: basket.get(name, 0) + grams}


if __name__ == "__main__":
    scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
    rng = random.Random(3)
    recipes = (recipe(invent(rng), 0)[0] for _ in range(int(7000 * scale)))
    print(sorted(reduce(add, (entry for r in recipes for entry in r), {}).items()))
