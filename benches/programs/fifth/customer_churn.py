"""Follows subscribers by cohort and plan, with Kaplan-Meier curves and bootstrap intervals."""

import random
import sys
from collections import Counter, defaultdict, namedtuple
from datetime import date, timedelta
from itertools import groupby
from operator import attrgetter

scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
random.seed(2024)

Customer = namedtuple("Customer", "plan signup weeks churned")
TODAY = date(2024, 12, 31)
HAZARD = {"basic": 0.030, "family": 0.014, "student": 0.045}

# make up the export
customers = []
for _ in range(int(25000 * scale)):
    plan = random.choice(list(HAZARD))
    signup = TODAY - timedelta(days=random.randint(30, 720))
    observed = (TODAY - signup).days // 7
    weeks = 1
    while weeks < observed and random.random() > HAZARD[plan] * (2 if weeks < 5 else 1):
        weeks += 1
    customers.append(Customer(plan, signup, weeks, weeks < observed))

# retention by quarter of signup
cohorts = defaultdict(Counter)
for c in customers:
    quarter = f"{c.signup.year}Q{(c.signup.month - 1) // 3 + 1}"
    for week in range(0, c.weeks, 4):
        cohorts[quarter][week] += 1
print({q: round(row[12] / row[0], 2) for q, row in sorted(cohorts.items())})


def kaplan_meier(rows):
    at_risk = len(rows)
    survival = 1.0
    curve = {}
    by_weeks = attrgetter("weeks")
    for week, group in groupby(sorted(rows, key=by_weeks), key=by_weeks):
        outcomes = [row.churned for row in group]
        survival *= 1 - sum(outcomes) / at_risk
        at_risk -= len(outcomes)
        curve[week] = survival
    return curve


def mean_lifetime(curve, horizon=52):
    area, level = 0.0, 1.0
    for week in range(horizon):
        level = curve.get(week, level)
        area += level
    return area


# how sure are we about each plan?
for plan in HAZARD:
    subset = [c for c in customers if c.plan == plan]
    estimates = []
    for _ in range(80):
        resample = [subset[int(random.random() * len(subset))] for _ in subset]
        estimates.append(mean_lifetime(kaplan_meier(resample)))
    estimates.sort()
    point = mean_lifetime(kaplan_meier(subset))
    print(f"{plan:<8} n={len(subset):,} {point:.2f} weeks ({estimates[2]:.2f}-{estimates[-3]:.2f})")
