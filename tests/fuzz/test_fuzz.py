"""Seeded random programs behave as in plain CPython, and the harness would notice if not."""

import subprocess
import sys

import pytest

from .campaign import Failure, check, isolate, save
from .generate import generate
from .runner import PLAIN, TIERS, Runner

RUNNER = Runner(sys.executable)
BATCH = 30
# Each tier gets seeds of its own: more programs find more than the same ones run again.
BATCHES = [(tier, number * BATCH) for number, tier in enumerate([*TIERS] * 2)]

# A stand-in for a faulty accelerator, which needs none: programs misbehave when this is set.
FAULTY = {"FAULTY": "1"}
FAULTS = {
    "difference": "print('wrong')",
    "crash": "os.abort()",
    "hang": "while 1: pass",
}


def sabotaged(statement):
    return f"import os\nif 'FAULTY' in os.environ:\n    {statement}\n"


@pytest.mark.parametrize(("tier", "start"), BATCHES)
def test_random_programs_match_cpython(tier, start):
    findings = check(RUNNER, range(start, start + BATCH), {tier: TIERS[tier]})
    again = f"python -m tests.fuzz --seeds {start}:{start + BATCH} --batch {BATCH} --tiers {tier}"
    assert not findings.failures, "\n".join([*map(str, findings.failures), f"to shrink: {again}"])
    assert findings.checked >= 0.9 * BATCH
    if tier == "interp":
        assert findings.native[tier] == 0
    else:
        assert findings.native[tier] >= 0.7 * findings.checked


def test_programs_are_deterministic_and_mostly_run_to_their_end():
    programs = [generate(seed) for seed in range(60)]
    assert programs[:10] == [generate(seed) for seed in range(10)]
    outcomes = RUNNER.run(programs, PLAIN)
    assert RUNNER.run(programs[::-1], {"PYTHONMALLOC": "debug"})[::-1] == outcomes
    assert all("\nkept [" in outcome.output for outcome in outcomes)
    assert not any("raised NameError" in outcome.output for outcome in outcomes)
    assert 0 < sum("raised" in outcome.output for outcome in outcomes) < len(outcomes) / 3


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_pinned_on_its_program_and_the_batch_goes_on(fault):
    programs = ["print(1)", sabotaged(FAULTS[fault]), "print(3)"]
    outcomes = Runner(sys.executable, seconds=0.3).run(programs, FAULTY)
    expected = RUNNER.run(programs, PLAIN)
    assert [got.fault(plain) for got, plain in zip(outcomes, expected, strict=True)] == [
        None,
        fault,
        None,
    ]


def test_a_failure_shrinks_to_a_small_script(tmp_path):
    program = generate(3) + sabotaged("print('wrong')")
    small = isolate(RUNNER, Failure(3, "faulty", FAULTY, "difference", "", [program]), seconds=120)
    assert len(small.programs[0].splitlines()) <= 3
    command = [sys.executable, save(small, tmp_path)]
    assert subprocess.check_output(command, env=FAULTY) != subprocess.check_output(command, env={})


def test_a_failure_that_needs_an_earlier_program_keeps_only_that_one():
    cause = sabotaged("os.spoiled = True")
    victim = "import os\nprint(hasattr(os, 'spoiled'))\n"
    failure = Failure(
        0, "faulty", FAULTY, "difference", "", ["print(1)", cause, "print(2)", victim]
    )
    assert isolate(RUNNER, failure, seconds=120).programs == [cause, victim]
