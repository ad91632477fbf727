"""Trains a small network by backpropagation to tell the inside of a circle from the outside."""

import math
import random
import sys


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


class Layer:
    def __init__(self, inputs, outputs, rng):
        self.weights = [[rng.uniform(-1, 1) for _ in range(inputs)] for _ in range(outputs)]
        self.biases = [0.0] * outputs

    def forward(self, inputs):
        self.inputs = inputs
        self.outputs = [
            sigmoid(sum(w * x for w, x in zip(row, inputs)) + bias)
            for row, bias in zip(self.weights, self.biases)
        ]
        return self.outputs

    def backward(self, errors, rate):
        upstream = [0.0] * len(self.inputs)
        for j, (error, output) in enumerate(zip(errors, self.outputs)):
            delta = error * output * (1 - output)
            for i, value in enumerate(self.inputs):
                upstream[i] += delta * self.weights[j][i]
                self.weights[j][i] -= rate * delta * value
            self.biases[j] -= rate * delta
        return upstream


def main(scale):
    rng = random.Random(15)
    points = [[rng.uniform(-2, 2), rng.uniform(-2, 2)] for _ in range(200)]
    layers = [Layer(2, 12, rng), Layer(12, 8, rng), Layer(8, 1, rng)]
    for _ in range(max(1, round(110 * scale))):
        loss = 0.0
        for point in points:
            signal = point
            for layer in layers:
                signal = layer.forward(signal)
            errors = [signal[0] - (math.hypot(*point) < 1.5)]
            loss += errors[0] ** 2
            for layer in reversed(layers):
                errors = layer.backward(errors, rate=0.3)
    print(f"loss {loss:.3f}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
