"""Bowls a club's season and scores every sheet, as a first-year student's script."""

import random
import sys

scale = 1.0
if len(sys.argv) > 1:
    scale = float(sys.argv[1])

random.seed(10)
names = ["Ana", "Ben", "Chloe", "Dev", "Emil", "Farah"]
skills = [0.70, 0.78, 0.82, 0.86, 0.90, 0.93]
totals = [0, 0, 0, 0, 0, 0]
wins = [0, 0, 0, 0, 0, 0]
strikes = 0
bestScore = 0
bestSheet = ""
nights = int(9000 * scale)


def throw(pins, skill):
    down = 0
    for _ in range(pins):
        if random.random() < skill:
            down = down + 1
    return down


for night in range(nights):
    scores = []
    for p in range(len(names)):
        rolls = []
        sheet = ""
        for _ in range(12):  # two extra frames in case there are bonus balls
            first = throw(10, skills[p])
            rolls.append(first)
            if first == 10:
                sheet = sheet + "X "
            else:
                second = throw(10 - first, skills[p] - 0.2)
                rolls.append(second)
                if first + second == 10:
                    sheet = sheet + str(first) + "/ "
                else:
                    sheet = sheet + str(first) + str(second) + " "

        score = 0
        i = 0
        frame = 1
        while frame <= 10:
            if rolls[i] == 10:
                score += 10 + rolls[i + 1] + rolls[i + 2]
                strikes += 1
                i += 1
            elif rolls[i] + rolls[i + 1] == 10:
                score += 10 + rolls[i + 2]
                i += 2
            else:
                score += rolls[i] + rolls[i + 1]
                i += 2
            frame += 1

        handicap = 0
        if night > 0 and totals[p] / night < 220:
            handicap = int((220 - totals[p] / night) * 0.9)
        totals[p] += score
        scores.append(score + handicap)
        if score > bestScore:
            bestScore = score
            bestSheet = names[p] + ": " + sheet
    wins[scores.index(max(scores))] += 1

for p in range(len(names)):
    print(names[p], "averages", round(totals[p] / nights, 1), "and won", wins[p])
print("Strikes:", strikes, "Best:", bestScore, bestSheet.strip())
