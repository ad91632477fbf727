"""Grows decision trees on bootstrap samples and lets them vote."""

import random
import sys


def gini(positives, size):
    share = positives / size
    return 2 * share * (1 - share)


def best_split(rows):
    total = sum(row[-1] for row in rows)
    best = (gini(total, len(rows)), None, None)
    for feature in range(len(rows[0]) - 1):
        ordered = sorted(rows, key=lambda row: row[feature])
        positives = 0
        for size, row in enumerate(ordered[:-1], start=1):
            positives += row[-1]
            if row[feature] == ordered[size][feature]:
                continue
            rest = len(rows) - size
            score = (size * gini(positives, size) + rest * gini(total - positives, rest)) / len(
                rows
            )
            if score < best[0]:
                best = (score, feature, row[feature])
    return best[1:]


def grow(rows, depth):
    feature, limit = best_split(rows) if depth and len(rows) > 4 else (None, None)
    if feature is None:
        return round(sum(row[-1] for row in rows) / len(rows))
    return {
        "feature": feature,
        "limit": limit,
        "low": grow([row for row in rows if row[feature] <= limit], depth - 1),
        "high": grow([row for row in rows if row[feature] > limit], depth - 1),
    }


def predict(tree, row):
    while isinstance(tree, dict):
        tree = tree["low"] if row[tree["feature"]] <= tree["limit"] else tree["high"]
    return tree


def main(scale):
    rng = random.Random(28)
    rows = []
    for _ in range(1500):
        x = [rng.random() for _ in range(5)]
        rows.append((*x, int(x[0] * x[1] + 0.3 * x[2] + 0.2 * rng.random() > 0.5)))
    train, test = rows[:800], rows[800:]
    forest = [grow(rng.choices(train, k=800), 7) for _ in range(max(1, round(80 * scale)))]
    right = 0
    for row in test:
        votes = sum(predict(tree, row) for tree in forest)
        right += (2 * votes > len(forest)) == row[-1]
    print(right, "of", len(test))


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
