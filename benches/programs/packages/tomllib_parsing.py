"""Parses a lock file of a few hundred packages with tomllib."""

import random
import sys
import tomllib

ENTRY = """
[[package]]  # entry {number}
name = "library-{number}"
version = '{number}.{minor}.0'
description = "A \\"useful\\" library, with\\ttabs and \\u00e9"
optional = {optional}
size = {size}
score = {score:.3f}
released = 2024-03-{day:02d}T10:15:00Z
requires = [{requires}]
source = {{ kind = "path", location.folder = "vendor/{number}", editable = false }}
"""


def main(scale):
    rng = random.Random(6)
    text = "".join(
        ENTRY.format(
            number=number,
            minor=rng.randrange(30),
            optional=rng.choice(["true", "false"]),
            size=rng.randrange(10**7),
            score=rng.random(),
            day=rng.randint(1, 28),
            requires=", ".join(f'"library-{n}"' for n in rng.sample(range(300), rng.randint(0, 6))),
        )
        for number in range(300)
    )
    total = 0
    for _ in range(max(1, round(40 * scale))):
        for package in tomllib.loads(text)["package"]:
            total += package["size"] + len(package["requires"]) + package["released"].day
    print(total)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
