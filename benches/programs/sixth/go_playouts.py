"""Estimates a fair komi for 9x9 Go from random games, with sets of points."""

import random
import sys

SIZE = 9
EMPTY, BLACK, WHITE = 0, 1, 2
Point = tuple[int, int]
POINTS = [(row, col) for row in range(SIZE) for col in range(SIZE)]
NEIGHBOURS = {
    (row, col): [
        (r, c)
        for r, c in ((row - 1, col), (row + 1, col), (row, col - 1), (row, col + 1))
        if 0 <= r < SIZE and 0 <= c < SIZE
    ]
    for row, col in POINTS
}


class IllegalMove(Exception):
    pass


class Board:
    def __init__(self) -> None:
        self.stones = dict.fromkeys(POINTS, EMPTY)
        self.ko: Point | None = None
        self.captures = 0

    def dead_group(self, start: Point) -> set[Point]:
        colour = self.stones[start]
        group = {start}
        stack = [start]
        while stack:
            for point in NEIGHBOURS[stack.pop()]:
                if self.stones[point] == EMPTY:
                    return set()
                if self.stones[point] == colour and point not in group:
                    group.add(point)
                    stack.append(point)
        return group

    def is_eye(self, point: Point, colour: int) -> bool:
        return all(self.stones[p] == colour for p in NEIGHBOURS[point])

    def play(self, point: Point, colour: int) -> None:
        if point == self.ko:
            raise IllegalMove("ko")
        self.stones[point] = colour
        taken: set[Point] = set()
        for other in NEIGHBOURS[point]:
            if self.stones[other] == 3 - colour:
                taken |= self.dead_group(other)
        if not taken and self.dead_group(point):
            self.stones[point] = EMPTY
            raise IllegalMove("suicide")
        for other in taken:
            self.stones[other] = EMPTY
        self.captures += len(taken)
        self.ko = taken.pop() if len(taken) == 1 else None

    def area(self, colour: int) -> int:
        return sum(
            stone == colour or (stone == EMPTY and self.is_eye(point, colour))
            for point, stone in self.stones.items()
        )


def playout(rng: random.Random) -> Board:
    board = Board()
    colour, passes = BLACK, 0
    for _ in range(250):
        free = [point for point, stone in board.stones.items() if stone == EMPTY]
        while free:
            point = free.pop(rng.randrange(len(free)))
            if board.is_eye(point, colour):
                continue
            try:
                board.play(point, colour)
            except IllegalMove:
                continue
            passes = 0
            break
        else:
            passes += 1
            board.ko = None
        if passes == 2:
            break
        colour = 3 - colour
    return board


def main() -> None:
    scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
    rng = random.Random(15)
    margins = []
    captures = 0
    for _ in range(max(1, int(420 * scale))):
        board = playout(rng)
        margins.append(board.area(BLACK) - board.area(WHITE))
        captures += board.captures
    print(len(margins), "games,", captures, "stones captured")
    for komi in (0.5, 3.5, 6.5):
        print(f"komi {komi}: black wins {sum(m > komi for m in margins) / len(margins):.1%}")


if __name__ == "__main__":
    main()
