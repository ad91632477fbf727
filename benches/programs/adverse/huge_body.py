"""A generated loop of 1,500 branches, which is costly to compile and does not run for long."""

import sys


def build(branches):
    lines = ["def step(count, a, b):", "    for i in range(count):"]
    for n in range(branches):
        lines.append(f"        if (a + i) % {n % 11 + 2}:")
        lines.append(f"            a, b = (b + {n}) % 9973, a ^ {n % 64}")
    namespace = {}
    exec("\n".join([*lines, "    return a, b"]), namespace)
    return namespace["step"]


def main(scale):
    print(build(1500)(max(1, round(6000 * scale)), 1, 2))


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
