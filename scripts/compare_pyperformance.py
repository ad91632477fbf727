"""Times pyperformance's benchmarks with and without backedge, in turn, and prints the ratios.

    python scripts/compare_pyperformance.py [--runs N] [BENCHMARK...]

Run it with a Python that has backedge, pyperformance and the benchmarks' own requirements. Each
figure comes from pyperf's usual worker process: one warm-up, then three values of 0.1 s or more.
"""

import argparse
import importlib.resources
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

BENCHMARKS = """
argparse:subparsers async_generators barnes_hut bpe_tokeniser chameleon chaos comprehensions
coroutines crypto_pyaes deepcopy deltablue django_template docutils dulwich_log fannkuch float
generators genshi go hexiom html5lib json_dumps logging mdp meteor_contest nbody nqueens pathlib
pickle:--pure-python:pickle pickle:--pure-python:unpickle pprint pyflate raytrace regex_compile
richards richards_super scimark spectral_norm sqlalchemy_declarative sqlglot_v2:optimize
sqlglot_v2:parse sympy tomli_loads typing_runtime_protocols unpack_sequence xdsl xml_etree yaml
""".split()


def measure(benchmark: str, tier: str, loops: int = 0) -> dict[str, tuple[float, int]]:
    """The mean time of each part of a benchmark, and how many loops make a value."""
    name, *arguments = benchmark.split(":")
    folder = importlib.resources.files("pyperformance") / "data-files" / "benchmarks" / f"bm_{name}"
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "result.json")
        options = ["-p1", "-w1", "-n3", f"-l{loops}", "--inherit-environ=BACKEDGE", f"-o{output}"]
        command = [sys.executable, str(folder / "run_benchmark.py"), *options, *arguments]
        subprocess.run(
            command, env=os.environ | {"BACKEDGE": tier}, check=True, stdout=subprocess.DEVNULL
        )
        suite = json.loads(output.read_text())
    parts = [
        (suite.get("metadata", {}) | part.get("metadata", {}), part["runs"][-1])
        for part in suite["benchmarks"]
    ]
    return {about["name"]: (statistics.mean(run["values"]), about["loops"]) for about, run in parts}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("benchmarks", nargs="*", default=BENCHMARKS)
    parser.add_argument("--runs", type=int, default=3, help="of which the fastest counts")
    options = parser.parse_args()
    ratios = []
    for benchmark in options.benchmarks:
        runs = [[measure(benchmark, tier) for tier in ("off", "jit")] for _ in range(options.runs)]
        for part in runs[0][0]:
            plain, accelerated = (min(run[side][part][0] for run in runs) for side in (0, 1))
            ratios.append(plain / accelerated)
            print(f"{part:28} {ratios[-1]:6.2f}x", flush=True)
    mean = statistics.geometric_mean(ratios)
    print(f"{'geometric mean':28} {mean:6.2f}x, least {min(ratios):.2f}x")


if __name__ == "__main__":
    main()
