"""`backedge run` behaves as `python` does."""

import pytest

SHOW = """
import sys
print(sys.argv, sys.path, __name__, sys.flags, sys.executable, sorted(globals()))
"""
PROGRAMS = {
    "script": ["show.py", "--tier", "x", "-h", "--", "é é"],
    "module": ["-m", "show", "--help"],
    "code": ["-c", SHOW, "--", "-c"],
    "stdin": ["-", "a"],
    "bare": [],
    "folder": ["app", "a"],
    "python options": ["-O", "-X", "dev", "show.py"],
    "reads stdin": ["-c", "print(input(), input())"],
    "exit status": ["-c", "raise SystemExit(7)"],
    "signal": ["-c", "import os; os.kill(os.getpid(), 15)"],
    "traceback": ["script.py"],
    "syntax error": ["broken.py"],
    "missing file": ["absent.py"],
}


@pytest.mark.parametrize("arguments", PROGRAMS.values(), ids=PROGRAMS)
def test_same_as_python(shell, arguments):
    shell.write("show.py", SHOW)
    shell.write("app/__main__.py", SHOW)
    shell.write("broken.py", "def (")
    shell.script("print(hot()); hot(None)")
    expected = shell.python(*arguments, stdin=SHOW)
    result = shell.backedge("run", *arguments, stdin=SHOW)
    assert result.stdout == expected.stdout
    assert result.stderr == expected.stderr
    assert result.returncode == expected.returncode


@pytest.mark.parametrize("locale", [{}, {"LANG": "C.UTF-8"}, {"LC_CTYPE": "C.UTF-8"}])
def test_same_as_python_in_any_locale(shell, locale):
    locale = {"LC_ALL": "", "LANG": ""} | locale
    source = "import os, sys; print(sys.flags.utf8_mode, os.environ.get('LC_CTYPE'))"
    expected = shell.python("-c", source, **locale).stdout
    assert shell.backedge("run", "-c", source, **locale).stdout == expected != ""


def test_a_script_as_people_save_it(shell, saved_script):
    assert shell.backedge("run", "--report", "r", saved_script).stdout == "é\n"
    assert shell.json("r")["totals"]["compiled"] > 0


def test_options_and_the_module_form(shell):
    options = "--tier", "interp", "--threshold", "2", "--report", "r"
    assert shell.python("-m", "backedge", "run", *options, shell.script("hot(99)")).returncode == 0
    assert {loop["tier"] for loop in shell.json("r")["loops"] if loop["line"] == 3} == {"interp"}


def test_child_processes_are_accelerated(shell):
    shell.script("import backedge; hot(); print(backedge.report().totals.compiled > 0)")
    parent = "import subprocess, sys; subprocess.run([sys.executable, 'script.py'])"
    assert shell.backedge("run", "-c", parent).stdout == "True\n"


def test_a_bad_option_is_a_usage_error(shell):
    result = shell.backedge("run", "--tier", "fast", "script.py")
    assert result.returncode == 2
    assert "jit, interp, off" in result.stderr
