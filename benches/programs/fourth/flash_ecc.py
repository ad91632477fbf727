"""Models a worn flash chip: whitens pages, adds Hamming codes, flips bits and repairs them."""

import sys

MASK32 = 0xFFFFFFFF
PAGE_SIZE = 256
DATA_POSITIONS = [p for p in range(1, 22) if p & (p - 1)]


class XorShift:
    def __init__(self, seed):
        self.state = seed

    def next(self):
        x = self.state
        x ^= (x << 13) & MASK32
        x ^= x >> 17
        x ^= (x << 5) & MASK32
        self.state = x
        return x


def parity(x):
    for shift in (16, 8, 4, 2, 1):
        x ^= x >> shift
    return x & 1


def whiten(page, lfsr):
    out = bytearray(page)
    for i in range(len(out)):
        for _ in range(8):
            lfsr = (lfsr >> 1) ^ (-(lfsr & 1) & 0xB400)
        out[i] ^= lfsr & 0xFF
    return out


def syndrome(code):
    result = 0
    while code:
        lowest = code & -code
        result ^= lowest.bit_length() - 1
        code ^= lowest
    return result


def encode(word):
    code = 0
    for bit, position in enumerate(DATA_POSITIONS):
        code |= (word >> bit & 1) << position
    check = syndrome(code)
    for bit in range(5):
        if check & (1 << bit):
            code |= 1 << (1 << bit)
    return code | parity(code)


def decode(code):
    """Returns the word and the number of bad bits, of which only one can be repaired."""
    where = syndrome(code)
    errors = 0
    if parity(code):
        code ^= 1 << where
        errors = 1
    elif where:
        errors = 2
    word = 0
    for position in reversed(DATA_POSITIONS):
        word = word << 1 | code >> position & 1
    return word, errors


def main(scale):
    rng = XorShift(0xC0FFEE)
    counts = [0, 0, 0]
    intact = 0
    for number in range(max(1, round(850 * scale))):
        page = bytes(rng.next() >> 24 for _ in range(PAGE_SIZE))
        seed = (number * 0x9E37 | 1) & 0xFFFF
        raw = whiten(page, seed)
        cells = [encode(raw[i] | raw[i + 1] << 8) for i in range(0, PAGE_SIZE, 2)]
        for _ in range(rng.next() & 15):
            cells[rng.next() % len(cells)] ^= 1 << rng.next() % 22
        read = bytearray()
        for cell in cells:
            word, errors = decode(cell)
            counts[errors] += 1
            read += word.to_bytes(2, "little")
        intact += whiten(read, seed) == page
    print(f"clean {counts[0]} repaired {counts[1]} lost {counts[2]}, {intact} pages intact")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
