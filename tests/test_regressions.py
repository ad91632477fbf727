"""Programs on which backedge has differed from plain CPython. Each must run native code."""

import sys
from pathlib import Path

import pytest

from safety.harness import Lab


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.mark.parametrize("threshold", ["2", "500"])
@pytest.mark.parametrize(
    "script", sorted(Path(__file__).with_name("faults").glob("*.py")), ids=lambda path: path.stem
)
def test_a_program_with_a_rare_case(lab, script, threshold):
    lab.compare(str(script), BACKEDGE_THRESHOLD=threshold)
    loops = [loop for report in lab.reports() for loop in report["loops"]]
    assert any(loop["entries"] for loop in loops if loop["file"] in (str(script), "<string>"))


def test_a_global_that_cpythons_own_jit_has_folded(lab):
    source = """
        import os

        X = 0

        def write(first, last):
            global X
            for n in range(first, last):
                if n > first + 100:
                    X = n

        def read(count):
            for _ in range(count):
                os.getpid(), os.getpid(), os.getpid(), os.getpid()
                seen = X
            return seen

        write(1000, 500_000)
        print(read(200_000))
        write(10**6, 1_500_000)
        print(read(1000), X)
    """
    lab.script(source, native=["write"], PYTHON_JIT="1", BACKEDGE_THRESHOLD="")


@pytest.mark.parametrize("power", ["7**n", "pow(7, n)", "math.factorial(n)", "math.perm(n)"])
def test_a_signal_ends_a_long_power(lab, power):
    source = f"""
        import math
        import signal

        def ring(*_):
            raise TimeoutError

        def main(sizes):
            for n in sizes:
                if n > 40 or n == 0:
                    signal.setitimer(signal.ITIMER_VIRTUAL, n and 0.05)
                {power}

        signal.signal(signal.SIGVTALRM, ring)
        try:
            # The last would take hours.
            main([0, 30, 40] * 300 + [40] * 3000 + [10**9])
        except TimeoutError:
            print("ended")
    """
    assert lab.script(source, native=["main"]) == "ended\n"


def test_a_tool_keeps_its_instruction_events_when_it_shares_another(lab):
    source = """
        import sys

        monitoring, events, seen = sys.monitoring, sys.monitoring.events, []

        def watched():
            return 1

        def main():
            for _ in range(3000):
                pass

        main()
        monitoring.use_tool_id(2, "tool")
        monitoring.register_callback(2, events.INSTRUCTION, lambda _, offset: seen.append(offset))
        monitoring.set_local_events(2, watched.__code__, events.INSTRUCTION)
        monitoring.set_local_events(2, watched.__code__, events.INSTRUCTION | events.PY_START)
        watched()
        print(len(seen))
    """
    assert lab.script(source, native=["main"]) != "0\n"


LIMIT_MEMORY = """
        import resource

        def limit_memory(megabytes):
            with open("/proc/self/statm") as statm:
                used = int(statm.read().split()[0]) * resource.getpagesize()
            limit = used + (megabytes << 20)
            resource.setrlimit(resource.RLIMIT_AS, (limit, resource.RLIM_INFINITY))
"""


@pytest.mark.parametrize("copy", ["tuple(items)", "last(*items)", "max(*items)", "(*items, 1)"])
def test_no_memory_for_a_long_tuple(lab, copy):
    source = f"""
        def last(*items):
            return items[-1]

        def main(lists):
            for items in lists:
                try:
                    {copy}
                except MemoryError:
                    return "caught"

        main([[0] * 30] * 3000)
        lists = [[0] * 30] * 100 + [[0] * 10_000_000]
        limit_memory(40)
        print(main(lists))
    """
    assert lab.script(LIMIT_MEMORY + source, native=["main"]) == "caught\n"


def test_a_counted_loop_runs_out_of_memory_inside_its_try(lab):
    source = """
        def fill(rows):
            for row in rows:
                try:
                    for i in range(1000):
                        row[i] = i * 1.5
                except MemoryError:
                    rows.clear()
                    return "caught"

        for _ in range(5):
            fill([[0] * 1000 for _ in range(300)])
        rows = [[0] * 1000 for _ in range(8000)]
        limit_memory(20)
        print(fill(rows))
    """
    assert lab.script(LIMIT_MEMORY + source, native=["fill"]) == "caught\n"


@pytest.mark.parametrize(("megabytes", "native"), [(8, []), (100, ["main"])])
def test_compiling_leaves_a_limited_address_space_to_the_program(lab, megabytes, native):
    source = f"""
        def main():
            total = 0
            for n in range(10**6):
                total += n * n % 7
            return total

        limit_memory({megabytes})
        print(main(), len(bytes({megabytes - 30 if native else 0} << 20)))
    """
    lab.script(LIMIT_MEMORY + source, native=native, BACKEDGE_THRESHOLD="")
    reasons = [loop["not_compiled"] or "" for loop in lab.reports()[0]["loops"]]
    assert native or any("too little memory" in reason for reason in reasons)


