"""Compares revisions of a document and looks up close words with difflib."""

import difflib
import random
import sys


def revise(rng, lines, words):
    revised = list(lines)
    for _ in range(12):
        at = rng.randrange(len(revised))
        revised[at] = revised[at].replace(rng.choice(revised[at].split()), rng.choice(words))
        revised.insert(rng.randrange(len(revised)), revised.pop(rng.randrange(len(revised))))
    return revised


def main(scale):
    rng = random.Random(4)
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(3, 9))) for _ in range(400)]
    lines = [" ".join(rng.choices(words, k=9)) for _ in range(200)]
    changed = matched = close = 0
    for _ in range(max(1, round(100 * scale))):
        revised = revise(rng, lines, words)
        changed += sum(line[0] != " " for line in difflib.ndiff(lines, revised))
        matcher = difflib.SequenceMatcher(None, "".join(lines[:8]), "".join(revised[:8]), False)
        matched += sum(block.size for block in matcher.get_matching_blocks())
        for word in rng.sample(words, 4):
            close += len(difflib.get_close_matches(word[1:] + "e", words))
    print(changed, matched, close)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
