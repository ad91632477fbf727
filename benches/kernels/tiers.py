"""Small programs of different characters. benches/tiers.rs times them."""

from collections import deque
from collections.abc import Iterator
from itertools import repeat


def integers(steps: int) -> int:
    state = 1
    for step in range(steps):
        state = (state * 31 + step) % 1_000_003
    return state


def floats(steps: int) -> float:
    position, speed = 1.0, 0.0
    for _ in range(steps):
        speed -= position * 0.001
        position += speed * 0.001
    return position


def lists(steps: int) -> int:
    bins = [0] * 64
    for step in range(steps):
        bins[step * 7 % 64] += 1
    return max(bins)


def dicts(steps: int) -> int:
    words = ["for", "while", "if", "else", "def"]
    counts: dict[str, int] = {}
    for step in range(steps):
        word = words[step % 5]
        counts[word] = counts.get(word, 0) + 1
    return len(counts)


class Account:
    def __init__(self) -> None:
        self.balance = 0

    def deposit(self, amount: int) -> None:
        self.balance += amount


def methods(steps: int) -> int:
    account = Account()
    for step in range(steps):
        account.deposit(step & 15)
    return account.balance


def squares(steps: int) -> Iterator[int]:
    for step in range(steps):
        yield step * step % 1000


def generators(steps: int) -> int:
    return sum(square for square in squares(steps) if square & 1)


def short_loop(items: list[int]) -> int:
    total = 0
    for item in items:
        total += item
    return total


def crossings(steps: int) -> int:
    """Call a loop of two items from C, so that each call enters native code and leaves it."""
    return deque(map(short_loop, repeat([1, 2], steps)), maxlen=1).pop()


def compile_one(statements: int) -> None:
    """Make a new loop of this many branching statements, and run it until it is compiled."""
    body = "".join(
        f"        total = (total + items[i % 8] * {n + 2}) % 65521 if i & 1 else total + {n}\n"
        for n in range(statements)
    )
    names = {}
    exec(f"def loop(items):\n    total = 0\n    for i in range(3000):\n{body}", names)
    names["loop"](list(range(8)))
