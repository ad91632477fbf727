"""Matches buy and sell orders by price and time, with cancellations."""

import bisect
import random
import sys
from collections import deque


class Order:
    def __init__(self, side, price, size):
        self.side = side
        self.price = price
        self.size = size


class Side:
    def __init__(self, sign):
        self.sign = sign
        self.ranks = []
        self.levels = {}

    def add(self, order):
        if order.price not in self.levels:
            self.levels[order.price] = deque()
            bisect.insort(self.ranks, order.price * self.sign)
        self.levels[order.price].append(order)

    def fills(self, incoming):
        while incoming.size and self.ranks and self.ranks[-1] >= incoming.price * self.sign:
            price = self.ranks[-1] * self.sign
            level = self.levels[price]
            resting = level[0]
            if traded := min(resting.size, incoming.size):
                resting.size -= traded
                incoming.size -= traded
                yield price, traded
            if resting.size == 0:
                level.popleft()
            if not level:
                del self.levels[price]
                self.ranks.pop()


def main(scale):
    rng = random.Random(21)
    flow = [
        (rng.choice(("buy", "sell")), 1000 + rng.randint(-15, 15), rng.randint(1, 400))
        for _ in range(10_000)
    ]
    volume = value = 0
    for _ in range(max(1, round(80 * scale))):
        book = {"buy": Side(1), "sell": Side(-1)}
        recent = deque(maxlen=20)
        for number, entry in enumerate(flow):
            order = Order(*entry)
            for price, size in book["sell" if order.side == "buy" else "buy"].fills(order):
                volume += size
                value += price * size
            if order.size:
                book[order.side].add(order)
                recent.append(order)
            if number % 7 == 0 and recent:
                recent.popleft().size = 0
    print(volume, value)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
