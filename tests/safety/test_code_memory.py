"""Machine code is never writable, is freed with its code object, and keeps nothing alive."""

import sys

import pytest

from .harness import JIT

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="asks Linux about mappings")

MAKE = """
        import gc, weakref
        from probe import ACCELERATED, report, require_native

        SOURCE = '''
        class Point:
            def __init__(self, x):
                self.x = x
            def moved(self):
                return Point(self.x + offset())

        def offset():
            return 3

        def steps(n):
            yield from range(n)

        def hot(watch=None):
            point = Point(0)
            for i in steps(2500):
                point = point.moved()
                if i == 2400 and watch:
                    watch()
            return point.x
        '''

        def make():
            exec(SOURCE, namespace := {})
            return namespace
"""


@linux_only
def test_no_page_is_writable_and_executable(lab):
    source = """
        def watch():
            with open("/proc/self/maps") as maps:
                print([line for line in maps if "wx" in line.split()[1]])

        kept = [make() for _ in range(5)]
        for namespace in kept:
            namespace["hot"](watch)
            watch()
        require_native(namespace["hot"])
    """
    assert lab.script(MAKE + source) == "[]\n" * 10


@linux_only
def test_the_program_goes_on_when_executable_memory_is_refused(lab):
    source = """
        import ctypes

        PR_SET_MDWE, PR_MDWE_REFUSE_EXEC_GAIN = 65, 1
        arguments = map(ctypes.c_ulong, (PR_MDWE_REFUSE_EXEC_GAIN, 0, 0, 0))
        if ctypes.CDLL(None).prctl(PR_SET_MDWE, *arguments):
            raise SystemExit(77)
        print(make()["hot"](), make()["hot"]())
    """
    status, stdout, stderr = lab.run([lab.write("script.py", MAKE + source)], JIT)
    if status == 77:
        pytest.skip("this kernel cannot refuse executable memory")
    assert (status, stdout) == (0, "7500 7500\n"), stderr


def test_code_is_freed_with_its_code_object(lab):
    source = """
        def code_bytes():
            gc.collect()
            return report().totals.code_bytes if ACCELERATED else 0

        def cycle():
            kept = [make() for _ in range(40)]
            print(sum(namespace["hot"]() for namespace in kept))
            require_native(kept[0]["hot"])
            alive = code_bytes()
            kept.clear()
            return alive, code_bytes()

        # The first cycles also compile loops of this script and of the report, which stay.
        (_, _), (_, floor), (alive, dropped) = cycle(), cycle(), cycle()
        if ACCELERATED:
            assert alive > floor + 40 * 100, (floor, alive)
            assert dropped < floor + (alive - floor) / 4, (floor, alive, dropped)
    """
    assert lab.script(MAKE + source) == "300000\n" * 3


def test_code_keeps_nothing_of_its_own_module_alive(lab):
    source = """
        namespace = make()
        namespace["hot"]()
        require_native(namespace["hot"])
        watched = [namespace[name] for name in ("Point", "offset", "steps", "hot")]
        watched += [function.__code__ for function in watched[1:]]
        references = list(map(weakref.ref, watched))
        del namespace, watched
        gc.collect()
        print([reference() for reference in references])
    """
    assert lab.script(MAKE + source) == f"{[None] * 7}\n"


def test_a_loop_that_stays_keeps_no_class_or_callee_alive(lab):
    source = """
        def hot(kind, function):
            total = 0
            for i in range(2500):
                total += kind(i).moved().x + function()
            return total

        for _ in range(4):
            namespace = make()
            references = [weakref.ref(namespace[name]) for name in ("Point", "offset")]
            total = hot(namespace["Point"], namespace["offset"])
            del namespace
            gc.collect()
            print(total, [reference() for reference in references])
    """
    assert lab.script(MAKE + source, native=["hot"]) == "3138750 [None, None]\n" * 4


def test_code_outlives_a_function_that_is_dropped_while_it_runs(lab):
    source = """
        namespace = make()

        def drop():
            require_native(namespace["hot"])
            namespace["offset"] = lambda: 4
            del namespace["hot"], namespace["steps"]
            gc.collect()
            make()["hot"]()

        print(namespace["hot"](drop))
    """
    assert lab.script(MAKE + source, PYTHONMALLOC="debug") == "7599\n"
