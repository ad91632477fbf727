"""Generators and functions that native code frees let go of what they hold in CPython's order."""

import weakref

log = []


class Part:
    def __init__(self, name):
        self.name = name


class Loud(Part):
    def __del__(self):
        log.append(self.name)


class Name(str):
    def __del__(self):
        log.append("name")


def generator(kind):
    held = kind("closure")

    def items(first, second):
        for _ in [kind("stack")] * 2:
            yield held and None

    return items(kind("first"), kind("second"))


def function(kind):
    held = kind("closure")
    default = kind("default")
    return lambda given=default: held


def loop(kind, steps, change):
    for i in range(700):
        made = [generator(kind), function(kind)]
        for _ in range(steps):
            next(made[0], None)
        if i > 690:
            change(made)
        made.pop()
        made.pop()
        log.append(i)


def rename(made):
    for each in made:
        each.__qualname__ = Name("name")


def watch(made):
    watchers.extend(weakref.ref(each, lambda _: log.append("weak")) for each in made)


def annotate(made):
    made[1].__doc__, made[1].extra = Loud("doc"), Loud("attribute")


watchers = []
for kind in Part, Loud:
    for steps in 0, 1, 3:
        for change in len, rename, watch, annotate:
            loop(kind, steps, change)
            print(len(log), log[-18:])
            log.clear()
