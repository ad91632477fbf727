"""Analyses a drug trial's survival data with bootstrap and permutation tests."""

import random
import statistics
import sys
from itertools import groupby
from operator import itemgetter

scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
rng = random.Random(11)
RESAMPLES = max(40, int(1800 * scale))


def enrol(number: int) -> dict:
    arm = "drug" if number % 2 else "placebo"
    age = rng.randint(40, 85)
    hazard = 0.012 * 1.02 ** (age - 60) * (0.75 if arm == "drug" else 1)
    relapse, leaves = rng.expovariate(hazard), rng.uniform(30, 160)
    return {"arm": arm, "age": age, "week": int(min(relapse, leaves)), "event": relapse < leaves}


def survival_curve(rows: list[dict]) -> list[tuple[int, float]]:
    at_risk = len(rows)
    surviving = 1.0
    curve = []
    for week, group in groupby(sorted(rows, key=itemgetter("week")), itemgetter("week")):
        outcomes = [row["event"] for row in group]
        surviving *= 1 - sum(outcomes) / at_risk
        at_risk -= len(outcomes)
        curve.append((week, surviving))
    return curve


def mean_weeks(rows: list[dict], horizon: int = 104) -> float:
    area, previous, level = 0.0, 0, 1.0
    for week, surviving in survival_curve(rows):
        if week > horizon:
            break
        area += level * (week - previous)
        previous, level = week, surviving
    return area + level * (horizon - previous)


def log_rank(rows: list[dict], labels: list[str]) -> float:
    at_risk = {"drug": labels.count("drug"), "placebo": labels.count("placebo")}
    excess = variance = 0.0
    for row, label in zip(rows, labels):
        if row["event"]:
            share = at_risk["drug"] / (at_risk["drug"] + at_risk["placebo"])
            excess += (label == "drug") - share
            variance += share * (1 - share)
        at_risk[label] -= 1
    return excess**2 / variance


patients = sorted((enrol(n) for n in range(500)), key=itemgetter("week"))
drug = [p for p in patients if p["arm"] == "drug"]
placebo = [p for p in patients if p["arm"] == "placebo"]

gains = []
for _ in range(RESAMPLES):
    treated = [rng.choice(drug) for _ in drug]
    controls = [rng.choice(placebo) for _ in placebo]
    gains.append(mean_weeks(treated) - mean_weeks(controls))
low, *_, high = statistics.quantiles(gains, n=40)

arms = [p["arm"] for p in patients]
observed = log_rank(patients, arms)
as_extreme = 0
for _ in range(RESAMPLES):
    rng.shuffle(arms)
    if log_rank(patients, arms) >= observed:
        as_extreme += 1

print(f"weeks gained {mean_weeks(drug) - mean_weeks(placebo):.2f} ({low:.2f} to {high:.2f})")
print(f"log-rank {observed:.3f}, p = {(as_extreme + 1) / (RESAMPLES + 1):.4f}")
