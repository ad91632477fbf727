"""Parses film subtitles, cleans up their text, retimes them and writes them out again."""

import random
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

WORDS = (
    "i you we never said that was the last train home don't know where london is "
    "listen to me captain it's too late now l'm sorry wi11 they come back on monday"
).split()
CORRECTIONS = {"i": "I", "l'm": "I'm", "wi11": "will", "london": "London", "monday": "Monday"}
CLOSERS = {"<": ">", "[": "]"}


@dataclass(frozen=True)
class Cue:
    start: int
    end: int
    text: str


def stamp(ms: int) -> str:
    seconds, ms = divmod(ms, 1000)
    minutes, seconds = divmod(seconds, 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02},{ms:03}"


def unstamp(text: str) -> int:
    hours, minutes, seconds, ms = map(int, text.replace(",", ":").split(":"))
    return ((hours * 60 + minutes) * 60 + seconds) * 1000 + ms


def write(cues: Iterable[Cue]) -> Iterator[str]:
    for number, cue in enumerate(cues, 1):
        yield str(number)
        yield f"{stamp(cue.start)} --> {stamp(cue.end)}"
        yield cue.text
        yield ""


def read(lines: Iterable[str]) -> Iterator[Cue]:
    block = []
    for line in lines:
        if line.strip():
            block.append(line)
        elif block:
            start, _, end = block[1].partition(" --> ")
            yield Cue(unstamp(start), unstamp(end), " ".join(block[2:]))
            block = []


def strip_markup(text: str) -> str:
    kept = ""
    waiting_for = None
    for char in text:
        if waiting_for:
            if char == waiting_for:
                waiting_for = None
        elif char in CLOSERS:
            waiting_for = CLOSERS[char]
        else:
            kept += char
    return kept


def clean(cues: Iterable[Cue]) -> Iterator[Cue]:
    new_sentence = True
    for cue in cues:
        words = []
        for word in strip_markup(cue.text).lower().split():
            bare = word.rstrip(".,?!")
            word = CORRECTIONS.get(bare, bare) + word[len(bare) :]
            words.append(word.capitalize() if new_sentence else word)
            new_sentence = word.endswith((".", "?", "!"))
        if words:
            yield replace(cue, text=" ".join(words))


def retime(cues: Iterable[Cue], ratio: float) -> Iterator[Cue]:
    free_from = 0
    for cue in cues:
        start = max(round(cue.start * ratio), free_from)
        end = max(round(cue.end * ratio), start + 50 * len(cue.text))
        free_from = end + 80
        yield Cue(start, end, cue.text)


def invent(rng: random.Random, count: int) -> Iterator[Cue]:
    clock = 0
    for _ in range(count):
        text = " ".join(rng.choices(WORDS, k=rng.randint(2, 14))) + rng.choice(".,?!")
        text = rng.choice(["{}", "{}", "<i>{}</i>", "[door slams] {}", "[music]"]).format(text)
        clock += rng.randint(2500, 6000)
        yield Cue(clock, clock + 2000, text.upper() if rng.random() < 0.2 else text)


def main() -> None:
    scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
    rng = random.Random(10)
    cues = characters = 0
    for _ in range(max(1, int(29 * scale))):
        source = list(write(invent(rng, 1200)))
        fixed = list(write(retime(clean(read(source)), 25 / 23.976)))
        cues += len(fixed) // 4
        characters += sum(len(line) for line in fixed)
    print(cues, "cues,", characters, "characters")
    print(*fixed[-3:-1], sep="\n")


if __name__ == "__main__":
    main()
