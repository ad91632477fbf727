"""`backedge explain`."""

import signal
import subprocess

import pytest


def test_a_compiled_loop(shell):
    result = shell.backedge("explain", shell.script("print(hot())"))
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.startswith("3000000\n")
    for text in "script.py:3", "for i in range(n):", "range_iterator", "Runs in: native code":
        assert text in result.stdout


def test_exits_and_generic_operations_are_shown_by_line(shell):
    source = """\
from decimal import Decimal
total = Decimal(0)
for i in range(300_000):
    total = total + Decimal(i)
    if i == 250_000:
        late = 'never profiled'
"""
    text = shell.backedge("explain", "--threshold", "100", shell.write("s.py", source)).stdout
    exits, generic = text.split("s.py:3")[1].split("Generic operations")[:2]
    assert "Leaves native code" in exits
    assert "line 4  total = total + Decimal(i)" in generic


def test_top_keeps_the_first_loops(shell):
    script = shell.script("hot()\nfor j in range(2_000_000): pass")
    text = shell.backedge("explain", "--top", "1", script).stdout
    assert text.count("Runs in:") == 1
    assert "more; --top shows them" in text


@pytest.mark.parametrize("stage", ["bytecode", "ir", "clif", "asm"])
def test_dump(shell, stage):
    text = shell.backedge("explain", "--dump", stage, shell.script("hot()")).stdout
    assert len(text.split(f"As {stage}:\n")[1].splitlines()) > 5


def test_a_loop_that_was_given_up_shows_its_profile(shell):
    source = "from decimal import Decimal as D\nfor i in range(300_000): x = -(-(-(-(-D(i)))))"
    text = shell.backedge("explain", "--dump", "bytecode", shell.write("s.py", source)).stdout
    assert "Runs in: CPython" in text
    assert "(decimal.Decimal) -> decimal.Decimal" in text.split("As bytecode:\n")[1]


def test_loops_of_workers_are_listed_once(shell):
    source = """
import multiprocessing
if __name__ == "__main__":
    for _ in range(2):
        multiprocessing.Process(target=hot).start()
"""
    result = shell.backedge("explain", shell.script(source))
    assert result.stderr == ""
    assert result.stdout.count("script.py:3 ") == 1
    assert "compiled 2 times" in result.stdout


def test_no_hot_loop(shell):
    assert "No loop ran long enough" in shell.backedge("explain", "-c", "pass").stdout


def test_a_script_as_people_save_it(shell, saved_script):
    text = shell.backedge("explain", saved_script).stdout
    assert text.startswith("é\n")
    assert f"{saved_script}:3" in text
    assert "for i in range(1_000_000):  # café\n" in text


def test_source_text_cannot_command_the_terminal(shell):
    script = shell.write("s.py", "for i in range(2_000_000): pass  # \x1b[2J")
    assert "# \\u{1b}[2J" in shell.backedge("explain", script).stdout


@pytest.mark.parametrize("source", [None, "def (", "raise SystemExit(5)", "1/0"])
def test_a_failing_script_gives_pythons_message_and_status(shell, source):
    if source:
        shell.write("bad.py", source)
    expected, result = shell.python("bad.py"), shell.backedge("explain", "bad.py")
    assert (result.returncode, result.stderr) == (expected.returncode, expected.stderr)


def test_a_program_that_leaves_no_report(shell):
    result = shell.backedge("explain", "-c", "import os; os._exit(3)")
    assert result.returncode == 3
    assert "left no report" in result.stderr


def test_ctrl_c_ends_the_program_and_still_explains(shell):
    # A terminal sends Ctrl-C to the whole process group, which here is a new one of the two.
    script = shell.script(f"import os; hot(); os.killpg(0, {signal.SIGINT.value}); hot()")
    result = subprocess.run(
        [shell.command, "explain", script],
        cwd=shell.folder,
        env=shell.environment,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 130
    assert result.stderr.count("KeyboardInterrupt") == 1
    assert "script.py:3" in result.stdout
