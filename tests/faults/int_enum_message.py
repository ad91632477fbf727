"""The message for an operator that an `IntEnum` lacks names its own class."""

import enum


class Level(enum.IntEnum):
    LOW = 1


def main(level, number):
    messages = set()
    for _ in range(3000):
        try:
            level & number
        except TypeError as error:
            messages.add(str(error))
        try:
            level @ number
        except TypeError as error:
            messages.add(str(error))
    return sorted(messages)


print(main(Level.LOW, 1.5))
