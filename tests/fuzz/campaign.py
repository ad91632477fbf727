"""Checks a range of seeds, and turns each failure into a file that shows it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from textwrap import indent

from .generate import generate
from .runner import COMMON, PLAIN, Runner, Tier, describe
from .shrink import Shrinker

GUARD_PERIODS = (37, 5, 101, 13, 2, 251, 23, 3, 61, 7)


@dataclass(frozen=True)
class Failure:
    seed: int
    tier_name: str
    tier: Tier
    fault: str
    details: str
    #: The failing program, after those that ran before it in its batch.
    programs: list[str]

    def __str__(self) -> str:
        return (
            f"seed {self.seed}, tier {self.tier_name}: {self.fault}\n{indent(self.details, '    ')}"
        )


@dataclass
class Findings:
    failures: list[Failure] = field(default_factory=list)
    #: Programs compared, which leaves out any that are too slow or too big for plain CPython.
    checked: int = 0
    #: For each tier, the programs of which something was compiled.
    native: Counter[str] = field(default_factory=Counter)

    def add(self, other: Findings) -> None:
        self.failures += other.failures
        self.checked += other.checked
        self.native += other.native


def check(runner: Runner, seeds: range, tiers: Mapping[str, Tier]) -> Findings:
    """Runs the seeds as one batch per tier."""
    generated = [generate(seed) for seed in seeds]
    cases = [
        case
        for case in zip(seeds, generated, runner.run(generated, PLAIN), strict=True)
        if case[2].usable
    ]
    programs = [program for _, program, _ in cases]
    findings = Findings(checked=len(cases))
    for name, tier in tiers.items():
        if "BACKEDGE_FAIL_GUARDS" in tier:
            period = GUARD_PERIODS[seeds.start // len(seeds) % len(GUARD_PERIODS)]
            tier = {**tier, "BACKEDGE_FAIL_GUARDS": str(period)}
        for index, got in enumerate(runner.run(programs, tier)):
            seed, _, expected = cases[index]
            findings.native[name] += got.compiled > 0
            if fault := got.fault(expected):
                details = describe(expected, got)
                findings.failures.append(
                    Failure(seed, name, tier, fault, details, programs[: index + 1])
                )
    return findings


def isolate(runner: Runner, failure: Failure, seconds: float) -> Failure:
    """The smallest form of the failure that about `seconds` of work can find."""
    tier, program = failure.tier, failure.programs[-1]
    if "BACKEDGE_FAIL_GUARDS" in tier:
        # Which guards fail depends on all that ran before, so alone it may need another period.
        periods = (tier["BACKEDGE_FAIL_GUARDS"], *map(str, GUARD_PERIODS))
        variants: list[Tier] = [{**tier, "BACKEDGE_FAIL_GUARDS": period} for period in periods]
    else:
        variants = [tier]
    if failure.fault == "hang":
        runner = replace(runner, seconds=min(runner.seconds, 3))

    for variant in variants:
        if fault := runner.fault([program], variant):
            tier, programs = variant, [Shrinker(runner, variant, fault, seconds).shrink(program)]
            break
    else:
        if not (fault := runner.fault(failure.programs, tier)):
            return replace(failure, details=f"{failure.details}\n(it did not happen again)")
        programs = Shrinker(runner, tier, fault, seconds).needed_predecessors(failure.programs)
    details = describe(runner.run(programs[-1:], PLAIN)[0], runner.run(programs, tier)[-1])
    return replace(failure, tier=tier, fault=fault, details=details, programs=programs)


def save(failure: Failure, folder: Path, alone: bool = False) -> Path:
    """Writes a script that shows the failure. With `alone`, the programs before it are left out."""
    variables = " ".join(f"{name}={value}" for name, value in {**COMMON, **failure.tier}.items())
    if alone or len(failure.programs) == 1:
        body = failure.programs[-1]
    else:
        runs = (
            f"exec({program!r}, {{'__name__': '__main__'}})\ngc.collect()\n"
            for program in failure.programs
        )
        body = "import gc\n" + "".join(runs)
    path = folder / f"{failure.fault}_{failure.seed}_{failure.tier_name}.py"
    folder.mkdir(parents=True, exist_ok=True)
    # The notes go last, so that the line numbers in them stay true.
    notes = indent(f"{failure}\n{variables} python {path.name}", "# ")
    path.write_text(f"{body}\n{notes}\n", encoding="utf-8")
    return path
