"""Wires a multiplier out of logic gates and counts how often its wires switch."""

import random
import sys
from collections import deque

BITS = 8


class Wire:
    def __init__(self):
        self.value = False
        self.readers = []


class Gate:
    def __init__(self, a, b):
        self.a = a
        self.b = b
        self.output = Wire()
        a.readers.append(self)
        b.readers.append(self)

    def compute(self):
        raise NotImplementedError


class And(Gate):
    def compute(self):
        return self.a.value and self.b.value


class Or(Gate):
    def compute(self):
        return self.a.value or self.b.value


class Xor(Gate):
    def compute(self):
        return self.a.value != self.b.value


def full_adder(a, b, carry):
    half = Xor(a, b).output
    return Xor(half, carry).output, Or(And(a, b).output, And(half, carry).output).output


class Multiplier:
    def __init__(self, bits):
        self.left = [Wire() for _ in range(bits)]
        self.right = [Wire() for _ in range(bits)]
        self.pending = deque()
        self.switches = 0
        ground = Wire()
        self.product = [ground] * (2 * bits)
        for i, y in enumerate(self.right):
            carry = ground
            for j, x in enumerate(self.left):
                partial = And(x, y).output
                self.product[i + j], carry = full_adder(self.product[i + j], partial, carry)
            self.product[i + bits] = carry

    def drive(self, wire, value):
        if wire.value != value:
            wire.value = value
            self.switches += 1
            self.pending.extend(wire.readers)

    def multiply(self, x, y):
        for bus, number in ((self.left, x), (self.right, y)):
            for position, wire in enumerate(bus):
                self.drive(wire, bool(number >> position & 1))
        while self.pending:
            gate = self.pending.popleft()
            self.drive(gate.output, gate.compute())
        return sum(1 << position for position, wire in enumerate(self.product) if wire.value)


def main(scale):
    rng = random.Random(38)
    circuit = Multiplier(BITS)
    trials = max(1, round(10000 * scale))
    correct = 0
    for _ in range(trials):
        x, y = rng.getrandbits(BITS), rng.getrandbits(BITS)
        if circuit.multiply(x, y) == x * y:
            correct += 1
    print(correct, "of", trials, "correct,", circuit.switches, "switches")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
