"""Converts pages written in a small subset of Markdown to HTML."""

import random
import sys
import zlib

WORDS = "the oven should be hot before you add flour butter & sugar to a bowl at <200C".split()
ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
MARKS = {"**": "strong", "*": "em", "`": "code"}


def render_inline(text):
    out = []
    open_marks = []
    i = 0
    while i < len(text):
        char = text[i]
        if char in "*`":
            mark = "**" if text.startswith("**", i) else char
            if open_marks and open_marks[-1] == mark:
                out.append(f"</{MARKS[open_marks.pop()]}>")
            else:
                open_marks.append(mark)
                out.append(f"<{MARKS[mark]}>")
            i += len(mark)
        elif char == "[" and (end := text.find(")", i)) != -1:
            label, _, target = text[i + 1 : end].partition("](")
            out.append(f'<a href="{target}">{render_inline(label)}</a>')
            i = end + 1
        else:
            out.append(ESCAPES.get(char, char))
            i += 1
    return "".join(out)


def render(page):
    html = []
    block = None
    for line in page.splitlines() + [""]:
        line = line.strip()
        if not line:
            kind, body = None, ""
        elif line.startswith("#"):
            level = len(line) - len(line.lstrip("#"))
            kind, body = f"h{level}", render_inline(line[level:].strip())
        elif line.startswith("- "):
            kind, body = "ul", "<li>" + render_inline(line[2:]) + "</li>"
        elif line.startswith("> "):
            kind, body = "blockquote", render_inline(line[2:])
        else:
            kind, body = "p", render_inline(line)
        if kind != block:
            if block:
                html.append(f"</{block}>")
            if kind:
                html.append(f"<{kind}>")
            block = kind
        if body:
            html.append(body)
    return "\n".join(html)


def write_line(rng):
    styles = ["{}"] * 16 + ["**{}**", "*{}*", "`{}`", "[{}](notes.html)"]
    return " ".join(rng.choice(styles).format(w) for w in rng.choices(WORDS, k=rng.randint(4, 16)))


def main(scale):
    rng = random.Random(34)
    prefixes = ["", "", "", "", "- ", "- ", "> ", "\n", "# ", "## "]
    lines = [rng.choice(prefixes) + write_line(rng) for _ in range(800)]
    length = links = checksum = 0
    for _ in range(max(1, round(2900 * scale))):
        html = render("\n".join(rng.choices(lines, k=50)))
        length += len(html)
        links += html.count("<a ")
        checksum = zlib.crc32(html.encode(), checksum)
    print(f"{length} characters, {links} links, checksum {checksum:08x}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
