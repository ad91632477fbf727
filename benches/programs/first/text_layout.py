"""Converts light markup to HTML and justifies the plain text into columns."""

import random
import sys

ESCAPES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
TAGS = {"*": "strong", "_": "em", "`": "code"}


def to_html(paragraph):
    html = ""
    open_marks = []
    for ch in paragraph:
        if ch in TAGS:
            if open_marks and open_marks[-1] == ch:
                html += f"</{TAGS[open_marks.pop()]}>"
            else:
                open_marks.append(ch)
                html += f"<{TAGS[ch]}>"
        else:
            html += ESCAPES.get(ch, ch)
    return "<p>" + html + "</p>"


def wrap(words, width):
    line, used = [], 0
    for word in words:
        if line and used + len(line) + len(word) > width:
            yield line
            line, used = [], 0
        line.append(word)
        used += len(word)
    yield line


def justify(line, width):
    if len(line) == 1:
        return line[0].ljust(width)
    gap, extra = divmod(width - sum(map(len, line)), len(line) - 1)
    pieces = []
    for i, word in enumerate(line[:-1]):
        pieces.append(word + " " * (gap + (i < extra)))
    return "".join(pieces) + line[-1]


def main(scale):
    rng = random.Random(20)
    words = "a the tide *harbour* _quietly_ `rope` boats & returned x<y before morning".split()
    paragraphs = [" ".join(rng.choices(words, k=rng.randint(30, 120))) for _ in range(100)]
    size = spaces = 0
    for turn in range(max(1, round(130 * scale))):
        width = 40 + turn % 30
        for paragraph in paragraphs:
            size += len(to_html(paragraph))
            plain = [word.strip("*_`") for word in paragraph.split()]
            for line in wrap(plain, width):
                spaces += justify(line, width).count(" ")
    print(size, spaces)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
