"""Thousands of different `while` loops, each of which runs for well under a millisecond."""

import sys

TEMPLATE = """
def work(count):
    total = {n}
    i = 0
    while (i := i + 1) < count:
        total = (total {op} i * {n}) % 65521
    return total
"""


def main(scale):
    total = 0
    for n in range(max(1, round(6000 * scale))):
        namespace = {}
        exec(TEMPLATE.format(n=n, op="+-^|"[n % 4]), namespace)
        total += namespace["work"](100 << n % 7)
    print(total)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
