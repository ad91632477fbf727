"""Suggests corrections by generating every single edit of a word and looking each up in a trie."""

import random
import string
import sys


class Trie:
    def __init__(self):
        self.children = {}
        self.count = 0

    def add(self, word):
        node = self
        for letter in word:
            if letter not in node.children:
                node.children[letter] = Trie()
            node = node.children[letter]
        node.count += 1

    def frequency(self, word):
        node = self
        for letter in word:
            node = node.children.get(letter)
            if node is None:
                return 0
        return node.count

    def __contains__(self, word):
        return self.frequency(word) > 0


def variants(word):
    for i in range(len(word) + 1):
        head, tail = word[:i], word[i:]
        if tail:
            yield head + tail[1:]
        if len(tail) > 1:
            yield head + tail[1] + tail[0] + tail[2:]
        for letter in string.ascii_lowercase:
            yield head + letter + tail
            if tail:
                yield head + letter + tail[1:]


def correct(word, trie):
    if word in trie:
        return word
    return max((v for v in variants(word) if v in trie), key=trie.frequency, default=word)


def main(scale):
    rng = random.Random(14)
    syllables = [c + v for c in "bdklmnprst" for v in "aeiou"]
    words = ["".join(rng.choices(syllables, k=rng.randint(2, 4))) for _ in range(6000)]
    trie = Trie()
    for word in words:
        trie.add(word)
    right = 0
    for _ in range(max(1, round(5000 * scale))):
        word = rng.choice(words)
        slip = rng.randrange(len(word))
        typed = word[:slip] + rng.choice(string.ascii_lowercase) + word[slip + 1 :]
        right += correct(typed, trie) == word
    print(right)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