def test_a_frame_evaluator_that_comes_late_sees_every_call(lab):
    pytest.importorskip("_testinternalcapi")
    source = """
        from _testinternalcapi import set_eval_frame_default, set_eval_frame_record

        def callee():
            pass

        def main(seen):
            for n in range(6000):
                if n % 1000 == 0:
                    set_eval_frame_record(seen) if n == 5000 else set_eval_frame_default()
                callee()
            set_eval_frame_default()
            return seen.count("callee")

        print(main([]))
    """
    assert lab.script(source, native=["main"]) == "1000\n"


def test_freeing_an_object_that_holds_an_unfilled_tuple(lab):
    source = """
        from itertools import product

        def main():
            found = 0
            for i in range(5000):
                empty = product("", repeat=1 + i % 4)
                for _ in empty:
                    found += 1
            return found

        print(main())
    """
    lab.script(source, native=["main"])


def test_a_loop_over_an_iterator_that_its_caller_holds(lab):
    source = """
        def drain(iterator, last):
            for value in iterator:
                if value == last:
                    break

        def main():
            for source in list(range(5000)), range(5000), dict.fromkeys(range(5000)):
                iterator = iter(source)
                drain(iterator, 4995)
                print(list(iterator))

        main()
    """
    lab.script(source, native=["drain"])


@pytest.mark.parametrize(
    "statement",
    [
        "x = repr(i)",
        "x = str(i)",
        "x = f'{i} {i!r} {i:>9}'",
        "x = '%s %r' % (i, i)",
        "x = '{} {!r}'.format(i, i)",
        "x = large * (large + i)",
        "x = large // (large - i)",
        "x = pow(large + i, 5, large)",
        "x = math.factorial(30 + i % 9)",
        "x = (i + 2**62) * (i + 2**61)",
        "x = huge * (huge + i)",
        "x = strided[i & 1023]",
    ],
)
def test_signals_inside_c_code_that_checks_for_them(lab, statement):
    source = f"""
        import math, signal

        def interrupt(number, frame):
            raise KeyboardInterrupt(frame.f_locals["i"] - frame.f_locals["copy"] in (0, 1))

        def main(count, large=3**200, huge=3**9000, strided=range(0, 1 << 60, 1 << 40)):
            i = copy = 0
            if count > 5000:
                signal.setitimer(signal.ITIMER_REAL, 0.002)
            for i in range(count):
                copy = i
                {statement}

        signal.signal(signal.SIGALRM, interrupt)
        main(2000)
        for _ in range(30):
            try:
                main(10**8)
            except KeyboardInterrupt as error:
                print(error)
            else:
                raise SystemExit("the signal was lost")
    """
    lab.script(source, native=["main"])


def test_ints_that_grow_until_python_code_converts_them(lab):
    source = """
        import sys

        def main(numbers):
            size = 0
            for number in numbers:
                size += len(str(number))
            return size

        def audit(event, arguments):
            if event == "import" and arguments[0] == "_pylong":
                frame = sys._getframe(1)
                print(frame.f_code.co_name, frame.f_lineno, frame.f_locals.get("size"))

        sys.set_int_max_str_digits(0)
        sys.addaudithook(audit)
        print(main([3**50] * 5000 + [3**30_000]))
    """
    lab.script(source, native=["main"])


def test_a_deprecated_call_of_complex_warns_from_its_own_line(lab):
    source = """
        import warnings

        def main():
            for i in range(3000):
                text = ascii([i])
                z = complex(1j, i)

        with warnings.catch_warnings(record=True, action="always") as caught:
            main()
        print(len(caught), {warning.lineno for warning in caught})
    """
    lab.script(source, native=["main"])


def test_other_users_of_code_extras_hear_of_their_own_code_only(lab):
    source = """
        import ctypes

        freed = []
        free = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(freed.append)
        ctypes.pythonapi.PyUnstable_Eval_RequestCodeExtraIndex(free)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(free))

        names = {}
        exec("def main():\\n for i in range(5000): pass", names)
        names.pop("main")()
        print(freed)
    """
    lab.script(source, native=["main"])


def test_hot_code_can_still_be_sent_to_a_subinterpreter(lab):
    source = """
        from concurrent import interpreters

        def work():
            total = 0
            for i in range(5000):
                total += i
            print(total, flush=True)

        work()
        interpreter = interpreters.create()
        interpreter.exec(work)
        interpreter.close()
    """
    lab.script(source, native=["work"])


