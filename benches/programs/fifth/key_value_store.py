"""Serves reads and writes from a log-structured store with Bloom filters and compaction."""

import heapq
import random
import sys
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator

Entry = tuple[str, str | None]


def probes(key: str, size: int) -> Iterator[int]:
    digest = 0x811C9DC5
    for byte in key.encode():
        digest = ((digest ^ byte) * 0x01000193) & 0xFFFFFFFF
    for i in range(3):
        yield (digest + i * (digest >> 15)) % size


class Segment:
    __slots__ = ("bits", "entries", "keys")

    def __init__(self, entries: list[Entry]) -> None:
        self.entries = entries
        self.keys = [key for key, _ in entries]
        self.bits = bytearray(len(entries) + 1)
        for key in self.keys:
            for bit in probes(key, 8 * len(self.bits)):
                self.bits[bit >> 3] |= 1 << (bit & 7)

    def might_hold(self, key: str) -> bool:
        return all(self.bits[b >> 3] >> (b & 7) & 1 for b in probes(key, 8 * len(self.bits)))


class Store:
    def __init__(self, *, flush_at: int = 200, max_segments: int = 5) -> None:
        self._flush_at = flush_at
        self._max_segments = max_segments
        self._memtable: dict[str, str | None] = {}
        self._segments: list[Segment] = []
        self.metrics: Counter[str] = Counter()

    def __setitem__(self, key: str, value: str | None) -> None:
        self._memtable[key] = value
        if len(self._memtable) >= self._flush_at:
            self._segments.insert(0, Segment(sorted(self._memtable.items())))
            self._memtable.clear()
            if len(self._segments) > self._max_segments:
                self._segments = [Segment(list(self._merged()))]
                self.metrics["compactions"] += 1

    def __getitem__(self, key: str) -> str:
        value = self._memtable[key] if key in self._memtable else self._search(key)
        if value is None:
            raise KeyError(key)
        return value

    def _search(self, key: str) -> str | None:
        for segment in self._segments:
            if not segment.might_hold(key):
                continue
            index = bisect_left(segment.keys, key)
            if index < len(segment.keys) and segment.keys[index] == key:
                return segment.entries[index][1]
            self.metrics["false_positives"] += 1
        return None

    def _merged(self) -> Iterator[Entry]:
        previous = None
        runs = (segment.entries for segment in self._segments)
        for key, value in heapq.merge(*runs, key=lambda entry: entry[0]):
            if key != previous and value is not None:
                yield key, value
            previous = key


def main(scale: float) -> None:
    rng = random.Random(11)
    store = Store()
    for request in range(int(160000 * scale)):
        key = f"user:{int(3000 * rng.random() ** 2):05d}"
        roll = rng.random()
        if roll < 0.45:
            store[key] = f"revision-{request}" if roll > 0.05 else None
            continue
        try:
            store.metrics["bytes_read"] += len(store[key])
        except KeyError:
            store.metrics["not_found"] += 1
    print(sorted(store.metrics.items()))


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
