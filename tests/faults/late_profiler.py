"""A profiler that starts in the middle of a call hears of each frame that then ends or starts."""

import functools
import sys

LATE = 2500
events = []


def start(i, fails):
    if i == LATE:
        sys.setprofile(lambda frame, event, _: events.append((frame.f_code.co_name, event)))
        if fails:
            raise KeyError
    return i


opaque = functools.partial(start)


def failing(i):
    return opaque(i, True)


def key(i):
    return opaque(i, False)


def unwind():
    for i in range(LATE + 1):
        failing(i)


def consume():
    for i in range(0, LATE + 1, 2):
        max([i, i + 1], key=key)


for loop in unwind, consume:
    try:
        loop()
    except KeyError:
        pass
    sys.setprofile(None)
    print([event for event in events if not event[1].startswith("c_")])
    events.clear()
