"""Replays memory accesses through two levels of set-associative write-back cache."""

import random
import sys

LINE_BITS = 6


class Memory:
    def __init__(self, latency):
        self.latency = latency
        self.writes = 0

    def access(self, address, write=False):
        if write:
            self.writes += 1
        return self.latency


class Line:
    __slots__ = ("tag", "dirty", "last_used")

    def __init__(self):
        self.tag = None
        self.dirty = False
        self.last_used = 0


class Cache:
    def __init__(self, sets, ways, latency, below):
        self.sets = [[Line() for _ in range(ways)] for _ in range(sets)]
        self.latency = latency
        self.below = below
        self.clock = 0
        self.misses = 0

    def access(self, address, write=False):
        self.clock += 1
        tag, index = divmod(address >> LINE_BITS, len(self.sets))
        cycles = self.latency
        for line in self.sets[index]:
            if line.tag == tag:
                break
        else:
            self.misses += 1
            line = self._evict(index)
            line.tag = tag
            cycles += self.below.access(address)
        line.last_used = self.clock
        if write:
            line.dirty = True
        return cycles

    def _evict(self, index):
        victim = min(self.sets[index], key=lambda line: line.last_used)
        if victim.dirty:
            block = victim.tag * len(self.sets) + index
            self.below.access(block << LINE_BITS, write=True)
            victim.dirty = False
        return victim

    @property
    def miss_rate(self):
        return self.misses / self.clock


def make_trace(rng, length):
    trace = []
    while len(trace) < length:
        base = rng.randrange(1 << 19)
        kind = rng.random()
        if kind < 0.5:
            for offset in range(0, 512, 8):
                trace.append((base + offset, False))
                trace.append((base + 0x8000 + offset, True))
        elif kind < 0.7:
            trace.extend((base + row * 1024, False) for row in range(32))
        else:
            trace.extend((rng.randrange(1 << 14), rng.random() < 0.3) for _ in range(100))
    return trace


def main(scale):
    trace = make_trace(random.Random(32), max(1, round(380_000 * scale)))
    for ways in (1, 2, 4, 8):
        memory = Memory(latency=200)
        level2 = Cache(sets=512, ways=8, latency=12, below=memory)
        level1 = Cache(sets=512 // ways, ways=ways, latency=4, below=level2)
        cycles = 0
        for address, write in trace:
            cycles += level1.access(address, write)
        print(f"{ways}-way {level1.miss_rate:.2%} {level2.miss_rate:.2%}", cycles, memory.writes)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
