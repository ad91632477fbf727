"""Counts council elections by single transferable vote, district by district."""

import random
import sys

PARTIES = {"Red": -0.7, "Green": -0.4, "Amber": 0.0, "Blue": 0.45, "Purple": 0.8}
SEATS = 4


def cast_ballots(rng, candidates, voters):
    mood = rng.uniform(-0.3, 0.3)
    ballots = []
    for _ in range(voters):
        leaning = mood + rng.uniform(-0.9, 0.9)
        dislike = {}
        for name, party in candidates.items():
            dislike[name] = abs(PARTIES[party] - leaning) + 0.5 * rng.random()
        ranking = sorted(dislike, key=dislike.get)
        ballots.append({"ranking": ranking[: rng.randint(3, 10)], "weight": 10000})
    return ballots


def make_piles(ballots, hopeful):
    piles = {name: [] for name in hopeful}
    for ballot in ballots:
        for name in ballot["ranking"]:
            if name in piles:
                piles[name].append(ballot)
                break
    return piles


def count(ballots, candidates):
    quota = len(ballots) * 10000 // (SEATS + 1) + 1
    hopeful = list(candidates)
    elected = []
    rounds = 0
    while len(elected) < SEATS:
        if len(hopeful) + len(elected) == SEATS:
            elected.extend(hopeful)
            break
        rounds += 1
        piles = make_piles(ballots, hopeful)
        totals = {name: sum(b["weight"] for b in pile) for name, pile in piles.items()}
        leader = max(hopeful, key=totals.get)
        if totals[leader] >= quota:
            surplus = totals[leader] - quota
            for ballot in piles[leader]:
                ballot["weight"] = ballot["weight"] * surplus // totals[leader]
            elected.append(leader)
            hopeful.remove(leader)
        else:
            hopeful.remove(min(hopeful, key=totals.get))
    return elected, rounds


def main(scale):
    rng = random.Random(31)
    candidates = {f"{party} {n}": party for party in PARTIES for n in (1, 2, 3)}
    council = dict.fromkeys(PARTIES, 0)
    all_rounds = 0
    for _ in range(max(1, round(85 * scale))):
        elected, rounds = count(cast_ballots(rng, candidates, 2000), candidates)
        all_rounds += rounds
        for name in elected:
            council[candidates[name]] += 1
    print(council, all_rounds, "rounds")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
