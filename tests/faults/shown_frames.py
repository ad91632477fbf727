"""An inlined function calls something that, once the loop is hot, looks at the frames above it."""

import functools
import gc
import sys
import traceback
import warnings

LATE = 2500
kept = []


class Loud:
    def __init__(self, name):
        self.name = name

    def __del__(self):
        print("freed", self.name)


def describe():
    frame = sys._getframe(2)
    while frame.f_code.co_name != "run":
        print(frame.f_code.co_name, frame.f_lineno, dict(frame.f_locals))
        frame = frame.f_back


def write():
    sys._getframe(2).f_locals["half"] = 1000.5
    sys._getframe(3).f_locals["pair"] = (7, 8)


def keep():
    kept.append(sys._getframe(2))


def replace():
    sys._getframe(2).f_locals["unused"] = Loud("written")


def fail():
    raise KeyError("late")


def catch():
    try:
        fail()
    except KeyError:
        print("".join(traceback.format_stack(limit=4)))


def warn():
    warnings.warn("late", stacklevel=3)


def profile():
    sys.setprofile(lambda frame, event, _: kept.append((frame.f_code.co_name, event)))


def collect():
    gc.collect()


def act(action, i):
    if i % LATE == LATE - 1:
        action()
    return 1


TEMPLATE = """
class Box:
    def __init__(self, i):
        self.before = i * 0.25
        half, unused = i / 2, [i]
        self.after = opaque(i) + half

def middle(i):
    pair = i, i + 1000
    box = Box(i)
    return box.after + box.before + pair[1]

def run():
    total = 0
    for i in range(3 * LATE):
        try:
            total += middle(i)
        except KeyError as error:
            for frame, line in traceback.walk_tb(error.__traceback__.tb_next):
                print(frame.f_code.co_name, line, sorted(frame.f_locals))
        if i % LATE == LATE - 1:
            sys.setprofile(None)
            print("after", i)
    return total
"""

warnings.simplefilter("always")
warnings.showwarning = lambda message, _, file, line, *rest: print(message, file, line)
for action in describe, write, keep, replace, fail, catch, warn, profile, collect:
    names = globals() | {"opaque": functools.partial(act, action)}
    exec(TEMPLATE, names)
    names["Box"].__repr__ = lambda self: f"Box({vars(self)})"
    print(action.__name__, names["run"]())
    for item in kept:
        print(item if type(item) is tuple else (item.f_lineno, dict(item.f_locals)))
    kept.clear()
