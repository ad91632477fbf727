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
