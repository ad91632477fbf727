"""Builds a Huffman code for a text, packs the text into bytes and unpacks it again."""

import heapq
import random
import sys
from collections import Counter


class Node:
    def __init__(self, weight, symbol=None, left=None, right=None):
        self.weight = weight
        self.symbol = symbol
        self.left = left
        self.right = right

    def __lt__(self, other):
        return self.weight < other.weight


def build_tree(text):
    heap = [Node(count, symbol) for symbol, count in Counter(text).items()]
    heapq.heapify(heap)
    while len(heap) > 1:
        a, b = heapq.heappop(heap), heapq.heappop(heap)
        heapq.heappush(heap, Node(a.weight + b.weight, None, a, b))
    return heap[0]


def codes(node, bits=0, length=0):
    if node.symbol is not None:
        yield node.symbol, (bits, length)
    else:
        yield from codes(node.left, bits << 1, length + 1)
        yield from codes(node.right, bits << 1 | 1, length + 1)


def encode(text, table):
    out = bytearray()
    pending = filled = 0
    for symbol in text:
        bits, length = table[symbol]
        pending = pending << length | bits
        filled += length
        while filled >= 8:
            filled -= 8
            out.append(pending >> filled)
            pending &= (1 << filled) - 1
    out.append(pending << (8 - filled))
    return bytes(out)


def decode(data, root, size):
    symbols = []
    node = root
    for byte in data:
        for shift in range(7, -1, -1):
            node = node.right if byte >> shift & 1 else node.left
            if node.symbol is not None:
                symbols.append(node.symbol)
                node = root
    return "".join(symbols[:size])


def main(scale):
    rng = random.Random(3)
    text = "".join(rng.choices(" etaoinshrdlucmfwypvbgkq", range(48, 0, -2), k=30_000))
    packed = 0
    for turn in range(max(1, round(60 * scale))):
        message = text[turn * 7 % 1000 :]
        root = build_tree(message)
        data = encode(message, dict(codes(root)))
        assert decode(data, root, len(message)) == message
        packed += len(data)
    print(packed)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
