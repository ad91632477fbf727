"""The IPython extension: `%load_ext backedge`, `%%backedge_explain` and `%%backedge_compare`."""

from contextlib import redirect_stdout
from pathlib import Path
from types import CodeType
from typing import Any

from . import _api, _native


def load_ipython_extension(shell: Any) -> None:
    """Switch backedge on and add the cell magics."""

    def backedge_explain(line: str, cell: str) -> None:
        """Run the cell, then say what became of each hot loop. Takes --help."""
        code = _compile(shell, cell)
        print(_native.explain_cell(line, lambda: exec(code, shell.user_ns)), end="")

    def backedge_compare(line: str, cell: str) -> None:
        """Time the cell in each tier and check that it prints the same. Takes --help.

        As with %%timeit, the names that the cell assigns are not kept.
        """
        code = _compile(shell, cell)

        def run(output: Path) -> None:
            with output.open("w", encoding="utf-8") as file, redirect_stdout(file):
                exec(_unprofiled(code), dict(shell.user_ns))

        print(_native.compare_cell(line, run), end="")

    for magic in backedge_explain, backedge_compare:
        shell.register_magic_function(magic, "cell")
    _api.enable()


def unload_ipython_extension(shell: Any) -> None:
    """Switch backedge off."""
    _api.disable()


def _compile(shell: Any, cell: str) -> CodeType:
    source = shell.transform_cell(cell)
    # Under this name, tracebacks and explanations can find the cell's lines.
    name = shell.compile.cache(source, shell.execution_count, raw_code=cell)
    code: CodeType = shell.compile(source, name, "exec")
    return code


def _unprofiled(code: CodeType) -> CodeType:
    """Copy the code, so that each run pays for its own warm-up as a fresh process would."""
    constants = (_unprofiled(c) if isinstance(c, CodeType) else c for c in code.co_consts)
    return code.replace(co_consts=tuple(constants))
