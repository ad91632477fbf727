"""Random numbers leave the generator in the state that its own methods would."""

import random
import zlib


def draw(generator, counts):
    return [(generator.random(), generator.getrandbits(count)) for count in counts]


generator = random.Random(5)
for counts in [range(33)] * 60 + [[33, 64, 0, True]]:
    numbers = draw(generator, counts)
    print(zlib.crc32(repr((numbers, generator.getstate())).encode()))
    generator.setstate(generator.getstate())
try:
    draw(generator, [1, -1])
except ValueError as error:
    print(error, generator.random())
