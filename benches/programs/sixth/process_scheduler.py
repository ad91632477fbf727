"""Compares operating-system scheduling policies on processes written as generators."""

import heapq
import random
import sys
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from itertools import count


def program(rng: random.Random, interactive: bool) -> Iterator[tuple[str, int]]:
    for _ in range(rng.randint(10, 40)):
        yield "cpu", rng.randint(1, 4) if interactive else rng.randint(10, 60)
        if interactive or rng.random() < 0.3:
            yield "io", rng.randint(20, 200)


class Process:
    def __init__(self, rng: random.Random) -> None:
        self.interactive = rng.random() < 0.6
        self.steps = program(rng, self.interactive)
        self.weight = rng.choice([1, 2, 4])
        self.burst = self.used = self.ready_since = 0


class Policy(ABC):
    @abstractmethod
    def add(self, process: Process) -> None: ...

    @abstractmethod
    def pick(self) -> tuple[Process, int] | None: ...


class RoundRobin(Policy):
    def __init__(self) -> None:
        self.queue: deque[Process] = deque()

    def add(self, process: Process) -> None:
        self.queue.append(process)

    def pick(self) -> tuple[Process, int] | None:
        return (self.queue.popleft(), 5) if self.queue else None


class Feedback(Policy):
    def __init__(self) -> None:
        self.levels: list[deque[Process]] = [deque() for _ in range(4)]

    def add(self, process: Process) -> None:
        self.levels[min(3, process.used // 80)].append(process)

    def pick(self) -> tuple[Process, int] | None:
        for level, queue in enumerate(self.levels):
            if queue:
                return queue.popleft(), 2 << level
        return None


class FairShare(Policy):
    def __init__(self) -> None:
        self.heap: list[tuple[float, int, Process]] = []
        self.tickets = count()

    def add(self, process: Process) -> None:
        heapq.heappush(self.heap, (process.used / process.weight, next(self.tickets), process))

    def pick(self) -> tuple[Process, int] | None:
        if not self.heap:
            return None
        return heapq.heappop(self.heap)[2], max(3, 12 // (len(self.heap) + 1))


def simulate(policy: Policy, jobs: int) -> str:
    rng = random.Random(17)
    asleep = [(pid * 450, pid, Process(rng)) for pid in range(jobs)]
    order = count(jobs)
    waited = {True: 0, False: 0}
    clock = switches = 0
    while True:
        while asleep and asleep[0][0] <= clock:
            woke, _, process = heapq.heappop(asleep)
            process.ready_since = woke
            policy.add(process)
        if (choice := policy.pick()) is None:
            if not asleep:
                break
            clock = asleep[0][0]
            continue
        process, quantum = choice
        switches += 1
        waited[process.interactive] += clock - process.ready_since
        if process.burst == 0:
            try:
                kind, length = next(process.steps)
            except StopIteration:
                continue
            if kind == "io":
                heapq.heappush(asleep, (clock + length, next(order), process))
                continue
            process.burst = length
        ran = min(quantum, process.burst)
        clock += ran
        process.burst -= ran
        process.used += ran
        process.ready_since = clock
        policy.add(process)
    return f"{switches} switches, waits {waited[True] / jobs:.1f} and {waited[False] / jobs:.1f}"


if __name__ == "__main__":
    scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
    for kind in (RoundRobin, Feedback, FairShare):
        print(kind.__name__, simulate(kind(), max(1, int(2300 * scale))))
