"""The BACKEDGE* variables and the report file."""

from pathlib import Path

import pytest

LIST_MODULES = "import sys; print(*sys.modules)"


@pytest.mark.parametrize("variables", [{}, {"BACKEDGE": ""}, {"BACKEDGE": "off"}])
def test_nothing_is_imported_unless_asked_for(shell, variables):
    assert "backedge" not in shell.output_of(LIST_MODULES, **variables)


def test_start_up_imports_no_library_modules(shell):
    plain = set(shell.output_of(LIST_MODULES).split())
    extra = set(shell.output_of(LIST_MODULES, BACKEDGE="jit").split()) - plain
    assert "backedge._native" in extra
    assert {name.partition(".")[0] for name in extra} <= {"backedge", "atexit", "gc"}


@pytest.mark.parametrize(("tier", "compiled"), [("jit", True), ("interp", False)])
def test_the_tier_reaches_the_report(shell, tier, compiled):
    assert shell.output_of("print(hot())", BACKEDGE=tier, BACKEDGE_REPORT="r") == "3000000\n"
    report = shell.json("r")
    (loop,) = (loop for loop in report["loops"] if loop["function"] == "hot" and loop["line"] == 3)
    assert (loop["file"], loop["tier"]) == (str(shell.folder / "script.py"), tier)
    assert loop["iterators"] == ["range_iterator"]
    assert (report["totals"]["compiled"] > 0) == compiled


def test_off_still_writes_its_empty_report(shell):
    shell.output_of("hot()", BACKEDGE="off", BACKEDGE_REPORT="r")
    assert shell.json("r")["loops"] == []


def test_a_threshold_compiles_a_loop_that_would_not_pay(shell):
    def compiled(**variables):
        shell.output_of("hot(500)", BACKEDGE="jit", BACKEDGE_REPORT="r", **variables)
        return any(loop["compiled"] for loop in shell.json("r")["loops"] if loop["line"] == 3)

    assert not compiled()
    assert compiled(BACKEDGE_THRESHOLD="2")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("BACKEDGE", "fast"),
        ("BACKEDGE_THRESHOLD", "-1"),
        ("BACKEDGE_THRESHOLD", "many"),
        ("BACKEDGE_DUMP", "ast"),
        ("BACKEDGE_FAIL_GUARDS", "0"),
    ],
)
@pytest.mark.parametrize("through", ["python", "run"])
def test_a_bad_value_gets_one_line_and_the_program_runs(shell, name, value, through):
    program, variables = ("-c", "print('ran')"), {"BACKEDGE": "jit", name: value}
    if through == "run":
        result = shell.backedge("run", *program, **variables)
    else:
        result = shell.python(*program, **variables)
    assert (result.returncode, result.stdout) == (0, "ran\n")
    (line,) = result.stderr.splitlines()
    assert line.startswith(f'backedge: {name} is "{value}", but must be ')


def test_failing_guards_change_nothing_but_the_exits(shell):
    source = "data = [1] * 99_999\nt = 0\nfor i in range(99_999): t += data[i]\nprint(t)"
    variables = {"BACKEDGE_THRESHOLD": "100", "BACKEDGE_FAIL_GUARDS": "7"}
    assert shell.output_of(source, BACKEDGE="jit", BACKEDGE_REPORT="r", **variables) == "99999\n"
    assert shell.json("r")["totals"]["exits"] > 1


def test_the_report_survives_a_change_of_directory_and_an_exception(shell):
    script = shell.script("import os; os.mkdir('in'); os.chdir('in'); 1 / 0")
    assert shell.python(script, BACKEDGE="jit", BACKEDGE_REPORT="r").returncode == 1
    assert "totals" in shell.json("r")


def test_a_report_that_cannot_be_written_is_named(shell):
    result = shell.python("-c", "pass", BACKEDGE="jit", BACKEDGE_REPORT="absent/r.json")
    assert result.returncode == 0
    assert "cannot write the report" in result.stderr
    assert "absent/r.json" in result.stderr


WORKER = """
import multiprocessing, os, sys
if __name__ == "__main__":
    worker = multiprocessing.get_context(os.environ["METHOD"]).Process(target=hot)
    worker.start()
    worker.join()
    print(worker.pid)
"""


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_each_worker_writes_its_own_report(shell, method):
    pid = shell.output_of(WORKER, BACKEDGE="jit", BACKEDGE_REPORT="r{pid}", METHOD=method).strip()
    assert any(loop["function"] == "hot" for loop in shell.json(f"r{pid}")["loops"])


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_without_pid_only_the_first_process_writes(shell, method):
    # The resource tracker exits after the parent. It holds stderr, so it has gone by the end.
    source = WORKER + "    for marker in range(2_000_000): pass"
    shell.output_of(source, BACKEDGE="jit", BACKEDGE_REPORT="r", METHOD=method)
    functions = {loop["function"] for loop in shell.json("r")["loops"]}
    assert "<module>" in functions
    assert "hot" not in functions


def test_a_subinterpreter_runs_plain_and_says_why_if_it_asks(shell):
    source = "from concurrent import interpreters; interpreters.create().exec({!r})"
    result = shell.python("-c", source.format("print(6 * 7)"), BACKEDGE="jit")
    assert (result.returncode, result.stdout, result.stderr) == (0, "42\n", "")

    result = shell.python("-c", source.format("import backedge; backedge.enable()"))
    assert result.returncode == 0
    assert result.stderr == "backedge: subinterpreters are not supported; running plain CPython\n"


def test_a_subinterpreter_that_shares_the_lock_says_nothing(shell):
    source = "import _interpreters as i; i.exec(n := i.create('legacy'), 'print(42)'); i.destroy(n)"
    result = shell.python("-c", source, BACKEDGE="jit")
    assert (result.returncode, result.stdout, result.stderr) == (0, "42\n", "")


def test_compiled_loops_are_named_for_perf(shell):
    source = "import os; hot(); print(os.getpid())"
    pid = shell.output_of(source, BACKEDGE="jit", BACKEDGE_PERF_MAP="1").strip()
    names = Path(f"/tmp/perf-{pid}.map")
    try:
        assert "hot" in names.read_text()
    finally:
        names.unlink(missing_ok=True)
