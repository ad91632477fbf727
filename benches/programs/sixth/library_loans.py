"""Runs the desk of a lending library, where each refusal is an exception."""

import random
import sys
from collections import Counter, deque
from dataclasses import dataclass, field
from datetime import date, timedelta
from enum import Enum


class Refused(Exception):
    pass


class OwesFines(Refused):
    pass


class TooManyLoans(Refused):
    pass


class NotOnShelf(Refused):
    pass


class Card(Enum):
    CHILD = 3
    ADULT = 6
    SCHOLAR = 12


@dataclass
class Title:
    shelfmark: str
    copies: int
    holds: deque[int] = field(default_factory=lambda: deque(maxlen=4))


@dataclass
class Loan:
    title: Title
    due: date

    def fine(self, today: date) -> int:
        return min(500, 15 * max(0, (today - self.due).days))


@dataclass
class Reader:
    number: int
    card: Card
    owed: int = 0
    loans: list[Loan] = field(default_factory=list)

    @property
    def at_limit(self) -> bool:
        return len(self.loans) >= self.card.value


class Library:
    def __init__(self) -> None:
        self.today = date(2020, 1, 1)
        self.issued: Counter[str] = Counter()
        self.notices = 0

    def lend(self, reader: Reader, title: Title, *, weeks: int = 3) -> None:
        if reader.owed > 400:
            raise OwesFines(f"reader {reader.number} owes {reader.owed}")
        if reader.at_limit:
            raise TooManyLoans(reader.number)
        if title.copies == 0:
            raise NotOnShelf(title.shelfmark)
        title.copies -= 1
        reader.loans.append(Loan(title, self.today + timedelta(weeks=weeks)))
        self.issued[title.shelfmark[:3]] += 1

    def take_back(self, reader: Reader, loan: Loan) -> None:
        reader.loans.remove(loan)
        if reader.card is not Card.CHILD:
            reader.owed += loan.fine(self.today)
        loan.title.copies += 1
        if loan.title.holds:
            loan.title.holds.popleft()
            self.notices += 1


def main() -> None:
    scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
    rng = random.Random(4)
    titles = [Title(f"{rng.randrange(10)}00.{i}", rng.randint(1, 4)) for i in range(2000)]
    readers = [Reader(i, rng.choice(list(Card))) for i in range(600)]
    library = Library()
    refusals: Counter[str] = Counter()
    takings = 0
    for _ in range(int(2000 * scale)):
        library.today += timedelta(days=1)
        if library.today.weekday() == 6:
            continue
        for reader in rng.sample(readers, 60):
            for loan in list(reader.loans):
                if rng.random() < 0.7:
                    library.take_back(reader, loan)
            if reader.owed and rng.random() < 0.5:
                takings += reader.owed
                reader.owed = 0
            for _ in range(rng.randint(1, 5)):
                title = titles[int(len(titles) * rng.random() ** 2)]
                try:
                    library.lend(reader, title, weeks=6 if reader.card is Card.SCHOLAR else 3)
                except Refused as refusal:
                    refusals[type(refusal).__name__] += 1
                    if not isinstance(refusal, NotOnShelf):
                        break
                    title.holds.append(reader.number)
    print(library.today, "issued", library.issued.total(), library.issued.most_common(2))
    print(sorted(refusals.items()))
    print(f"fines {takings / 100:.2f}, notices {library.notices}")


if __name__ == "__main__":
    main()
