"""Prints EAN-13 barcodes, smudges them and reads them back, in plain beginner's code."""

import random
import sys

WIDTHS = ["3211", "2221", "2122", "1411", "1132", "1231", "1114", "1312", "1213", "3112"]
PARITY = "LLLLLL LLGLGG LLGGLG LLGGGL LGLLGG LGGLLG LGGGLL LGLGLG LGLGGL LGGLGL".split()


def check_digit(digits: str) -> str:
    total = 0
    for i in range(12):
        if i % 2 == 0:
            total += int(digits[i])
        else:
            total += 3 * int(digits[i])
    return str(-total % 10)


def draw(code: str, zoom: int) -> list[int]:
    bars = "111"
    for i in range(1, 13):
        pattern = WIDTHS[int(code[i])]
        if i <= 6 and PARITY[int(code[0])][i - 1] == "G":
            pattern = pattern[::-1]
        bars += pattern
        if i == 6:
            bars += "11111"
    bars += "111"
    pixels = [220] * 12
    for i in range(len(bars)):
        pixels += [220 if i % 2 else 30] * (int(bars[i]) * zoom)
    return pixels + [220] * 12


def smudge(pixels: list[int], noise: int) -> list[int]:
    result = []
    for i in range(1, len(pixels) - 1):
        value = (pixels[i - 1] + 2 * pixels[i] + pixels[i + 1]) // 4
        value += int((random.random() - 0.5) * noise)
        result.append(min(255, max(0, value)))
    return result


def best_digit(runs: list[int]) -> tuple[str, str]:
    unit = sum(runs) / 7
    best = ("0", "L")
    best_error = 999
    for digit in range(10):
        for side, pattern in [("L", WIDTHS[digit]), ("G", WIDTHS[digit][::-1])]:
            error = 0
            for k in range(4):
                error += abs(runs[k] / unit - int(pattern[k]))
            if error < best_error - 0.000001:
                best_error = error
                best = (str(digit), side)
    return best


def scan(pixels: list[int]) -> str:
    threshold = sum(pixels) / len(pixels)
    runs = [0]
    dark = False
    for value in pixels:
        if (value < threshold) != dark:
            dark = not dark
            runs.append(0)
        runs[-1] += 1
    if len(runs) != 61:
        raise ValueError("wrong number of bars")
    digits = ""
    sides = ""
    for i in range(12):
        start = 4 + 4 * i if i < 6 else 9 + 4 * i
        digit, side = best_digit(runs[start : start + 4])
        digits += digit
        sides += side
    if sides[:6] not in PARITY:
        raise ValueError("bad parity")
    digits = str(PARITY.index(sides[:6])) + digits
    if check_digit(digits) != digits[12]:
        raise ValueError("bad check digit")
    return digits


scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
random.seed(20)
results = {}
for _ in range(int(2600 * scale)):
    code = str(random.randrange(10**12)).zfill(12)
    code += check_digit(code)
    picture = smudge(draw(code, random.randint(2, 4)), random.randint(20, 130))
    try:
        outcome = "read" if scan(picture) == code else "misread"
    except ValueError as problem:
        outcome = str(problem)
    results[outcome] = results.get(outcome, 0) + 1

for outcome in sorted(results):
    print(outcome + ":", results[outcome])
