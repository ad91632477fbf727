"""Recommends films from the ratings of like-minded viewers, kept in a dictionary of dicts."""

import heapq
import math
import random
import sys
from operator import itemgetter

GENRES = ["comedy", "drama", "horror", "western", "musical"]
FILMS = [(f"{genre} {n}", genre) for genre in GENRES for n in range(1, 25)]


def new_viewer(rng):
    taste = {genre: rng.uniform(1.5, 4.5) for genre in GENRES}
    ratings = {}
    for title, genre in rng.sample(FILMS, rng.randint(15, 60)):
        ratings[title] = min(5, max(1, round(taste[genre] + rng.uniform(-1, 1))))
    return ratings


def pearson(mine, theirs):
    shared = [title for title in mine if title in theirs]
    n = len(shared)
    if n < 4:
        return 0
    sum1 = sum([mine[title] for title in shared])
    sum2 = sum([theirs[title] for title in shared])
    squares1 = sum([pow(mine[title], 2) for title in shared])
    squares2 = sum([pow(theirs[title], 2) for title in shared])
    products = sum([mine[title] * theirs[title] for title in shared])
    spread = math.sqrt((n * squares1 - sum1**2) * (n * squares2 - sum2**2))
    if spread == 0:
        return 0
    return (n * products - sum1 * sum2) / spread


def predict(prefs, mine, neighbours=25):
    scores = [(pearson(mine, theirs), name) for name, theirs in prefs.items()]
    totals = {}
    weights = {}
    for similarity, name in heapq.nlargest(neighbours, scores):
        if similarity <= 0:
            continue
        for title, stars in prefs[name].items():
            if title not in mine:
                totals.setdefault(title, 0)
                totals[title] += stars * similarity
                weights.setdefault(title, 0)
                weights[title] += similarity
    return {title: total / weights[title] for title, total in totals.items()}


def main(scale):
    rng = random.Random(2006)
    prefs = {f"viewer{n}": new_viewer(rng) for n in range(250)}
    errors = []
    picks = {}
    for _ in range(max(1, round(680 * scale))):
        ratings = new_viewer(rng)
        hidden = dict(ratings.popitem() for _ in range(4))
        guesses = predict(prefs, ratings)
        for title, stars in hidden.items():
            errors.append((guesses.get(title, 3) - stars) ** 2)
        for title, _guess in sorted(guesses.items(), key=itemgetter(1), reverse=True)[:3]:
            picks[title] = picks.get(title, 0) + 1
    print(f"RMSE {math.sqrt(math.fsum(errors) / len(errors)):.4f}")
    print("most recommended:", max(picks.items(), key=itemgetter(1)))


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
