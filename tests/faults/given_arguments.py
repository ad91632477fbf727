"""A function of Python owns its arguments, unless it is called through something written in C."""

import _thread
import functools

log = []


class Loud:
    def __del__(self):
        log.append("del")

    def __hash__(self):
        log.append("hash")
        return 1

    def __abs__(self):
        def forget():
            nonlocal self
            self = None

        forget()
        log.append("body")


def small(x, k=0):
    x = None
    log.append("body")


def unsupported(x, k=0):
    import os  # noqa: F401

    x = None
    log.append("body")


def starred(*all):
    del all
    log.append("body")


class Owner:
    def method(self, x):
        x = None
        log.append("body")


def one():
    yield Loud()


many = [eval("lambda x, k=0: (x := None, log.append('body'))") for _ in range(9)]
method, cached, key = Owner().method, functools.cache(id), (Loud(),)
CALLS = ["abs(Loud())", "cached(*key)", "starred(Loud())", "method(Loud())", "method(*[Loud()])"]
for function in "small", "unsupported", "many[i % 9]":
    for arguments in "Loud()", "Loud(), k=1", "*[Loud()]", "*one()", "*(Loud(),), **{'k': 1}":
        CALLS.append(f"{function}({arguments})")
for call in CALLS:
    seen = set()
    exec(f"for i in range(1500):\n log.clear()\n {call}\n seen.add(tuple(log))")
    print(call, sorted(seen))

# The wrapper stores its result before anything answers the signal.
interrupt = functools.cache(_thread.interrupt_main)
for i in range(3001):
    try:
        interrupt(2 if i == 3000 else 15)
    except KeyboardInterrupt:
        print(interrupt.cache_info().currsize)
    interrupt.cache_clear()
