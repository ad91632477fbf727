"""The Python examples work, and are accelerated. `cargo test` runs the Rust ones."""

from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_heat_plate(shell):
    program = EXAMPLES / "heat_plate.py", "200"
    result = shell.backedge("run", "--report", "r", *program)
    assert result.stdout == shell.python(*program).stdout != ""
    assert any(loop["entries"] for loop in shell.json("r")["loops"])


def test_spelling(shell):
    result = shell.python(EXAMPLES / "spelling.py")
    assert "colections -> collections" in result.stdout
    assert "of distance ran in tier jit" in result.stderr


def test_process_pool(shell):
    result = shell.python(EXAMPLES / "process_pool.py")
    assert result.stdout == "78498 primes below 1000000\n"
    assert result.stderr == "8 of 8 chunks ran compiled\n"


def test_dask_workers_compile_their_loops(shell):
    result = shell.python(EXAMPLES / "dask_cluster.py")
    assert result.stdout == "pi is about 3.141592654\n", result.stderr
    assert result.stderr.count("ran the loop in tier jit") == 2
