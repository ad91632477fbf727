"""Turns an RGB picture grey, finds its edges, and dithers it to black and white."""

import sys

WIDTH, HEIGHT = 160, 120
SOBEL = [[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]]


def clamp(value, low=0, high=255):
    return max(low, min(high, value))


def paint(frame):
    return [
        [((x * x + frame) % 256, (x * y) % 256, (y * 5 + frame) % 256) for x in range(WIDTH)]
        for y in range(HEIGHT)
    ]


def to_grey(image):
    return [[int(0.299 * r + 0.587 * g + 0.114 * b) for r, g, b in row] for row in image]


def edges(grey):
    result = [[0] * WIDTH for _ in range(HEIGHT)]
    for y in range(1, HEIGHT - 1):
        for x in range(1, WIDTH - 1):
            across = down = 0
            for dy in (-1, 0, 1):
                for dx in (-1, 0, 1):
                    pixel = grey[y + dy][x + dx]
                    across += pixel * SOBEL[dy + 1][dx + 1]
                    down += pixel * SOBEL[dx + 1][dy + 1]
            result[y][x] = clamp(int((across**2 + down**2) ** 0.5))
    return result


def dither(grey):
    for y, row in enumerate(grey):
        for x in range(WIDTH):
            new = 255 if row[x] > 127 else 0
            error = row[x] - new
            row[x] = new
            for dx, dy, share in [(1, 0, 7), (-1, 1, 3), (0, 1, 5), (1, 1, 1)]:
                if 0 <= x + dx < WIDTH and y + dy < HEIGHT:
                    grey[y + dy][x + dx] += error * share / 16
    return grey


def main(scale):
    white = 0
    for frame in range(max(1, round(20 * scale))):
        white += sum(row.count(255) for row in dither(edges(to_grey(paint(frame)))))
    print(white)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
