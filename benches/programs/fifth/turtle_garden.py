"""Grows plants from L-systems and has a turtle draw them on a canvas of characters."""

import math
import random
import sys

PLANTS = [
    ("fern", "X", {"X": ["F+[[X]-X]-F[-FX]+X", "F-[[X]+X]+F[+FX]-X"], "F": ["FF"]}, 25, 4),
    ("bush", "F", {"F": ["FF-[-F+F+F*]+[+F-F-F]", "FF+[+F-F*]-[-F+F]"]}, 22, 3),
    ("weed", "F", {"F": ["F[+F]F[-F]F", "F[+F*]F", "F[-F]F"]}, 28, 4),
]


class Canvas:
    def __init__(self, width, height):
        self.width = width
        self.height = height
        self.rows = [[" "] * width for _ in range(height)]

    def plot(self, x, y, ink):
        if 0 <= x < self.width and 0 <= y < self.height:
            self.rows[y][x] = ink

    def line(self, x0, y0, x1, y1):
        dx, dy = abs(x1 - x0), -abs(y1 - y0)
        sx = 1 if x0 < x1 else -1
        sy = 1 if y0 < y1 else -1
        ink = "|" if -dy > 2 * dx else "-" if dx > -2 * dy else "/" if sx != sy else "\\"
        error = dx + dy
        while True:
            self.plot(x0, y0, ink)
            if (x0, y0) == (x1, y1):
                break
            twice = 2 * error
            if twice >= dy:
                error += dy
                x0 += sx
            if twice <= dx:
                error += dx
                y0 += sy


def grow(word, rules, depth):
    for symbol in word:
        if depth and symbol in rules:
            yield from grow(random.choice(rules[symbol]), rules, depth - 1)
        else:
            yield symbol


def draw(canvas, symbols, turn):
    x, y, heading = canvas.width / 2, canvas.height - 1.0, 90.0
    stack = []
    for symbol in symbols:
        match symbol:
            case "F":
                nx = x + 3 * math.cos(math.radians(heading))
                ny = y - 2 * math.sin(math.radians(heading))
                canvas.line(round(x), round(y), round(nx), round(ny))
                x, y = nx, ny
            case "+":
                heading += turn + random.uniform(-4, 4)
            case "-":
                heading -= turn + random.uniform(-4, 4)
            case "[":
                stack.append((x, y, heading))
            case "]":
                x, y, heading = stack.pop()
            case "*":
                canvas.plot(round(x), round(y), "*")


scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
random.seed(68)
for name, axiom, rules, turn, depth in PLANTS:
    tally = {}
    for _ in range(max(1, int(450 * scale))):
        canvas = Canvas(70, 80)
        draw(canvas, grow(axiom, rules, depth), turn)
        for row in canvas.rows:
            for ch in "".join(row).strip():
                tally[ch] = tally.get(ch, 0) + 1
    print(name, sorted(tally.items()))
