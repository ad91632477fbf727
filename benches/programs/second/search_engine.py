"""Indexes documents, then answers queries by merging posting lists and ranking with BM25."""

import heapq
import math
import random
import sys
from collections import defaultdict


class Index:
    def __init__(self, documents):
        self.postings = defaultdict(list)
        self.lengths = []
        for number, text in enumerate(documents):
            counts = defaultdict(int)
            for word in text.lower().split():
                counts[word] += 1
            for word, count in counts.items():
                self.postings[word].append((number, count))
            self.lengths.append(sum(counts.values()))
        self.average = sum(self.lengths) / len(self.lengths)

    def containing_both(self, first, second):
        a, b = self.postings[first], self.postings[second]
        i = j = 0
        found = []
        while i < len(a) and j < len(b):
            if a[i][0] == b[j][0]:
                found.append(a[i][0])
                i += 1
                j += 1
            elif a[i][0] < b[j][0]:
                i += 1
            else:
                j += 1
        return found

    def rank(self, words, k=1.2, b=0.75):
        scores = defaultdict(float)
        for word in words:
            postings = self.postings[word]
            rarity = math.log(1 + (len(self.lengths) - len(postings) + 0.5) / (len(postings) + 0.5))
            for number, count in postings:
                norm = 1 - b + b * self.lengths[number] / self.average
                scores[number] += rarity * count * (k + 1) / (count + k * norm)
        return heapq.nlargest(5, scores, key=scores.get)


def main(scale):
    rng = random.Random(25)
    vocabulary = [f"term{n}" for n in range(1500)]
    weights = [1 / (n + 3) for n in range(1500)]
    index = Index(
        " ".join(rng.choices(vocabulary, weights, k=rng.randint(20, 80))) for _ in range(800)
    )
    both = top = 0
    for _ in range(max(1, round(2400 * scale))):
        words = rng.sample(vocabulary[:60], 3)
        both += len(index.containing_both(*words[:2]))
        top += sum(index.rank(words))
    print(both, top)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
