"""A global, a class attribute and a method that are replaced every few thousand iterations."""

import sys

RATE = 1


class Tariff:
    base = 0

    def price(self, units):
        return units


def bill(tariff, count):
    total = 0
    for units in range(count):
        total += tariff.price(units) * RATE + tariff.base
    return total


def main(scale):
    global RATE
    tariff = Tariff()
    total = 0
    for turn in range(max(1, round(3000 * scale))):
        if turn % 3 == 0:
            RATE = turn % 7
        elif turn % 3 == 1:
            Tariff.base = turn
        else:
            Tariff.price = eval(f"lambda self, units: units + {turn}")
        total += bill(tariff, 3000)
    print(total)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
