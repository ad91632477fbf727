"""Plays a five-letter guessing game, always choosing the word that tells it the most."""

import math
import random
import sys


def make_words(how_many):
    words = []
    while len(words) < how_many:
        word = ""
        for kind in random.choice(["cvcvc", "ccvcv", "cvvcc", "cvccv"]):
            if kind == "c":
                word += random.choice("bcdghllmnnprrssttw")
            else:
                word += random.choice("aaeeeiou")
        if word not in words:
            words.append(word)
    return words


def get_colours(guess, answer):
    colours = ["-"] * 5
    letters_left = list(answer)
    for i in range(5):
        if guess[i] == answer[i]:
            colours[i] = "G"
            letters_left.remove(guess[i])
    for i, letter in enumerate(guess):
        if colours[i] != "G" and letter in letters_left:
            colours[i] = "Y"
            letters_left.remove(letter)
    return "".join(colours)


def information(guess, possible):
    groups = {}
    for answer in possible:
        colours = get_colours(guess, answer)
        if colours in groups:
            groups[colours] += 1
        else:
            groups[colours] = 1
    bits = 0
    for count in groups.values():
        chance = count / len(possible)
        bits -= chance * math.log2(chance)
    return round(bits, 6)


def play(answer, words):
    possible = words
    guess = words[0]
    tries = 1
    while guess != answer:
        colours = get_colours(guess, answer)
        possible = [w for w in possible if get_colours(guess, w) == colours]
        best = -1
        for word in possible[:25]:
            bits = information(word, possible)
            if bits > best:
                best = bits
                guess = word
        tries += 1
    return tries


def main():
    scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
    random.seed(5)
    words = make_words(800)
    results = []
    for _ in range(max(1, int(400 * scale))):
        results.append(play(random.choice(words), words))
    print("Games by number of tries:", [results.count(n) for n in range(1, 8)])
    print("Average:", round(sum(results) / len(results), 3))


main()
