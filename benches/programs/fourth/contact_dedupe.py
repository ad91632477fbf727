"""Cleans up address books and finds the duplicate contacts by Soundex and Jaro similarity."""

import random
import re
import sys
from collections import defaultdict

FIRST = "maria james wei fatima olga pedro aisha thomas yuki hannah samuel priya".split()
STEMS = "ander black carl david fitz gold hart john mac nichol peter robin stein wil".split()
ENDINGS = "son berg man ley ford ton wood".split()
TITLES = ("mr", "mrs", "ms", "dr", "prof")
GROUPS = ["bfpv", "cgjkqsxz", "dt", "l", "mn", "r"]
SOUNDS = {letter: str(n) for n, group in enumerate(GROUPS, 1) for letter in group}


def messy_entry(rng):
    first, last = rng.choice(FIRST), rng.choice(STEMS) + rng.choice(ENDINGS)
    phone = f"555{sum(map(ord, first + last)) * 37 % 10000:04d}"
    if rng.random() < 0.3:
        at = rng.randrange(1, len(last) - 1)
        last = last[:at] + last[at + 1] + last[at] + last[at + 2 :]
    name = rng.choice([f"{first} {last}", f"{last},  {first}", f"Dr. {first} {last}"])
    phone = rng.choice([phone, f"{phone[:3]}-{phone[3:]}", f"+1 ({phone[:3]}) {phone[3:]}"])
    return f" {name.upper() if rng.random() < 0.2 else name.title()} ; {phone}"


def clean(entry):
    name, _, phone = entry.partition(";")
    if "," in name:
        name = " ".join(reversed(name.split(",")))
    words = [word for word in re.sub(r"[^a-z ]", "", name.lower()).split() if word not in TITLES]
    return " ".join(words), "".join(c for c in phone if c.isdigit())[-7:]


def soundex(word):
    code = word[0].upper()
    previous = SOUNDS.get(word[0], "")
    for letter in word[1:]:
        digit = SOUNDS.get(letter, "")
        if digit and digit != previous:
            code += digit
        if letter not in "hw":
            previous = digit
    return code[:4].ljust(4, "0")


def jaro(a, b):
    if a == b:
        return 1.0
    reach = max(len(a), len(b)) // 2 - 1
    taken = [False] * len(b)
    shared = ""
    for i, letter in enumerate(a):
        for j in range(max(0, i - reach), min(len(b), i + reach + 1)):
            if not taken[j] and b[j] == letter:
                taken[j] = True
                shared += letter
                break
    if not shared:
        return 0.0
    in_b = [letter for letter, used in zip(b, taken) if used]
    swaps = sum(x != y for x, y in zip(shared, in_b)) // 2
    m = len(shared)
    return (m / len(a) + m / len(b) + (m - swaps) / m) / 3


def dedupe(entries):
    blocks = defaultdict(list)
    for entry in entries:
        name, phone = clean(entry)
        block = blocks[soundex(name.split()[-1])]
        for known_name, known_phone in block:
            if jaro(name, known_name) > (0.85 if phone == known_phone else 0.97):
                break
        else:
            block.append((name, phone))
    return [name for block in blocks.values() for name, _ in block]


def main(scale):
    rng = random.Random(411)
    read = kept = 0
    for _ in range(max(1, round(80 * scale))):
        book = [messy_entry(rng) for _ in range(400)]
        names = dedupe(book)
        read += len(book)
        kept += len(names)
    print(f"kept {kept} of {read} contacts, the last book ends with {max(names).title()}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
