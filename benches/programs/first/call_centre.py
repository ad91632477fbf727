"""Simulates a call centre as discrete events: arrivals, a waiting line, impatient callers."""

import heapq
import random
import sys
from collections import deque
from dataclasses import dataclass


@dataclass(slots=True)
class Call:
    arrived: float
    patience: float
    length: float


class Simulation:
    def __init__(self, agents, rng):
        self.rng = rng
        self.now = 0.0
        self.events = []
        self.sequence = 0
        self.idle = agents
        self.line = deque()
        self.served = self.abandoned = 0
        self.waited = 0.0

    def schedule(self, delay, action):
        self.sequence += 1
        heapq.heappush(self.events, (self.now + delay, self.sequence, action))

    def arrive(self):
        self.line.append(Call(self.now, self.rng.uniform(1, 6), self.rng.expovariate(0.25)))
        self.schedule(self.rng.expovariate(3.0), self.arrive)
        self.dispatch()

    def hang_up(self):
        self.idle += 1
        self.served += 1
        self.dispatch()

    def dispatch(self):
        while self.idle and self.line:
            call = self.line.popleft()
            wait = self.now - call.arrived
            if wait > call.patience:
                self.abandoned += 1
                continue
            self.idle -= 1
            self.waited += wait
            self.schedule(call.length, self.hang_up)

    def run(self, until):
        self.schedule(0.0, self.arrive)
        while self.now < until:
            self.now, _, action = heapq.heappop(self.events)
            action()


def main(scale):
    for agents in (10, 12, 14):
        simulation = Simulation(agents, random.Random(13))
        simulation.run(max(1, round(55_000 * scale)))
        print(agents, simulation.served, simulation.abandoned, f"{simulation.waited:.2f}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
