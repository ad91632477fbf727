"""Recursion goes as deep as in CPython, stops where it stops, and never runs out of C stack."""

import pytest

SHAPES = {
    "plain": """
        def descend(n):
            return 1 + descend(n - 1) if n else 0
    """,
    "in-a-loop": """
        def descend(n):
            total = 0
            for i in range(3):
                if i == 1 and n:
                    total += 1 + descend(n - 1)
            return total
    """,
    "through-methods": """
        class Node:
            def __init__(self, n):
                self.n = n
            def depth(self):
                return 1 + descend(self.n - 1) if self.n else 0

        def descend(n):
            return Node(n).depth()
    """,
    "changing-type-at-the-bottom": """
        def descend(n):
            return 1 + descend(n - 1) if n else 0.0 if deep else 0
    """,
}
WARM_UP = """
        import sys, threading

        def hot():
            for _ in range(3000):
                descend(5)

        deep = False
        hot()
        deep = True
"""


@pytest.mark.parametrize("shape", SHAPES)
def test_deep_recursion_needs_no_c_stack(lab, shape):
    source = """
        sys.setrecursionlimit(1_000_000)
        print(int(descend(100_000)))
        threading.stack_size(512 * 1024)
        thread = threading.Thread(target=lambda: print(int(descend(100_000))))
        thread.start()
        thread.join()
    """
    assert lab.script(SHAPES[shape] + WARM_UP + source, native=["hot"]) == "100000\n" * 2


@pytest.mark.parametrize("shape", SHAPES)
def test_the_limit_is_met_at_the_same_depth(lab, shape):
    source = """
        import traceback

        def reaches(n):
            try:
                descend(n)
            except RecursionError as error:
                print(n, error, len(list(traceback.walk_tb(error.__traceback__))))

        for limit in (50, 1000, 20_000):
            sys.setrecursionlimit(limit)
            for n in (*range(limit // 2 - 4, limit // 2), *range(limit - 5, limit)):
                reaches(n)
    """
    assert "19999 maximum recursion" in lab.script(SHAPES[shape] + WARM_UP + source, native=["hot"])


def test_endless_recursion_through_c_raises_instead_of_crashing(lab):
    source = """
        import sys

        def hot(n):
            total = 0
            for i in range(20):
                total += i
                if i == 10:
                    total += sum(map(hot, [n + 1]))

        sys.setrecursionlimit(10_000_000)
        try:
            hot(0)
        except RecursionError:
            print("stopped")
    """
    assert lab.script(source, native=["hot"]) == "stopped\n"


WALKS = {
    "a new type at the bottom": "return n + 0.5 if late else n",
    "an exception at the bottom": "return 1 // (not late)",
    "a look at the frames": "return len(traceback.extract_stack()) if late else 0",
    "a finalizer": "return (kept.pop() and 0) if late else 0",
    "a rebound global": "return bias + (globals().update(bias=7) or 0 if late else 0)",
}


@pytest.mark.parametrize("bottom", WALKS.values(), ids=WALKS)
def test_functions_with_no_frame_get_them_when_needed(lab, bottom):
    source = f"""
        import sys, traceback

        class Noisy:
            def __del__(self):
                print([(f.name, f.lineno) for f in traceback.extract_stack()])

        bias, kept = 1, [Noisy()]

        def down(n, scale, late):
            if n == 0:
                {bottom}
            pair = (n, scale * 1.5)
            return across(n - 1, pair[1], late) + pair[0] + bias

        def across(n, scale, late):
            return down(n, scale, late) * 2 if n % 3 else down(n, scale, late)

        def main():
            return sum([down(9, 1.0, i == 2990) for i in range(3000)])

        try:
            print(main())
        except ZeroDivisionError as error:
            for frame, line in traceback.walk_tb(error.__traceback__.tb_next):
                print(line, sorted(frame.f_locals.items()))
    """
    lab.script(source, native=["main"])
    assert sum(report["totals"]["entries"] for report in lab.reports()) < 30_000


def test_a_number_that_is_passed_unboxed_stays_one_object(lab):
    source = """
        def keep(n, value, box):
            if n:
                return keep(n - 1, value, box)
            box[0] = value
            return value

        def main():
            box, same = [None], 0
            for i in range(3000):
                value = i * 1000.5
                same += (keep(3, value, box) is value) + (box[0] is value)
            return same

        print(main())
    """
    lab.script(source, native=["main"])
