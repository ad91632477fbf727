"""Plays many football seasons to estimate title and relegation chances. A module-level script."""

import math
import random
import sys

scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
random.seed(36)

SEASONS = max(1, round(1500 * scale))
HOME_ADVANTAGE = 60
K = 20

teams = []
for town in ["Ashford", "Brook", "Carlow", "Denby", "Elm", "Foxley"]:
    for suffix in ["United", "City", "Rovers"]:
        teams.append(town + " " + suffix)

start_rating = {team: random.randint(1350, 1700) for team in teams}
fixtures = [(home, away) for home in teams for away in teams if home != away]
random.shuffle(fixtures)

titles = {team: 0 for team in teams}
relegations = {team: 0 for team in teams}
total_goals = 0
draws = 0

for _ in range(SEASONS):
    rating = dict(start_rating)
    table = {team: {"points": 0, "for": 0, "against": 0} for team in teams}

    for home, away in fixtures:
        gap = rating[home] + HOME_ADVANTAGE - rating[away]
        expected = 1 / (1 + 10 ** (-gap / 400))

        # Goals follow a Poisson distribution.
        score = []
        for mean in (0.4 + 1.9 * expected, 2.3 - 1.9 * expected):
            limit = math.exp(-mean)
            goals = 0
            p = random.random()
            while p > limit:
                goals += 1
                p *= random.random()
            score.append(goals)
        home_goals, away_goals = score

        if home_goals > away_goals:
            result = 1
            table[home]["points"] += 3
        elif home_goals < away_goals:
            result = 0
            table[away]["points"] += 3
        else:
            result = 0.5
            table[home]["points"] += 1
            table[away]["points"] += 1
            draws += 1

        table[home]["for"] += home_goals
        table[home]["against"] += away_goals
        table[away]["for"] += away_goals
        table[away]["against"] += home_goals
        total_goals += home_goals + away_goals
        rating[home] += K * (result - expected)
        rating[away] -= K * (result - expected)

    standings = []
    for team, row in table.items():
        standings.append((row["points"], row["for"] - row["against"], row["for"], team))
    standings.sort(reverse=True)
    titles[standings[0][-1]] += 1
    for entry in standings[-3:]:
        relegations[entry[-1]] += 1

for team in sorted(teams, key=titles.get, reverse=True)[:3]:
    print(f"{team}: champions in {titles[team] / SEASONS:.1%} of seasons")
print("most often relegated:", max(teams, key=relegations.get))
print(total_goals, "goals,", draws, "draws")
