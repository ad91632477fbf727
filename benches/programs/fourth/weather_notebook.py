"""Reads weather stations' CSV files and sums up their climate, as a notebook saved to a script."""

import csv
import io
import math
import random
import statistics
import sys

scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
rng = random.Random(1961)
MONTH_DAYS = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]

# %% Make up the files
files = {}
for n in range(max(1, round(34 * scale))):
    lines = ["date,tmin,tmax,rain"]
    anomaly = 0.0
    for year in range(2005, 2020):
        for month, days in enumerate(MONTH_DAYS, 1):
            for day in range(1, days + 1):
                anomaly = 0.8 * anomaly + rng.uniform(-3, 3)
                t = 8 + n % 7 - 9 * math.cos((month + day / 30 - 1.7) * math.pi / 6) + anomaly
                rain = "NA" if rng.random() < 0.02 else f"{max(0, rng.uniform(-14, 10)):.1f}"
                lines.append(f"{year}-{month:02}-{day:02},{t - 4:.1f},{t + 5:.1f},{rain}")
    files[f"ST{n:03}"] = "\n".join(lines)

results = []
for station, text in files.items():
    # %% Load and clean
    rows = []
    for row in csv.DictReader(io.StringIO(text)):
        row["year"] = int(row["date"][:4])
        for column in ["tmin", "tmax", "rain"]:
            try:
                row[column] = float(row[column])
            except ValueError:
                row[column] = None
        rows.append(row)

    # %% Growing degree days by year
    degree_days = {}
    for row in rows:
        if row["year"] not in degree_days:
            degree_days[row["year"]] = 0
        degree_days[row["year"]] += max(0, (row["tmin"] + row["tmax"]) / 2 - 10)

    # %% Longest dry spell and wettest week
    dry = longest_dry = 0
    for row in rows:
        if row["rain"] is not None:
            dry = dry + 1 if row["rain"] < 1 else 0
            longest_dry = max(longest_dry, dry)
    rainfall = [row["rain"] or 0 for row in rows]
    wettest = max(sum(rainfall[i : i + 7]) for i in range(len(rainfall) - 6))

    results.append(
        {
            "station": station,
            "growth": statistics.median(degree_days.values()),
            "frosts": len([row for row in rows if row["tmin"] < 0]),
            "dry": longest_dry,
            "wettest": round(wettest, 1),
        }
    )

# %% Records
for column in ["growth", "frosts", "dry", "wettest"]:
    value, station = max((result[column], result["station"]) for result in results)
    print(f"{column:8} {station} {value:.2f}")
