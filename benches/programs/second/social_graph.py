"""Ranks the members of a network, finds its communities with union-find, and counts triangles."""

import random
import sys

scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
rng = random.Random(30)

members = [f"user{n}" for n in range(1500)]
follows = {name: [] for name in members}
for position, name in enumerate(members):
    for _ in range(rng.randint(1, 9)):
        other = members[(position + int(rng.expovariate(0.05)) + 1) % len(members)]
        if other not in follows[name]:
            follows[name].append(other)


def find(name):
    while parent[name] != name:
        parent[name] = parent[parent[name]]
        name = parent[name]
    return name


rank = {name: 1 / len(members) for name in members}
groups = triangles = 0
for day in range(max(1, round(120 * scale))):
    updated = dict.fromkeys(members, 0.15 / len(members))
    for name, targets in follows.items():
        share = 0.85 * rank[name] / len(targets)
        for target in targets:
            updated[target] += share
    rank = updated

    parent = {name: name for name in members}
    for name, targets in follows.items():
        for target in targets[: 1 + day % 2]:
            parent[find(name)] = find(target)
    groups += len({find(name) for name in members})

    for targets in follows.values():
        for friend in targets:
            for third in follows[friend]:
                if third in targets:
                    triangles += 1

best = max(rank, key=rank.get)
print(best, f"{rank[best]:.6f}", groups, triangles)
