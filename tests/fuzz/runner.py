"""Runs batches of programs in a tier and compares them with plain CPython."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

type Tier = Mapping[str, str]

PLAIN: Tier = {}
TIERS: dict[str, Tier] = {
    "eager": {"BACKEDGE": "jit", "BACKEDGE_THRESHOLD": "2"},
    "warm": {"BACKEDGE": "jit", "BACKEDGE_THRESHOLD": "30"},
    "debug": {"BACKEDGE": "jit", "BACKEDGE_THRESHOLD": "2", "PYTHONMALLOC": "debug"},
    "guards": {
        "BACKEDGE": "jit",
        "BACKEDGE_THRESHOLD": "2",
        "PYTHONMALLOC": "debug",
        "BACKEDGE_FAIL_GUARDS": "37",
    },
    "interp": {"BACKEDGE": "interp", "BACKEDGE_THRESHOLD": "2", "PYTHONMALLOC": "debug"},
}
COMMON = {
    "PYTHONHASHSEED": "0",
    "PYTHONWARNINGS": "ignore::SyntaxWarning",
    "PYTHONIOENCODING": "utf-8",
}
WORKER = Path(__file__).with_name("worker.py")
PLAIN_SECONDS = 1.0


@dataclass(frozen=True)
class Outcome:
    output: str
    #: "crash" or "hang", if the program did not reach its end.
    death: str | None = None
    compiled: int = 0

    @property
    def usable(self) -> bool:
        """Whether a plain run can serve as the expected result."""
        return self.death is None and "MemoryError" not in self.output

    def fault(self, expected: Outcome) -> str | None:
        return self.death or ("difference" if self.output != expected.output else None)


@dataclass(frozen=True)
class Runner:
    python: str
    #: Processor time after which a program in a tier counts as hung.
    seconds: float = 20.0

    def run(self, programs: Sequence[str], tier: Tier) -> list[Outcome]:
        """One outcome per program. After a death, a new process takes the rest."""
        outcomes: list[Outcome] = []
        while len(outcomes) < len(programs):
            outcomes += self.run_until_death(programs[len(outcomes) :], tier)
        return outcomes

    def run_until_death(self, programs: Sequence[str], tier: Tier) -> list[Outcome]:
        inherited = {
            k: v for k, v in os.environ.items() if not k.startswith(("BACKEDGE", "PYTHONMALLOC"))
        }
        with tempfile.TemporaryDirectory(prefix="backedge-fuzz-") as folder:
            paths = [Path(folder, str(number)) for number in range(len(programs))]
            for path, program in zip(paths, programs, strict=True):
                path.write_text(program, encoding="utf-8")
            process = subprocess.run(
                [self.python, "-P", WORKER, str(self.seconds if tier else PLAIN_SECONDS), *paths],
                env={**inherited, **COMMON, **tier},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                check=False,
            )
            outcomes = [read_outcome(path) for path in paths if path.with_suffix(".out").exists()]
        if not outcomes:
            return [
                Outcome(f"{process.stderr}exit status {process.returncode} at start-up", "crash")
            ]
        if process.returncode:
            hung = -process.returncode in (signal.SIGPROF, signal.SIGALRM)
            output = f"{outcomes[-1].output}\nexit status {process.returncode}"
            outcomes[-1] = replace(outcomes[-1], output=output, death="hang" if hung else "crash")
        return outcomes

    def fault(self, programs: Sequence[str], tier: Tier) -> str | None:
        """How the last program fails when it follows the others in a fresh process, if it does."""
        [expected] = self.run(programs[-1:], PLAIN)
        if not expected.usable:
            return None
        fault = self.run(programs, tier)[-1].fault(expected)
        if fault == "difference" and self.run(programs, PLAIN)[-1] != expected:
            return None
        return fault


def read_outcome(path: Path) -> Outcome:
    output = path.with_suffix(".out").read_text(encoding="utf-8", errors="replace")
    done = path.with_suffix(".done")
    return (
        Outcome(output, compiled=int(done.read_text() or 0))
        if done.exists()
        else Outcome(output, "crash")
    )


def describe(expected: Outcome, got: Outcome) -> str:
    """The last words of a process that died, or else the first place where the outputs part."""
    if got.death:
        return "\n".join(line[:200] for line in got.output.splitlines()[-25:] if line.strip())
    lines = zip_longest(expected.output.split("\n"), got.output.split("\n"), fillvalue="(nothing)")
    for number, (left, right) in enumerate(lines, 1):
        if left != right:
            parting = next(i for i, (a, b) in enumerate(zip_longest(left, right)) if a != b)
            start = max(0, parting - 70)
            near = slice(start, start + 160)
            return f"output line {number}\nexpected: {left[near]}\n     got: {right[near]}"
    return "the outputs agree"
