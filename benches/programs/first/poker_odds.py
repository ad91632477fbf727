"""Deals poker hands and ranks them, to estimate how often each kind comes up."""

import random
import sys
from collections import Counter, namedtuple
from itertools import combinations

Card = namedtuple("Card", "rank suit")
DECK = [Card(rank, suit) for rank in range(2, 15) for suit in "cdhs"]
SHAPES = {(4, 1): 7, (3, 2): 6, (3, 1, 1): 3, (2, 2, 1): 2, (2, 1, 1, 1): 1}


def strength(hand):
    counts = {}
    for card in hand:
        counts[card.rank] = counts.get(card.rank, 0) + 1
    groups = sorted(((count, rank) for rank, count in counts.items()), reverse=True)
    ranks = [rank for _, rank in groups]
    if len(groups) < 5:
        return SHAPES[tuple(count for count, _ in groups)], ranks
    if ranks == [14, 5, 4, 3, 2]:
        ranks = [5, 4, 3, 2, 1]
    flush = all(card.suit == hand[0].suit for card in hand)
    straight = ranks[0] - ranks[4] == 4
    if straight and flush:
        return 8, ranks
    return (5 if flush else 4 if straight else 0), ranks


def main(scale):
    rng = random.Random(17)
    seen = Counter()
    for _ in range(max(1, round(18_000 * scale))):
        best = max(strength(hand) for hand in combinations(rng.sample(DECK, 7), 5))
        seen[best[0]] += 1
    print(sorted(seen.items()))


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
