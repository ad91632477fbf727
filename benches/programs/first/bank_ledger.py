"""Posts transfers between accounts, with overdraft errors, fees and monthly interest."""

import random
import sys
from dataclasses import dataclass, field
from enum import Enum


class Kind(Enum):
    DEPOSIT = 1
    WITHDRAWAL = 2
    TRANSFER = 3


class InsufficientFunds(Exception):
    pass


@dataclass
class Account:
    number: int
    cents: int = 0
    overdraft: int = 5000
    history: list = field(default_factory=list)

    @property
    def available(self):
        return self.cents + self.overdraft

    def deposit(self, amount):
        self.cents += amount
        self.history.append(amount)

    def withdraw(self, amount):
        if amount > self.available:
            raise InsufficientFunds(self.number)
        self.cents -= amount
        self.history.append(-amount)

    def close_month(self, rate=0.002):
        turnover = sum(abs(amount) for amount in self.history)
        self.cents += round(self.cents * rate) - (0 if turnover > 100_000 else 250)
        self.history.clear()
        return turnover


def post(accounts, kind, source, target, amount):
    if kind is Kind.DEPOSIT:
        accounts[target].deposit(amount)
    elif kind is Kind.WITHDRAWAL:
        accounts[source].withdraw(amount)
    else:
        accounts[source].withdraw(amount)
        accounts[target].deposit(amount)


def main(scale):
    rng = random.Random(1)
    accounts = {n: Account(n, rng.randrange(50_000)) for n in range(1000, 1400)}
    numbers = list(accounts)
    orders = [
        (rng.choice(list(Kind)), rng.choice(numbers), rng.choice(numbers), rng.randrange(20_000))
        for _ in range(8000)
    ]
    refused = turnover = 0
    for _ in range(max(1, round(200 * scale))):
        for kind, source, target, amount in orders:
            try:
                post(accounts, kind, source, target, amount)
            except InsufficientFunds:
                refused += 1
        for account in accounts.values():
            turnover += account.close_month()
    print(refused, turnover, max(account.cents for account in accounts.values()))


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
