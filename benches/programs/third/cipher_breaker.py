"""Breaks Vigenere ciphers with the index of coincidence and letter frequencies."""

import random
import sys
from string import ascii_lowercase

SAMPLE = """When the harbour froze in the last week of January, the fishermen walked out to their
boats and stood about on the ice, talking of other winters. Nobody could remember a quieter
morning. The baker brought down a basket of warm rolls, and six children from the village school
followed her with a jug of coffee, which was cold long before it reached the end of the pier."""


def shift_text(text, key, direction):
    result = ""
    position = 0
    for char in text:
        if char.isalpha():
            base = ord("A") if char.isupper() else ord("a")
            shift = ord(key[position % len(key)]) - ord("a")
            result += chr((ord(char) - base + direction * shift) % 26 + base)
            position += 1
        else:
            result += char
    return result


def letter_counts(letters):
    counts = {}
    for letter in letters:
        counts[letter] = counts.get(letter, 0) + 1
    return counts


def guess_key_length(letters):
    for length in range(1, 13):
        matches = pairs = 0
        for start in range(length):
            column = letters[start::length]
            pairs += len(column) * (len(column) - 1)
            for count in letter_counts(column).values():
                matches += count * (count - 1)
        if matches / pairs > 0.06:
            return length
    return None


def guess_shift(column, english):
    counts = letter_counts(column)
    best_shift, best_score = 0, float("inf")
    for shift in range(26):
        score = 0.0
        for index, letter in enumerate(ascii_lowercase):
            expected = english[letter] * len(column)
            observed = counts.get(ascii_lowercase[(index + shift) % 26], 0)
            score += (observed - expected) ** 2 / expected
        if score < best_score:
            best_shift, best_score = shift, score
    return ascii_lowercase[best_shift]


def crack(secret, english):
    letters = "".join(char for char in secret.lower() if char.isalpha())
    length = guess_key_length(letters)
    if length is None:
        return None
    key = "".join(guess_shift(letters[start::length], english) for start in range(length))
    return shift_text(secret, key, -1)


def main(scale):
    rng = random.Random(42)
    counts = letter_counts(char for char in SAMPLE.lower() if char.isalpha())
    total = sum(counts.values())
    english = {letter: counts.get(letter, 0.5) / total for letter in ascii_lowercase}
    outcomes = {"broken": 0, "garbled": 0, "no key length": 0}
    for _ in range(max(1, round(600 * scale))):
        message = " ".join(rng.choices(SAMPLE.split(), k=rng.randint(60, 200)))
        key = "".join(rng.choices(ascii_lowercase, k=rng.randint(3, 10)))
        guess = crack(shift_text(message, key, 1), english)
        if guess is None:
            outcomes["no key length"] += 1
        else:
            outcomes["broken" if guess == message else "garbled"] += 1
    print(outcomes)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
