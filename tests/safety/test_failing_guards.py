"""Each case prints the same when guards fail for no reason, so the state at every exit is right."""

import zlib
from pathlib import Path

import pytest

from .harness import JIT

CASES = Path(__file__).parents[1] / "cases"
# Primes, so that the guard that fails moves through a loop body of any length.
PERIODS = (7, 31, 101, 499)


@pytest.mark.parametrize("name", sorted(str(p.relative_to(CASES)) for p in CASES.rglob("*.py")))
def test_case(lab, name):
    period = PERIODS[zlib.crc32(name.encode()) % len(PERIODS)]
    status, expected, stderr = lab.run([CASES / name], {})
    assert status == 0, stderr
    failing = JIT | {"BACKEDGE_THRESHOLD": "30", "BACKEDGE_FAIL_GUARDS": str(period)}
    status, output, stderr = lab.run([CASES / name], failing)
    assert status == 0, f"period {period}: {stderr}"
    assert output == expected, f"period {period}"
    assert any(report["totals"]["entries"] for report in lab.reports())


def test_guards_do_fail(lab):
    source = """
        def hot(items):
            total = 0
            for item in items:
                total += item
            return total

        print(hot(list(range(20_000))))
    """
    lab.script(source, native=["hot"], BACKEDGE_FAIL_GUARDS="50")
    [report] = lab.reports()
    exits = [sum(loop["exits"].values()) for loop in report["loops"] if loop["function"] == "hot"]
    assert sum(exits) >= 5
