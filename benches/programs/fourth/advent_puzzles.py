"""Solves four Advent-style puzzles: a dragged rope, falling sand, crates and a crab's cups."""

import random
import sys

DIRS = {"U": (0, 1), "D": (0, -1), "L": (-1, 0), "R": (1, 0)}


def sign(n):
    return (n > 0) - (n < 0)


def rope(text):
    knots = [(0, 0)] * 10
    seen = set()
    for line in text.splitlines():
        d, n = line.split()
        dx, dy = DIRS[d]
        for _ in range(int(n)):
            knots[0] = (knots[0][0] + dx, knots[0][1] + dy)
            for i in range(1, 10):
                (hx, hy), (tx, ty) = knots[i - 1], knots[i]
                if abs(hx - tx) > 1 or abs(hy - ty) > 1:
                    knots[i] = (tx + sign(hx - tx), ty + sign(hy - ty))
            seen.add(knots[-1])
    return len(seen)


def sand(ledges):
    blocked = {complex(x + i, y) for x, y, width in ledges for i in range(width)}
    floor = max(p.imag for p in blocked) + 2
    grains = 0
    while 0 not in blocked:
        p = 0j
        while p.imag + 1 < floor:
            for step in (1j, -1 + 1j, 1 + 1j):
                if p + step not in blocked:
                    p += step
                    break
            else:
                break
        blocked.add(p)
        grains += 1
    return grains


def crates(moves):
    stacks = [list("ABCDEFGHIJKLMNOPQRSTUVWXYZ"[i : i + 8]) for i in range(9)]
    for move in moves:
        n, src, dst = map(int, move.split()[1::2])
        for _ in range(n):
            if stacks[src - 1]:
                stacks[dst - 1].append(stacks[src - 1].pop())
    return "".join(s[-1] for s in stacks if s)


def cups(labels, turns):
    nxt = dict(zip(labels, labels[1:] + labels[:1]))
    cur = labels[0]
    for _ in range(turns):
        a = nxt[cur]
        b = nxt[a]
        c = nxt[b]
        dest = cur - 1 or len(labels)
        while dest in (a, b, c):
            dest = dest - 1 or len(labels)
        nxt[cur], nxt[c], nxt[dest] = nxt[c], nxt[dest], a
        cur = nxt[cur]
    return nxt[1] * nxt[nxt[1]]


def main(scale):
    r = random.Random(25).randint
    p1 = p2 = p4 = 0
    for _ in range(max(1, round(36 * scale))):
        p1 += rope("\n".join(f"{'UDLR'[r(0, 3)]} {r(1, 15)}" for _ in range(600)))
        p2 += sand([(r(-25, 20), r(4, 40), r(2, 7)) for _ in range(25)])
        p3 = crates([f"move {r(1, 9)} from {r(1, 9)} to {r(1, 9)}" for _ in range(2000)])
        p4 += cups(sorted(range(1, 1001), key=lambda _: r(0, 9999)), 25_000)
    print(p1, p2, p3, p4)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
