"""Trains a hidden Markov model on a made-up corpus and tags parts of speech with Viterbi."""

import math
import random
import sys
from collections import Counter, defaultdict

LEXICON = {
    "DET": "the a that this every some",
    "ADJ": "old light fast green round well kind",
    "NOUN": "dog man light watch book can park round well kind fly duck",
    "VERB": "watch book can park light man fly duck like sees",
    "ADV": "fast well often round never that",
    "PREP": "in on like round with by",
    "PRON": "she they that this some it",
}
FOLLOWERS = {
    "START": "DET DET PRON NOUN",
    "DET": "NOUN NOUN ADJ",
    "ADJ": "NOUN NOUN ADJ",
    "NOUN": "VERB VERB PREP NOUN",
    "VERB": "DET DET ADV PREP PRON",
    "ADV": "PREP ADJ VERB",
    "PREP": "DET DET NOUN PRON",
    "PRON": "VERB VERB ADV",
}


class Tagger:
    def __init__(self, corpus):
        self.transitions = defaultdict(Counter)
        self.emissions = defaultdict(Counter)
        self.totals = Counter(START=len(corpus))
        for sentence in corpus:
            previous = "START"
            for word, tag in sentence:
                self.transitions[previous][tag] += 1
                self.emissions[tag][word] += 1
                self.totals[tag] += 1
                previous = tag
        self.tags = sorted(self.emissions)
        self.log_move = {
            (a, b): self.log_chance(self.transitions, a, b) for a in self.totals for b in self.tags
        }

    def log_chance(self, table, tag, outcome):
        return round(1000 * math.log((table[tag][outcome] + 0.1) / (self.totals[tag] + 5)))

    def tag(self, words):
        scores = {"START": 0}
        pointers = []
        for word in words:
            new_scores, came_from = {}, {}
            for tag in self.tags:
                best = -math.inf
                for previous, score in scores.items():
                    candidate = score + self.log_move[previous, tag]
                    if candidate > best:
                        best = candidate
                        came_from[tag] = previous
                new_scores[tag] = best + self.log_chance(self.emissions, tag, word)
            scores = new_scores
            pointers.append(came_from)
        path = [max(scores, key=scores.get)]
        for came_from in reversed(pointers[1:]):
            path.append(came_from[path[-1]])
        return path[::-1]


def make_sentence(rng):
    sentence = []
    tag = "START"
    for _ in range(rng.randint(5, 20)):
        tag = rng.choice(FOLLOWERS[tag].split())
        sentence.append((rng.choice(LEXICON[tag].split()), tag))
    return sentence


def main(scale):
    rng = random.Random(37)
    tagger = Tagger([make_sentence(rng) for _ in range(500)])
    mistakes = Counter()
    seen = 0
    for _ in range(max(1, round(8000 * scale))):
        words, truth = zip(*make_sentence(rng))
        seen += len(words)
        for wanted, got in zip(truth, tagger.tag(words)):
            if wanted != got:
                mistakes[f"{wanted} as {got}"] += 1
    print(mistakes.total(), "mistakes in", seen, "words:", mistakes.most_common(3))


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
