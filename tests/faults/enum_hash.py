"""The hash of an enum's member follows its `_name_`, and comes from whatever `hash` is."""

import builtins
import enum


class Colour(enum.Enum):
    RED = 1


table, real, calls = {Colour.RED: 1}, hash, []


def look_up(count):
    return sum([table[Colour.RED] for _ in range(count)])


def rename(member):
    found = 0
    for _ in range(5000):
        member._name_ = "OTHER"
        found += member in table
        member._name_ = "RED"
        found += member in table
    return found


look_up(5000)
builtins.hash = lambda name: calls.append(name) or real(name)
look_up(2000)
builtins.hash = real
print(len(calls), rename(Colour.RED))