@pytest.mark.parametrize(
    "read", ["list(names.values())[1]", "tuple(names.items())[1][1]", "owner.x"]
)
def test_reading_module_variables_through_their_dict(lab, read):
    source = f"""
        class Owner:
            pass

        owner = Owner()
        names = owner.__dict__ = {{"owner": owner, "x": 0, "stale": 0}}
        names["names"] = names
        exec("for i in range(5000): x = i * 1000; stale += {read} != x", names)
        print(names["stale"])
    """
    lab.script(source, native=["<module>"])


@pytest.mark.skipif(sys.version_info < (3, 15), reason="lazy imports are new in 3.15")
def test_a_lazy_import_over_a_name_that_a_loop_reads(lab):
    source = """
        def main():
            found = []
            for i in range(3000):
                if i % 10 == 9:
                    found.append(late)
                    found.append(filter)
            print({type(value).__name__ for value in found[:4]})

        late = 1
        main()
        late = 2
        main()
        lazy import colorsys as late
        main()
        lazy from fnmatch import filter
        main()
    """
    lab.script(source, native=["main"])


@pytest.mark.parametrize("backend", ["settrace", "monitoring"])
def test_pdb_stops_on_the_line_that_starts_it(lab, backend):
    source = f"""
        import pdb

        def main():
            total = 0
            for i in range(5000):
                total += i
            pdb.Pdb(backend="{backend}").set_trace()
            print(total)

        main()
    """
    lab.script(source, stdin="continue\n", native=["main"])


def test_a_stop_iteration_that_has_no_value(lab):
    source = """
        class Done(StopIteration):
            def __init__(self):
                pass

        class Empty:
            def __iter__(self):
                return self

            def __next__(self):
                raise Done()

        def main():
            for i in range(5000):
                for _ in Empty():
                    pass
            print(i)

        main()
    """
    lab.script(source, native=["main"])


def test_a_sort_that_fails_is_not_run_twice(lab):
    source = """
        import random

        def main(lists):
            for items in lists:
                items.sort()

        random.seed(1)
        for _ in range(20):
            mixed = [random.randrange(50) for _ in range(150)]
            mixed[random.randrange(150)] = "a"
            try:
                main([[3, 1, 2] for _ in range(2000)] + [mixed])
            except TypeError as error:
                print(error, mixed)
    """
    lab.script(source, native=["main"])


def test_a_class_attribute_that_becomes_a_descriptor(lab):
    source = """
        class Field:
            pass

        class Record:
            field = own = Field()

            def __init__(self):
                self.own = 1

        def main(record):
            found = []
            for _ in range(3000):
                found.append((record.field, Record.field, record.own))
            print([type(value).__name__ for value in found[-1]])

        main(Record())
        Field.__get__ = lambda *_: "value"
        main(Record())
        Field.__set__ = lambda *_: None
        main(Record())
    """
    lab.script(source, native=["main"])


def test_a_function_made_while_the_module_changes_its_name(lab):
    source = """
        made = []
        for i in range(5000):
            __name__ = "odd" if i % 2 else "even"
            made.append(lambda: 0)
        print([function.__module__ for function in made[-4:]])
    """
    lab.script(source, native=["<module>"])


@pytest.mark.parametrize(
    "holder",
    [
        "(take(), take(), take(), take())",
        "Quad(take(), take(), take(), take())",
        "Fields(take(), take(), take(), take())",
        "zip(take(), take(), take(), take())",
        "generator(take(), take(), take(), take())",
        "function(take(), take(), take(), take())",
        "lambda a=take(), b=take(), c=take(): 0",
    ],
)
def test_the_parts_of_an_object_die_in_cpythons_order(lab, holder):
    source = f"""
        from collections import namedtuple

        Quad = namedtuple("Quad", "a b c d")

        class Fields:
            __slots__ = "a", "b", "c", "d"

            def __init__(self, c, a, d, b):
                self.c, self.a, self.d, self.b = c, a, d, b

        class Loud(int):
            def __del__(self):
                print(self, end=" ")

        def generator(a, b, c, d):
            yield

        def function(a, b, c, d):
            a, b, c, d = c, a, d, b

        def main(items):
            take = items.pop
            while items:
                holder = {holder}
                holder = None

        main([[Loud(i)] if i < 600 else [] for i in range(12_000)])
    """
    lab.script(source, native=["main"])


def test_builtins_that_were_keys_before_backedge_was_enabled(lab):
    source = """
        import sys

        import backedge

        keys = [sum, min, max, sorted, sys.settrace, sys.monitoring.set_local_events, "".join]
        table = set(keys)
        backedge.enable(threshold=100)

        def main():
            return [key in table for _ in range(1000) for key in keys]

        print(all(main()), any(loop.entries for loop in backedge.report().loops))
    """
    assert lab.run([lab.write("script.py", source)], {}) == (0, "True True\n", "")


