"""scripts/compare_suites.py blames backedge for what is new, and for nothing else."""

from pathlib import Path

SCRIPT = Path(__file__).parents[1] / "scripts" / "compare_suites.py"
HEADER = "import os, time\nON = 'BACKEDGE' in os.environ\ndef test_fine(): pass\n"
MODULES = {
    "test_same.py": "def test_always_fails(): assert False",
    "test_new.py": "def test_broken(): assert not ON\ndef test_excused(): assert not ON",
    "test_crash.py": "def test_dies(): ON and os.abort()",
    "test_exit.py": "def test_leaves(): ON and os._exit(0)",
}


def test_new_failures_and_crashes_are_listed(shell):
    for name, source in MODULES.items():
        shell.write(f"suite/{name}", HEADER + source)
    shell.write("known.txt", "*.test_excused  # looks at the environment\n")
    arguments = [SCRIPT, "pytest", "suite", "--tiers", "default", "--known", "known.txt"]
    result = shell.python(*arguments, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert result.returncode == 1, result.stderr
    assert [line for line in result.stdout.splitlines() if "[default]" in line] == [
        "test_crash.py [default]: crash (Aborted)",
        "test_exit.py [default]: 2 tests were not run, such as test_exit.test_fine",
        "test_new.py [default]: failed test_new.test_broken",
    ]
