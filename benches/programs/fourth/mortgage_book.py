"""Amortises a book of mortgages to the cent with Decimal, and finds each loan's true rate."""

import random
import sys
from collections import defaultdict
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Decimal
from typing import NamedTuple

CENT = Decimal("0.01")
STANDARD_RATE = Decimal("0.0675")


class Loan(NamedTuple):
    principal: Decimal
    fixed_rate: Decimal
    fixed_months: int
    months: int
    fee: int
    overpayment: int


def money(amount: Decimal) -> Decimal:
    return amount.quantize(CENT, rounding=ROUND_HALF_UP)


def instalment(balance: Decimal, rate: Decimal, months: int) -> Decimal:
    monthly = rate / 12
    return money(balance * monthly / (1 - (1 + monthly) ** -months))


def schedule(loan: Loan) -> Iterator[dict]:
    balance, rate = loan.principal, loan.fixed_rate
    due = instalment(balance, rate, loan.months)
    for month in range(loan.months):
        if month == loan.fixed_months:
            rate = STANDARD_RATE
            due = instalment(balance, rate, loan.months - month)
        interest = money(balance * rate / 12)
        paid = min(due + loan.overpayment, balance + interest)
        balance += interest - paid
        yield {"year": month // 12 + 1, "paid": paid, "interest": interest}
        if not balance:
            return


def annual_rate(advance: float, payments: list[float]) -> float:
    low, high = 0.0, 0.02
    while high - low > 1e-7:
        rate = (low + high) / 2
        value = 0.0
        for month, payment in enumerate(payments, start=1):
            value += payment / (1 + rate) ** month
        if value > advance:
            low = rate
        else:
            high = rate
    return (1 + low) ** 12 - 1


def main(scale):
    rng = random.Random(360)
    income = defaultdict(Decimal)
    rates = []
    for _ in range(max(1, round(1000 * scale))):
        loan = Loan(
            principal=Decimal(rng.randrange(80_000, 600_000, 500)),
            fixed_rate=Decimal(rng.randint(190, 560)) / 10_000,
            fixed_months=rng.choice([24, 36, 60]),
            months=12 * rng.choice([15, 20, 25, 30]),
            fee=rng.choice([0, 999, 1499]),
            overpayment=rng.choice([0, 0, 50, 200]),
        )
        payments = []
        for row in schedule(loan):
            income[row["year"]] += row["interest"]
            payments.append(float(row["paid"]))
        rates.append(annual_rate(float(loan.principal - loan.fee), payments))
    print(f"interest {sum(income.values()):,}, most in year {max(income, key=income.get)}")
    print(f"true rates from {min(rates):.3%} to {max(rates):.3%}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
