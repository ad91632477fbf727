"""An inlined function gets other code, or has its dead numbers kept, while it calls something."""

import functools
import sys
import traceback  # noqa: F401
import weakref

LATE = 2500
TEMPLATE = """
def inlined(i):
    half, more = i / 2, i + 1000
    answer = opaque(i)
    return answer + 1

def run():
    total = 0
    for i in range(LATE + 9):
        try:
            total += inlined(i)
        except KeyError as error:
            print([(it.name, it.lineno) for it in traceback.extract_tb(error.__traceback__)])
    return total
"""


def other(a, b=1, c=2, d=3):
    return a


def swap():
    function = names["inlined"]
    old = weakref.ref(function.__code__)
    function.__code__, function.__defaults__ = other.__code__, other.__defaults__
    print("the old code is alive:", old() is not None)
    return 1


def swap_and_change_type():
    return swap() + 0.5


def swap_and_fail():
    raise KeyError(swap())


def keep():
    kept.append(sys._getframe(2))
    return 1


def act(action, i):
    return action() if i == LATE else 1


kept = []
for action in swap, swap_and_change_type, swap_and_fail, keep:
    names = globals() | {"opaque": functools.partial(act, action)}
    exec(TEMPLATE, names)
    print(names["run"](), [dict(frame.f_locals) for frame in kept])
