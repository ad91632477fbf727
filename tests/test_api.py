"""The Python API. Each test is a script, since the settings belong to the whole process."""

import dataclasses

import pytest

import backedge

PRELUDE = """
import backedge

def tier(function="hot"):
    return next((l.tier for l in backedge.report().loops if l.function == function), None)

def fresh():
    "Run a loop that has no history, and say whether native code was entered."
    before = backedge.report().totals.entries
    exec("for i in range(2_000_000): pass", {})
    return backedge.report().totals.entries > before
"""


@pytest.fixture
def prints(shell):
    return lambda source, **variables: shell.output_of(PRELUDE + source, **variables).split()


def test_enable_and_disable(prints):
    source = """
print(backedge.is_enabled(), fresh())
print(backedge.enable(), backedge.is_enabled(), fresh())
backedge.disable()
print(backedge.is_enabled(), fresh())
"""
    assert prints(source) == "False False True True True False False".split()


def test_the_tier_and_threshold_are_obeyed(prints):
    source = "backedge.enable(tier='interp', threshold=2); hot(100); print(tier())"
    assert prints(source) == ["interp"]


def test_the_environment_gives_the_defaults(prints):
    source = "print(backedge.enable()); hot(); print(tier())"
    assert prints(source, BACKEDGE="interp") == ["True", "interp"]
    assert prints(source, BACKEDGE="off") == ["False", "None"]


def test_blocks_nest_and_restore_after_an_exception(prints):
    source = """
import contextlib, os
environment = dict(os.environ)
with backedge.enabled(threshold=50):
    with contextlib.suppress(ZeroDivisionError), backedge.paused():
        print(fresh())
        1 / 0
    hot(1000)
    print(tier())
print(backedge.is_enabled(), environment == dict(os.environ))
"""
    assert prints(source) == "False jit False True".split()


def test_accelerate_reaches_one_function_under_its_decorators(prints):
    source = """
import functools
cached = functools.cache(hot)
print(backedge.accelerate(cached) is cached, cached(), tier(), fresh(), backedge.is_enabled())
"""
    assert prints(source) == "True 3000000 jit False False".split()
    assert prints(source, BACKEDGE="off") == "True 3000000 None False False".split()


def test_exclude_leaves_one_function_to_cpython(prints):
    source = "backedge.exclude(hot); backedge.enable(); print(hot(), tier() != 'jit', fresh())"
    assert prints(source) == "3000000 True True".split()


def test_the_report_object_is_shaped_like_the_json(shell):
    shell.output_of("hot()", BACKEDGE="jit", BACKEDGE_REPORT="r")
    report = backedge.Report.from_json((shell.folder / "r").read_text())
    assert report.totals.compiled > 0
    assert dataclasses.asdict(report) == shell.json("r")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: backedge.enable("fast"), ValueError, "tier must be"),
        (lambda: backedge.enable(threshold=0), ValueError, "threshold must be from 1"),
        (lambda: backedge.enable(threshold="5"), TypeError, "threshold must be an int"),
        (lambda: backedge.accelerate(len), TypeError, "written in Python, not <built-in"),
        (lambda: backedge.exclude(dict), TypeError, "written in Python, not <class"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_workers_follow_the_parent(prints, method):
    # The first pool starts the fork server, whose environment then never changes.
    source = f"""
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

def in_a_worker():
    with ProcessPoolExecutor(1, multiprocessing.get_context({method!r})) as pool:
        return pool.submit(fresh).result()

if __name__ == "__main__":
    print(in_a_worker())
    with backedge.enabled():
        print(in_a_worker())
    print(in_a_worker())
"""
    assert prints(source) == "False True False".split()


def test_the_stubs_and_the_package_offer_the_same_names():
    from importlib.resources import read_text

    stubbed = {line.split()[-1] for line in read_text(backedge, "__init__.pyi").splitlines()}
    assert stubbed == {*backedge.__all__, "__version__"}
    assert all(hasattr(backedge, name) for name in stubbed)
