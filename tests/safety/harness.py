"""Runs a script in plain CPython and with the JIT, and requires that nobody can tell which."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

HANG_SECONDS = 120
JIT = {"BACKEDGE": "jit", "BACKEDGE_THRESHOLD": "500", "BACKEDGE_REPORT": "report-{pid}.json"}

# Scripts can import this, to check from the inside where no report is written or time matters.
PROBE = """\
import os

ACCELERATED = "BACKEDGE" in os.environ


def report():
    import backedge

    return backedge.report()


def require_native(function):
    if ACCELERATED:
        loops = [loop for loop in report().loops if loop.function == function.__qualname__]
        assert any(loop.entries for loop in loops), f"{function.__name__} is not native: {loops}"
"""


@dataclass
class Lab:
    """An empty folder to write scripts in and run them."""

    folder: Path

    def __post_init__(self):
        self.write("probe.py", PROBE)

    def write(self, name, source):
        (self.folder / name).write_text(dedent(source).lstrip("\n"), encoding="utf-8")
        return name

    def start(self, arguments, variables):
        inherited = {
            k: v for k, v in os.environ.items() if not k.startswith(("BACKEDGE", "PYTEST"))
        }
        return subprocess.Popen(
            [sys.executable, *arguments],
            cwd=self.folder,
            env=inherited | {"PYTHONHASHSEED": "0"} | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )

    def run(self, arguments, variables, stdin=""):
        """The exit status, stdout and stderr."""
        return finish(self.start(arguments, variables), stdin)

    def compare(self, *arguments, native=(), status=0, stdin="", **variables):
        """Runs `python ARGUMENTS` both ways and returns the output, which must be the same."""
        plain = self.run(arguments, variables, stdin)
        assert plain[0] == status, plain
        accelerated = self.run(arguments, JIT | variables, stdin)
        assert accelerated[2] == plain[2]
        assert accelerated[1] == plain[1]
        assert accelerated[0] == status
        self.assert_native(*native)
        return plain[1]

    def script(self, source, **options):
        return self.compare(self.write("script.py", source), **options)

    def reports(self):
        return [json.loads(path.read_text()) for path in self.folder.glob("report-*.json")]

    def assert_native(self, *functions):
        loops = [loop for report in self.reports() for loop in report["loops"]]
        for function in functions:
            own = [loop for loop in loops if loop["function"] == function]
            assert any(loop["entries"] for loop in own), f"{function} is not native: {own}"


def finish(process, stdin=""):
    with process:
        try:
            stdout, stderr = process.communicate(stdin, timeout=HANG_SECONDS)
        finally:
            process.kill()
    return process.returncode, stdout, stderr
