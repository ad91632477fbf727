"""Turns timesheets into payslips, with night and weekend premiums, overtime and tax bands."""

import random
import sys
from dataclasses import dataclass, field
from datetime import date, timedelta

TAX_BANDS = [(24_000, 0), (70_000, 20), (150_000, 40), (None, 45)]
HOLIDAYS = {(1, 1), (5, 1), (12, 25), (12, 26)}
FULL_WEEK = 38 * 60


@dataclass(frozen=True)
class Shift:
    day: date
    start: int
    minutes: int


@dataclass
class Payslip:
    gross: int = 0
    deductions: dict[str, int] = field(default_factory=dict)

    @property
    def net(self) -> int:
        return self.gross - sum(self.deductions.values())


@dataclass
class Employee:
    name: str
    hourly_cents: int
    pension_percent: int
    payslips: list[Payslip] = field(default_factory=list)


def premium(day: date, minute: int) -> int:
    if (day.month, day.day) in HOLIDAYS:
        return 100
    percent = 30 if day.weekday() >= 5 else 0
    if not 6 <= minute // 60 % 24 < 22:
        percent += 25
    return percent


def income_tax(taxable: int) -> int:
    tax = lower = 0
    for upper, percent in TAX_BANDS:
        if upper is None or taxable <= upper:
            tax += (taxable - lower) * percent
            break
        tax += (upper - lower) * percent
        lower = upper
    return tax // 100


def make_payslip(employee: Employee, shifts: list[Shift]) -> Payslip:
    slip = Payslip()
    worked = 0
    for shift in shifts:
        for minute in range(shift.start, shift.start + shift.minutes, 15):
            percent = 100 + premium(shift.day, minute)
            if worked >= FULL_WEEK:
                percent = max(percent, 150)
            slip.gross += employee.hourly_cents * percent // 400
            worked += 15
    pension = slip.gross * employee.pension_percent // 100
    slip.deductions["pension"] = pension
    slip.deductions["tax"] = income_tax(slip.gross - pension)
    return slip


def main(scale):
    rng = random.Random(39)
    staff = [
        Employee(f"E{n:04d}", rng.randint(1300, 4200), rng.choice([0, 3, 5, 8]))
        for n in range(max(1, round(350 * scale)))
    ]
    for week in range(52):
        days = [date(2024, 1, 1) + timedelta(weeks=week, days=n) for n in range(7)]
        for employee in staff:
            shifts = [
                Shift(day, 60 * rng.choice([5, 9, 14, 21]), 15 * rng.randint(20, 40))
                for day in days
                if rng.random() < 0.7
            ]
            employee.payslips.append(make_payslip(employee, shifts))
    slips = [slip for employee in staff for slip in employee.payslips]
    best = max(staff, key=lambda employee: sum(slip.net for slip in employee.payslips))
    print("gross", sum(slip.gross for slip in slips), "net", sum(slip.net for slip in slips))
    print("best paid:", best.name)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
