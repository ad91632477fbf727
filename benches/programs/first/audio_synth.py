"""Synthesises notes, runs them through a chain of effects and measures the spectrum with an FFT."""

import cmath
import math
import sys
from array import array

RATE = 8000


def oscillator(frequency, samples):
    phase = 0.0
    for n in range(samples):
        envelope = min(1.0, n / 200) * (1 - n / samples)
        yield envelope * (math.sin(phase) + 0.3 * math.sin(3 * phase))
        phase = (phase + 2 * math.pi * frequency / RATE) % (2 * math.pi)


class LowPass:
    def __init__(self, smoothing):
        self.smoothing = smoothing
        self.level = 0.0

    def process(self, sample):
        self.level += self.smoothing * (sample - self.level)
        return self.level


class Echo:
    def __init__(self, delay, feedback):
        self.buffer = [0.0] * delay
        self.position = 0
        self.feedback = feedback

    def process(self, sample):
        mixed = sample + self.feedback * self.buffer[self.position]
        self.buffer[self.position] = mixed
        self.position = (self.position + 1) % len(self.buffer)
        return mixed


class Limiter:
    def process(self, sample):
        return sample / (1 + abs(sample))


def fft(values):
    n = len(values)
    if n == 1:
        return values
    even, odd = fft(values[::2]), fft(values[1::2])
    turned = [cmath.exp(-2j * math.pi * k / n) * odd[k] for k in range(n // 2)]
    return [e + t for e, t in zip(even, turned)] + [e - t for e, t in zip(even, turned)]


def main(scale):
    chain = [LowPass(0.4), Echo(331, 0.35), Limiter()]
    peaks = loudness = 0
    for note in range(max(1, round(100 * scale))):
        pcm = array("h")
        for sample in oscillator(220 * 2 ** (note % 24 / 12), RATE):
            for effect in chain:
                sample = effect.process(sample)
            pcm.append(int(sample * 32767))
        spectrum = [abs(value) for value in fft(list(pcm[1024:2048]))[:512]]
        peaks += spectrum.index(max(spectrum))
        loudness += max(pcm)
    print(peaks, loudness)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
