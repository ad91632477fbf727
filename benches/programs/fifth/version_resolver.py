"""Picks package versions that satisfy each other's requirements, backtracking by generator."""

import operator
import random
import sys
from dataclasses import dataclass, field
from itertools import islice

OPERATORS = {">=": operator.ge, "!=": operator.ne, "<": operator.lt}


@dataclass(frozen=True, order=True)
class Version:
    major: int
    minor: int

    @classmethod
    def parse(cls, text):
        return cls(*(int(part) for part in text.split(".")))

    def __str__(self):
        return f"{self.major}.{self.minor}"


@dataclass
class Requirement:
    name: str
    clauses: list = field(default_factory=list)

    @classmethod
    def parse(cls, line):
        name, _, spec = line.partition(" ")
        requirement = cls(name)
        for clause in filter(None, spec.split(",")):
            for symbol, compare in OPERATORS.items():
                if clause.startswith(symbol):
                    requirement.clauses.append((compare, Version.parse(clause[len(symbol) :])))
                    break
            else:
                raise ValueError(f"bad clause {clause!r}")
        return requirement

    def __contains__(self, version):
        return all(compare(version, bound) for compare, bound in self.clauses)


def resolve(index, pending, pinned):
    """Yields every consistent set of pins, newest versions first."""
    if not pending:
        yield pinned
        return
    first, *rest = pending
    if first.name in pinned:
        if pinned[first.name] in first:
            yield from resolve(index, rest, pinned)
        return
    for version in sorted(index[first.name], reverse=True):
        if version in first:
            needs = index[first.name][version]
            yield from resolve(index, needs + rest, pinned | {first.name: version})


def make_index(rng, size=7):
    index = {}
    for n in range(size):
        releases = index[f"lib{n}"] = {}
        for major in (1, 2, 3):
            for minor in range(rng.randint(1, 3)):
                lines = []
                for dependency in rng.sample(range(n), min(n, 2)):
                    low = rng.randint(1, 3)
                    spec = f">={low}.0,<{low + rng.randint(1, 2)}.0,!={low}.{rng.randint(1, 4)}"
                    lines.append(f"lib{dependency} {spec}")
                releases[Version(major, minor)] = [Requirement.parse(line) for line in lines]
    return index


def main(scale):
    rng = random.Random(440)
    solutions = impossible = 0
    lock = {}
    for _ in range(max(1, int(500 * scale))):
        wanted = [Requirement.parse(line) for line in ("lib6 >=2.0", "lib5", "lib4 <3.0")]
        found = list(islice(resolve(make_index(rng), wanted, {}), 40))
        solutions += len(found)
        try:
            lock = found[0]
        except IndexError:
            impossible += 1
    print(solutions, "solutions,", impossible, "impossible")
    print(" ".join(f"{name}=={version}" for name, version in sorted(lock.items())))


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
