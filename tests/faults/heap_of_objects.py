"""`heapq` makes the same comparisons in the same order, and notices one that changes the heap."""

import heapq
import zlib

log = []
heap = []


class Job:
    def __init__(self, rank):
        self.rank = rank

    def __lt__(self, other):
        log.append((self.rank, other.rank))
        if len(log) % 997 == 0:
            heap.pop()
        if len(log) % 1009 == 0:
            raise KeyError(self.rank)
        return self.rank < other.rank

    def __del__(self):
        log.append(self.rank)


def main(n):
    for i in range(n):
        try:
            if i % 7 == 3:
                log.append(heapq.heapreplace(heap, Job(i * 13 % 101)).rank)
            elif i % 200 < 90:
                heapq.heappush(heap, Job(i * 37 % 101))
            else:
                log.append(heapq.heappop(heap).rank)
        except (IndexError, KeyError, RuntimeError) as error:
            log.append(repr(error))


main(20000)
print(len(log), zlib.crc32(repr(log).encode()), sorted({e for e in log if type(e) is str})[-1])
