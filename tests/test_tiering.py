"""With the default settings, what is hot gets compiled and what is not is left alone."""

import pytest

from safety.harness import JIT, Lab

DEFAULTS = {name: value for name, value in JIT.items() if name != "BACKEDGE_THRESHOLD"}


@pytest.fixture
def run(tmp_path):
    """Runs a script under the default settings, and gives its report."""

    def run(source):
        lab = Lab(tmp_path)
        status, _, stderr = lab.run([lab.write("script.py", source)], DEFAULTS)
        assert (status, stderr) == (0, "")
        return lab.reports()[0]

    return run


def entries(report, function):
    return sum(loop["entries"] for loop in report["loops"] if loop["function"] == function)


SPEND_THE_BUDGET = """
        for n in range(1500):
            namespace = {}
            exec("def work(k):\\n while k: k -= 1", namespace)
            namespace["work"](1500)
"""


def test_loops_that_run_once_and_briefly_are_not_compiled(run):
    assert run(SPEND_THE_BUDGET)["totals"]["compiled"] < 400


def test_a_loop_that_has_napped_is_found_when_it_becomes_hot(run):
    source = """
        def inner(k):
            while k:
                k -= 1

        for _ in range(30):
            inner(2)
    """
    hot = """
        for _ in range(200):
            inner(50_000)
    """
    assert entries(run(source + SPEND_THE_BUDGET + hot), "inner") > 0


def test_a_long_loop_is_compiled_even_during_an_import(run, tmp_path):
    (tmp_path / "table.py").write_text("total = 0\nfor i in range(500_000):\n    total += i\n")
    assert entries(run("import table"), "<module>") > 0


def test_the_end_of_a_loop_wakes_those_inside_it(run):
    source = """
        exec("def step(t):\\n" + " t = (t * 3 + 1) % 1009\\n" * 60 + " return t")

        def work(n):
            t = 0
            while n := n - 1:
                t = step(t + n)

        def spin():
            for i in range(60):
                pass

        for _ in range(10):
            work(5)
            for j in range(20):
                spin()
        work(60_000)
    """
    assert entries(run(source), "work") > 0


def test_libraries_do_not_put_the_loops_of_a_script_to_sleep(run):
    source = """
        import argparse, asyncio, decimal, email.parser, unittest

        def work(n):
            while n:
                n -= 1

        work(3), [n for n in range(3)], work(20), [n for n in range(3)], work(3_000_000)
    """
    assert entries(run(source), "work") > 0


def test_a_dense_loop_is_found_in_a_large_program(run, tmp_path):
    (tmp_path / "library.py").write_text("def work(n):\n    while n:\n        n -= 1\n")
    source = """
        import library

        for _ in range(4000):
            library.work(2000)
    """
    assert entries(run(SPEND_THE_BUDGET + source), "work") > 0


def test_a_loop_whose_callee_keeps_being_replaced_goes_back_to_cpython(run):
    report = run("""
class Rule:
    limit = 0
def apply(rule):
    total = 0
    for i in range(3000):
        total += rule.score(i) + rule.limit
    return total
for turn in range(1500):
    Rule.limit = turn
    if turn % 3 == 0:
        Rule.score = eval(f"lambda self, i: i + {turn}")
    apply(Rule())
""")
    (loop,) = (
        loop
        for loop in report["loops"]
        if loop["function"] == "apply" and loop["kind"] != "function"
    )
    assert loop["entries"] > 0
    assert loop["tier"] == "off"
    assert report["totals"]["compiled"] < 100


def test_a_change_that_several_regions_meet_counts_against_an_instruction_once(run):
    report = run("""
def blow(wind, rows):
    total = 0
    for y in range(rows):
        for x in range(60):
            for dx in (-1, 0, 1):
                total += dx * wind[0] + x * wind[1]
    return total
for wind in [(1, 0)] * 1200 + [(-1, 0)] * 1200 + [(0, -1)] * 1200:
    blow(wind, 4)
""")
    loops = [loop for loop in report["loops"] if loop["function"] == "blow"]
    assert entries(report, "blow") > 0
    assert [loop["generic"] for loop in loops] == [[]] * len(loops)
