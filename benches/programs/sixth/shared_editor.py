"""Merges several writers' simultaneous edits to a document by transforming operations."""

import random
import sys
import zlib
from dataclasses import dataclass


@dataclass(slots=True)
class Insert:
    at: int
    char: str
    author: int


@dataclass(slots=True)
class Delete:
    at: int


Edit = Insert | Delete | None


def transform(edit: Edit, other: Edit) -> Edit:
    """Return what `edit` becomes once `other` has been applied."""
    match edit, other:
        case Insert(at, char, author), Insert():
            if (other.at, other.author) < (at, author):
                return Insert(at + 1, char, author)
        case Insert(at, char, author), Delete() if other.at < at:
            return Insert(at - 1, char, author)
        case Delete(at), Insert() if other.at <= at:
            return Delete(at + 1)
        case Delete(at), Delete():
            if other.at == at:
                return None
            if other.at < at:
                return Delete(at - 1)
    return edit


def apply(text: str, edit: Edit) -> str:
    if isinstance(edit, Insert):
        return text[: edit.at] + edit.char + text[edit.at :]
    if isinstance(edit, Delete):
        return text[: edit.at] + text[edit.at + 1 :]
    return text


class Writer:
    def __init__(self, number: int, text: str) -> None:
        self.number = number
        self.text = text
        self.seen = 0
        self.pending: list[Edit] = []

    def work(self, rng: random.Random) -> None:
        cursor = rng.randint(0, len(self.text))
        if rng.random() < len(self.text) / 1000:
            edits = [Delete(at) for at in range(cursor - 1, max(-1, cursor - 6), -1)]
        else:
            word = rng.choice(["the ", "draft ", "agreed ", "we ", "shall ", "not "])
            edits = [Insert(cursor + i, char, self.number) for i, char in enumerate(word)]
        for edit in edits:
            self.text = apply(self.text, edit)
        self.pending.extend(edits)

    def sync(self, history: list[Edit]) -> None:
        for remote in history[self.seen :]:
            for i, local in enumerate(self.pending):
                self.pending[i], remote = transform(local, remote), transform(remote, local)
            self.text = apply(self.text, remote)
        history.extend(edit for edit in self.pending if edit is not None)
        self.pending.clear()
        self.seen = len(history)


def main() -> None:
    scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
    rng = random.Random(14)
    writers = [Writer(number, "minutes of the meeting " * 20) for number in range(4)]
    history: list[Edit] = []
    for _ in range(int(1400 * scale)):
        writer = rng.choice(writers)
        writer.work(rng)
        if rng.random() < 0.3:
            writer.sync(history)
    for writer in writers * 2:
        writer.sync(history)
    text = writers[0].text
    print(len(history), "edits; all agree:", all(w.text == text for w in writers))
    print(len(text), "characters, checksum", zlib.crc32(text.encode()))


if __name__ == "__main__":
    main()
