"""Tests meet backedge as a user does: installed, and in processes of their own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

HOT_LOOP = """\
def hot(n=2_000_000):
    total = 0
    for i in range(n):
        total += i & 3
    return total
"""


class Shell:
    """Runs commands in an empty folder, with no BACKEDGE* variable inherited."""

    def __init__(self, folder):
        self.folder = folder
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("BACKEDGE")}
        self.command = Path(sys.executable).with_name("backedge")

    def run(self, *command, stdin="", **variables):
        return subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment | variables,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="backslashreplace",
            timeout=300,
        )

    def python(self, *arguments, **options):
        return self.run(sys.executable, *arguments, **options)

    def backedge(self, *arguments, **options):
        return self.run(self.command, *arguments, **options)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    def script(self, source, name="script.py"):
        """Write a script that starts by defining `hot()`, whose loop is on line 3."""
        return self.write(name, HOT_LOOP + source)

    def output_of(self, source, **variables):
        """Run such a script, which must succeed without a word on stderr."""
        result = self.python(self.script(source), **variables)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    def json(self, name):
        return json.loads((self.folder / name).read_text())


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path)


@pytest.fixture(
    params=[
        pytest.param(("crlf.py", "", "utf-8", "\r\n"), id="crlf"),
        pytest.param(("bom.py", "", "utf-8-sig", "\n"), id="bom"),
        pytest.param(("coded.py", "# coding: latin-1", "latin-1", "\n"), id="coding-line"),
        pytest.param(("crème brûlée/l'été $x.py", "", "utf-8", "\n"), id="odd-path"),
    ]
)
def saved_script(request, shell):
    """A script that prints "é", with a hot loop on line 3, saved in one of the ways people do."""
    name, first_line, encoding, newline = request.param
    lines = [
        first_line,
        "été = 0",
        "for i in range(1_000_000):  # café",
        "  été += i",
        "print('é')",
    ]
    return shell.write(name, newline.join([*lines, ""]).encode(encoding))
