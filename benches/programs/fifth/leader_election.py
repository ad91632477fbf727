"""Elects leaders in a cluster whose network loses messages and whose servers crash."""

import random
import sys
from collections import defaultdict
from dataclasses import dataclass
from enum import Enum

Role = Enum("Role", "FOLLOWER CANDIDATE LEADER")
SIZE = 7


@dataclass(slots=True)
class Message:
    sender: int
    term: int


class RequestVote(Message):
    pass


class Vote(Message):
    pass


class Heartbeat(Message):
    pass


class Server:
    def __init__(self, ident, rng):
        self.ident = ident
        self.rng = rng
        self.term = self.asleep_until = 0
        self.role = Role.FOLLOWER
        self.voted_for = None
        self.votes = set()
        self.wait(0)

    def wait(self, now):
        self.deadline = now + self.rng.randint(10, 20)

    def broadcast(self, kind):
        return [(peer, kind(self.ident, self.term)) for peer in range(SIZE) if peer != self.ident]

    def tick(self, now):
        if self.role is Role.LEADER:
            return self.broadcast(Heartbeat) if now % 3 == 0 else []
        if now < self.deadline:
            return []
        self.term += 1
        self.role, self.voted_for, self.votes = Role.CANDIDATE, self.ident, {self.ident}
        self.wait(now)
        return self.broadcast(RequestVote)

    def handle(self, message, now):
        if message.term > self.term:
            self.term, self.role, self.voted_for = message.term, Role.FOLLOWER, None
        match message:
            case Message(term=term) if term < self.term:
                pass
            case Heartbeat():
                self.role = Role.FOLLOWER
                self.wait(now)
            case RequestVote(sender) if self.voted_for in (None, sender):
                self.voted_for = sender
                self.wait(now)
                return [(sender, Vote(self.ident, self.term))]
            case Vote(sender) if self.role is Role.CANDIDATE:
                self.votes.add(sender)
                if len(self.votes) > SIZE // 2:
                    self.role = Role.LEADER
        return []


def simulate(ticks, loss):
    rng = random.Random(2014)
    servers = [Server(i, rng) for i in range(SIZE)]
    in_flight = defaultdict(list)
    leaders = {}
    for now in range(ticks):
        if rng.random() < 0.02:
            rng.choice(servers).asleep_until = now + 40
        outbox = []
        for target, message in in_flight.pop(now, ()):
            if servers[target].asleep_until <= now:
                outbox.extend(servers[target].handle(message, now))
        for server in servers:
            if server.asleep_until <= now:
                outbox += server.tick(now)
            if server.role is Role.LEADER:
                first = leaders.setdefault(server.term, server.ident)
                assert first == server.ident, "two leaders in one term"
        for envelope in outbox:
            if rng.random() >= loss:
                in_flight[now + rng.randint(1, 4)].append(envelope)
    return len(leaders), max(server.term for server in servers)


if __name__ == "__main__":
    scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
    for loss in (0.0, 0.15, 0.4):
        elected, terms = simulate(int(80000 * scale), loss)
        print(f"loss {loss:.0%}: {elected} leaders in {terms} terms")