@pytest.mark.parametrize(
    "statement",
    [
        "take() + take()",
        "take() < take()",
        "take() * take()",
        "max(take(), take(), key=attrgetter('value'))",
    ],
)
@pytest.mark.parametrize("last", ["1", "'raises'"])
def test_operands_die_in_cpythons_order(lab, statement, last):
    source = f"""
        from operator import attrgetter

        class Loud:
            def __init__(self, name):
                self.name = name

            def __del__(self):
                print(self.name, end=" ")

        class Number:
            def __init__(self, value, part=None):
                self.value, self.part = value, part

            def __add__(self, other):
                return self.value - other.value

            __lt__ = __add__
            __mul__ = staticmethod(id)

        def main(items):
            take = items.pop
            while items:
                {statement}

        try:
            main([Number({last} if i == 0 else 1, i < 40 and Loud(i)) for i in range(6000)])
        except TypeError as error:
            print(error)
    """
    lab.script(source, native=["main"])


def test_a_c_module_that_has_the_name_of_a_standard_one(lab):
    source = """
        import ctypes
        from ctypes import c_char_p, c_int, c_ssize_t, c_void_p, py_object

        def struct(*values):
            fields = [(f"field{index}", type(value)) for index, value in enumerate(values)]
            made = type("Struct", (ctypes.Structure,), {"_fields_": fields})(*values)
            ctypes.pythonapi.Py_IncRef(py_object(made))
            return made

        function = ctypes.PYFUNCTYPE(py_object, py_object, py_object)(lambda module, value: -value)
        takes_one, null = c_int(8), c_void_p()
        methods = struct(c_char_p(b"sqrt"), function, takes_one, null, null, null, null, null)
        table = c_void_p(ctypes.addressof(methods))
        head = c_ssize_t(1), null, null, null, null
        definition = struct(*head, c_char_p(b"math"), null, c_ssize_t(0), table, *[null] * 4)
        ctypes.pythonapi.PyModule_Create2.restype = py_object
        own = ctypes.pythonapi.PyModule_Create2(ctypes.byref(definition), 1013)

        def main():
            total = 0.0
            for i in range(5000):
                total += own.sqrt(i)
            return total

        print(main())
    """
    lab.script(source, native=["main"])


def test_appending_to_a_list_that_is_being_sorted(lab):
    source = """
        items = []

        def key(item):
            for i in range(3000):
                if i > 5:
                    items.append(i)
            return item

        for _ in range(5):
            key(0)
        items[:] = 2, 1
        try:
            items.sort(key=key)
        except ValueError as error:
            print(error, items)
    """
    lab.script(source, native=["key"])


def test_a_bad_value_is_reported_before_a_bad_index(lab):
    source = """
        def main(data):
            for i in range(3000):
                try:
                    data[i % 8] = 1 + 300 * (i == 2007)
                except IndexError:
                    pass

        try:
            main(bytearray(4))
        except ValueError as error:
            print(error)
    """
    lab.script(source, native=["main"])


@pytest.mark.parametrize(
    "iterator",
    [
        "enumerate(items())",
        "zip(range(9999), items())",
        "zip(items(), items(), strict=True)",
        "enumerate(zip(items(), items()))",
        "enumerate(list(items()))",
        "dict(enumerate(items())).items()",
        "(pair for pair in zip(items(), items()))",
    ],
)
@pytest.mark.parametrize(
    ("target", "body"),
    [("_, item", "pass"), ("_, item", "del item"), ("item", "pass"), ("item", "del item")],
)
def test_a_reused_tuple_keeps_its_items_as_long_as_in_cpython(lab, iterator, target, body):
    source = f"""
        log = []

        class Noisy:
            def __init__(self, name):
                self.name = name

            def __del__(self):
                log.append(self.name)

        def items():
            for n in range(size):
                log.append("made")
                yield [Noisy(str(n))] if n > size - 9 else n if size % 2 else [n]

        def main():
            for {target} in {iterator}:
                {body}
                log.append("body")
            log.append("end")

        for size in 3000, 3001, 3002, 3003:
            main()
            print(log[-45:])
    """
    lab.script(source, native=["main"])


@pytest.mark.parametrize(
    "growth",
    [
        "kept.append(None)",
        "kept.append(n + 0.5)",
        "kept.append((n, n))",
        "text += block",
        "kept = kept + kept",
    ],
)
def test_running_out_of_memory_raises(lab, growth):
    if sys.version_info >= (3, 15) and "(n, n)" in growth:
        pytest.skip("plain CPython 3.15 crashes as it finalizes after this")
    source = f"""
        def main(limit):
            kept, text, block = [0], "", "x" * 1000
            for n in range(limit):
                {growth}
                if n < 2000:
                    kept, text = [0], ""

        main(2000)
        limit_memory(60)
        try:
            main(10**9)
        except MemoryError:
            pass
        else:
            raise AssertionError("it has found more memory")
        print("survived")
    """
    lab.script(LIMIT_MEMORY + source, native=["main"])
