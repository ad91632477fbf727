"""The magics, in real IPython."""

import pytest

LOOP = "total = 0\nfor i in range(size):\n    total += i\nprint('total', total)"


@pytest.fixture
def notebook(shell):
    """Run cells after `%load_ext backedge`, and return everything that they print."""

    def run(*cells):
        cells = ["%load_ext backedge", "size = 1_000_000", *cells]
        source = f"""
from IPython.terminal.interactiveshell import TerminalInteractiveShell
shell = TerminalInteractiveShell.instance(colors="nocolor", simple_prompt=True)
for cell in {cells!r}:
    shell.run_cell(cell, store_history=True)
"""
        result = shell.python("-c", source, IPYTHONDIR=str(shell.folder))
        assert result.returncode == 0, result.stderr
        return result.stdout + result.stderr

    return run


def test_loading_switches_backedge_on(notebook):
    check = "import backedge; print(any(l.tier == 'jit' and l.function == '<module>' "
    check += "for l in backedge.report().loops), backedge.is_enabled())"
    text = notebook(LOOP, check, "%unload_ext backedge", check)
    assert text.splitlines()[1] == "True True"
    assert text.splitlines()[2].endswith(" False")


def test_explain_shows_only_the_cells_loops_and_keeps_its_names(notebook):
    earlier = "for earlier in range(size): pass"
    text = notebook(earlier, "%%backedge_explain --dump ir\n" + LOOP, "print('kept', total)")
    for expected in "for i in range(size):", "Runs in: native code", "As ir:", "kept 499999500000":
        assert expected in text
    assert "earlier" not in text


def test_compare_sees_the_notebooks_names_and_restores_the_settings(notebook):
    after = "import backedge; print('after', 'total' in globals(), backedge.is_enabled())"
    text = notebook("%%backedge_compare --runs 2\n" + LOOP, after)
    for expected in "cpython", "interp", "jit", "agree", "after False True":
        assert expected in text
    assert "compiled nothing" not in text


def test_compare_names_a_difference(notebook):
    text = notebook("%%backedge_compare\nimport backedge; print(backedge.is_enabled())")
    assert 'interp differs from plain CPython: output line 1 is "True", not "False"' in text


@pytest.mark.parametrize("magic", ["%%backedge_compare", "%%backedge_explain"])
def test_errors_are_the_usual_ones(notebook, magic):
    text = notebook(f"{magic}\n1 / 0", f"{magic} --fast\npass")
    assert "ZeroDivisionError" in text
    assert "UsageError: unexpected argument '--fast'" in text
