"""Answers journey enquiries by scanning a railway's timetable in order of departure."""

import random
import sys
from bisect import bisect_left
from collections import Counter
from itertools import islice, pairwise
from typing import NamedTuple

CHANGE_MINUTES = 4
NEVER = 10_000


class Hop(NamedTuple):
    departs: int
    arrives: int
    source: str
    target: str
    train: int


def build_timetable(stations: list[str], rng: random.Random) -> list[Hop]:
    hops = []
    train = 0
    for _ in range(22):
        line = rng.sample(stations, rng.randint(6, 12))
        headway = rng.choice([20, 30, 60])
        for stops in (line, line[::-1]):
            legs = [(a, b, rng.randint(4, 18)) for a, b in pairwise(stops)]
            for clock in range(300 + rng.randrange(headway), 1380, headway):
                train += 1
                for a, b, minutes in legs:
                    hops.append(Hop(clock, clock + minutes, a, b, train))
                    clock += minutes + 1
    return sorted(hops)


def plan(timetable: list[Hop], origin: str, goal: str, start: int) -> list[tuple[Hop, Hop]]:
    earliest = {origin: start - CHANGE_MINUTES}
    boarded: dict[int, Hop] = {}
    came_by: dict[str, tuple[Hop, Hop]] = {}
    first = bisect_left(timetable, start, key=lambda hop: hop.departs)
    for hop in islice(timetable, first, None):
        if hop.departs >= earliest.get(goal, NEVER):
            break
        if hop.train not in boarded:
            if earliest.get(hop.source, NEVER) + CHANGE_MINUTES > hop.departs:
                continue
            boarded[hop.train] = hop
        if hop.arrives < earliest.get(hop.target, NEVER):
            earliest[hop.target] = hop.arrives
            came_by[hop.target] = (boarded[hop.train], hop)
    rides = []
    while goal in came_by:
        rides.append(came_by[goal])
        goal = rides[-1][0].source
    return rides[::-1]


def main() -> None:
    scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
    rng = random.Random(6)
    heads = ["Ash", "Brad", "Chel", "Dun", "El", "Farn", "Glen", "Hor", "Kings", "Lang"]
    stations = [head + tail for head in heads for tail in "ford ton by wick ham ley".split()]
    timetable = build_timetable(stations, rng)
    changes: Counter[int] = Counter()
    junctions: Counter[str] = Counter()
    minutes = stranded = 0
    for _ in range(max(1, int(2200 * scale))):
        origin, goal = rng.sample(stations, 2)
        start = rng.randint(360, 1260)
        rides = plan(timetable, origin, goal, start)
        if not rides:
            stranded += 1
            continue
        minutes += rides[-1][1].arrives - start
        changes[len(rides) - 1] += 1
        junctions.update(on.source for on, _ in rides[1:])
    print(f"mean journey {minutes / max(1, changes.total()):.1f} minutes, {stranded} stranded")
    print("changes", sorted(changes.items()))
    print("junctions", junctions.most_common(3))


if __name__ == "__main__":
    main()
