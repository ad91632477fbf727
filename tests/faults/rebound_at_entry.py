"""A global is rebound by a collection as a function starts."""

import gc
import os
import sys

MODE = "old"
mirror = ["old"]
keep = []


def f(i):
    stale = MODE != mirror[0]
    os.getpid()
    keep.append(lambda: i)
    return stale


def callback(phase, info):
    global_ns = globals()
    frame = sys._getframe(1)
    if (
        len(keep) > 200_000
        and mirror[0] == "old"
        and frame.f_code is f.__code__
        and frame.f_lineno == f.__code__.co_firstlineno
    ):
        global_ns["MODE"] = mirror[0] = "new"


gc.callbacks.append(callback)


def main(n):
    stale = 0
    for i in range(n):
        stale += f(i)
        if i % 7 == 0:
            keep.append([])
    return stale


print(main(400_000), MODE)
gc.callbacks.clear()
