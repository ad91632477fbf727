"""Matches a style sheet's selectors against web pages and computes each element's style."""

from __future__ import annotations

import random
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator

TAGS = ["div", "p", "span", "a", "ul", "li", "section"]
CLASSES = ["nav", "card", "active", "wide", "muted", "hero", "footer", "item"]
VALUES = {
    "color": ["red", "navy", "grey", "teal"],
    "font-size": ["12px", "18px", "1.2em", "0.9em"],
    "display": ["block", "inline", "flex", "none"],
    "margin": ["0", "4px", "auto"],
}


class Element:
    def __init__(self, rng: random.Random, parent: Element | None = None, depth: int = 0) -> None:
        self.tag = rng.choice(TAGS)
        self.classes = set(rng.sample(CLASSES, rng.randint(0, 2)))
        self.parent = parent
        self.style: dict[str, str] = {}
        count = rng.randint(1, 4) if depth < 5 else 0
        self.children = [Element(rng, self, depth + 1) for _ in range(count)]

    def walk(self) -> Iterator[Element]:
        yield self
        for child in self.children:
            yield from child.walk()

    def ancestors(self) -> Iterator[Element]:
        node = self.parent
        while node is not None:
            yield node
            node = node.parent


def compile_selector(words: list[str]) -> Callable[[Element], bool]:
    tag, *classes = words[-1].split(".")

    def own(element: Element) -> bool:
        if tag and element.tag != tag:
            return False
        return all(name in element.classes for name in classes)

    if len(words) == 1:
        return own
    if words[-2] == ">":
        parent = compile_selector(words[:-2])
        return lambda e: own(e) and e.parent is not None and parent(e.parent)
    outer = compile_selector(words[:-1])
    return lambda e: own(e) and any(outer(a) for a in e.ancestors())


def parse(sheet: str) -> list[dict]:
    rules = []
    for selector, body in re.findall(r"([^{}]+)\{([^}]*)\}", sheet):
        words = selector.split()
        rules.append(
            {
                "matches": compile_selector(words),
                "weight": (selector.count("."), sum(word[0].isalpha() for word in words)),
                "sets": dict(part.strip().split(": ") for part in body.split(";")),
            }
        )
    return rules


def apply_styles(root: Element, rules: list[dict]) -> None:
    for element in root.walk():
        above = element.parent.style if element.parent else {"color": "black", "font-size": "16px"}
        style = {name: above[name] for name in ("color", "font-size")}
        matched = [rule for rule in rules if rule["matches"](element)]
        for rule in sorted(matched, key=lambda rule: rule["weight"]):
            style.update(rule["sets"])
        if style["font-size"].endswith("em"):
            size = float(style["font-size"][:-2]) * float(above["font-size"].removesuffix("px"))
            style["font-size"] = f"{size:.0f}px"
        element.style = style


def random_rule(rng: random.Random) -> str:
    parts = []
    for _ in range(rng.randint(1, 3)):
        tag, name = rng.choice(TAGS), rng.choice(CLASSES)
        parts.append(rng.choice([tag, f".{name}", f"{tag}.{name}"]))
    body = "; ".join(f"{key}: {rng.choice(VALUES[key])}" for key in rng.sample(list(VALUES), 2))
    return rng.choice([" ", " ", " > "]).join(parts) + " { " + body + " }"


def main() -> None:
    scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
    rng = random.Random(7)
    rules = parse("\n".join(random_rule(rng) for _ in range(120)))
    tally = {name: Counter() for name in VALUES}
    for _ in range(max(1, int(65 * scale))):
        page = Element(rng)
        apply_styles(page, rules)
        for element in page.walk():
            for name, value in element.style.items():
                tally[name][value] += 1
    for name, counts in tally.items():
        print(name, counts.most_common(3))


if __name__ == "__main__":
    main()
