"""Plays snakes and ladders many times to see whether going first helps, as a homework script."""

import random
import sys

scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
random.seed(7)

number_of_games = max(1, round(8000 * scale))
names = ["Ann", "Ben", "Cleo", "Dev"]
ladders = [[2, 38], [4, 14], [9, 31], [21, 42], [28, 84], [36, 44], [51, 67], [71, 91], [80, 99]]
snakes = {16: 6, 47: 26, 49: 11, 56: 53, 62: 19, 64: 60, 87: 24, 93: 73, 95: 75, 98: 78}

wins = [0, 0, 0, 0]
visits = [0] * 101
game_lengths = []
bites = 0

for _ in range(number_of_games):
    positions = [0, 0, 0, 0]
    player = 0
    turns = 0
    game_over = False
    while not game_over:
        dice = random.randint(1, 6)
        square = positions[player] + dice
        # you need the exact number, or else you bounce back
        if square > 100:
            square = 100 - (square - 100)
        for i in range(len(ladders)):
            if ladders[i][0] == square:
                square = ladders[i][1]
        if square in snakes:
            square = snakes[square]
            bites = bites + 1
        positions[player] = square
        visits[square] = visits[square] + 1
        turns = turns + 1
        if square == 100:
            wins[player] += 1
            game_over = True
        elif dice != 6:
            player = player + 1
            if player == len(names):
                player = 0
    game_lengths.append(turns)

total = 0
longest = 0
for length in game_lengths:
    total = total + length
    if length > longest:
        longest = length

for i in range(len(names)):
    print(names[i] + " won " + str(wins[i]) + " games")
print("Average turns:", round(total / number_of_games, 2), "longest:", longest)
print("Busiest square:", visits.index(max(visits)), "snake bites:", bites)
