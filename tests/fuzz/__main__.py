"""Checks random loop programs against plain CPython. The exit status is 1 if any of them fails."""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from pathlib import Path

from .campaign import Findings, check, isolate, save
from .generate import generate
from .runner import TIERS, Runner


def seed_range(text: str) -> range:
    start, _, stop = text.partition(":")
    return range(int(start), int(stop or int(start) + 1))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    add = parser.add_argument
    add(
        "--seeds", type=seed_range, default=range(500), metavar="START[:STOP]", help="default 0:500"
    )
    add("--tiers", nargs="+", choices=TIERS, default=list(TIERS), help="default: all")
    add("--python", default=sys.executable, help="an interpreter with backedge installed")
    add(
        "--out",
        type=Path,
        default=Path("target/fuzz"),
        help="folder for failures, default target/fuzz",
    )
    add("--jobs", type=int, default=1, help="batches run at once")
    add("--batch", type=int, default=50, help="programs per process")
    add(
        "--limit",
        type=float,
        default=Runner.seconds,
        help="processor seconds after which a program has hung",
    )
    add(
        "--max-failures", type=int, default=20, metavar="N", help="stop after about N failing seeds"
    )
    add("--shrink", type=int, default=3, metavar="N", help="shrink the N shortest failing programs")
    add("--shrink-seconds", type=float, default=60, help="time for shrinking each")
    add("--show", action="store_true", help="print the programs and run nothing")
    return parser.parse_args()


def search(runner: Runner, arguments: argparse.Namespace) -> Findings:
    tiers = {name: TIERS[name] for name in arguments.tiers}
    seeds = arguments.seeds
    batches = (
        seeds[start : start + arguments.batch] for start in range(0, len(seeds), arguments.batch)
    )
    findings = Findings()
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for group in batched(batches, arguments.jobs, strict=False):
            for found in pool.map(lambda batch: check(runner, batch, tiers), group):
                findings.add(found)
                for failure in found.failures:
                    path = save(failure, arguments.out, alone=True)
                    print(f"{path}: {failure.fault}", flush=True)
            failing = len({failure.seed for failure in findings.failures})
            print(
                f"up to seed {group[-1][-1]}: {failing} of {findings.checked} programs fail",
                flush=True,
            )
            if failing >= arguments.max_failures:
                break
    return findings


def main() -> int:
    arguments = parse_arguments()
    if arguments.show:
        for seed in arguments.seeds:
            print(f"{generate(seed)}# seed {seed}")
        return 0
    runner = Runner(arguments.python, arguments.limit)
    for name in arguments.tiers:
        if (trial := runner.run(["pass"], TIERS[name])[0]).death:
            sys.exit(
                f"{arguments.python} cannot run an empty program in tier {name}:\n{trial.output}"
            )

    findings = search(runner, arguments)
    print(
        "programs with native code:",
        ", ".join(f"{name} {findings.native[name]}" for name in arguments.tiers),
    )
    first_per_seed = {failure.seed: failure for failure in reversed(findings.failures)}
    for failure in sorted(first_per_seed.values(), key=lambda f: len(f.programs[-1]))[
        : arguments.shrink
    ]:
        small = isolate(runner, failure, arguments.shrink_seconds)
        print(f"\n{save(small, arguments.out / 'shrunk')}: {small}", flush=True)
    return 1 if findings.failures else 0


if __name__ == "__main__":
    sys.exit(main())
