"""Solves scrambled 2x2x2 cubes by searching from both ends over tuples."""

import random
import sys
from collections import Counter, deque
from functools import reduce

State = tuple[tuple[int, ...], tuple[int, ...]]
SOLVED: State = (tuple(range(8)), (0,) * 8)
FACES: dict[str, State] = {
    "U": ((3, 0, 1, 2, 4, 5, 6, 7), (0, 0, 0, 0, 0, 0, 0, 0)),
    "R": ((4, 1, 2, 0, 7, 5, 6, 3), (2, 0, 0, 1, 1, 0, 0, 2)),
    "F": ((1, 5, 2, 3, 0, 4, 6, 7), (1, 2, 0, 0, 2, 1, 0, 0)),
}


def turn(state: State, move: State) -> State:
    corners, twists = state
    sources, extra = move
    return (
        tuple(corners[s] for s in sources),
        tuple((twists[s] + e) % 3 for s, e in zip(sources, extra)),
    )


MOVES = {
    face + suffix: reduce(turn, [move] * times)
    for face, move in FACES.items()
    for times, suffix in enumerate(["", "2", "'"], 1)
}


def undo(name: str) -> str:
    if name.endswith("2"):
        return name
    return name[0] if name.endswith("'") else name + "'"


def solve(start: State) -> tuple[list[str], int]:
    if start == SOLVED:
        return [], 1
    forward: dict[State, list[str]] = {start: []}
    backward: dict[State, list[str]] = {SOLVED: []}
    queue = deque([(start, forward, backward), (SOLVED, backward, forward)])
    while True:
        state, mine, theirs = queue.popleft()
        path = mine[state]
        for name, move in MOVES.items():
            if path and path[-1][0] == name[0]:
                continue
            after = turn(state, move)
            if after in mine:
                continue
            mine[after] = path + [name]
            if after in theirs:
                tail = [undo(step) for step in reversed(backward[after])]
                return forward[after] + tail, len(forward) + len(backward)
            queue.append((after, mine, theirs))


def main() -> None:
    scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
    rng = random.Random(9)
    lengths: Counter[int] = Counter()
    visited = 0
    for _ in range(max(1, int(85 * scale))):
        cube = reduce(turn, rng.choices(list(MOVES.values()), k=14), SOLVED)
        solution, states = solve(cube)
        assert reduce(turn, (MOVES[name] for name in solution), cube) == SOLVED
        lengths[len(solution)] += 1
        visited += states
    print(visited, "states visited; last solution:", *solution)
    print(*(f"{length}:{count}" for length, count in sorted(lengths.items())))


if __name__ == "__main__":
    main()
