"""Parses chemical formulas and predicts the isotope peaks that a mass spectrometer would show."""

import random
import sys
from collections import Counter

ISOTOPES = {
    "H": [(1.007825, 0.999885), (2.014102, 0.000115)],
    "C": [(12.0, 0.9893), (13.003355, 0.0107)],
    "N": [(14.003074, 0.99636), (15.000109, 0.00364)],
    "O": [(15.994915, 0.99757), (16.999132, 0.00038), (17.999160, 0.00205)],
    "S": [(31.972071, 0.9499), (32.971459, 0.0075), (33.967867, 0.0426)],
    "Cl": [(34.968853, 0.7576), (36.965903, 0.2424)],
    "Br": [(78.918337, 0.5069), (80.916291, 0.4931)],
}
FRAGMENTS = ["CH2", "C6H4", "CO", "NH", "CHCl", "CHBr", "SO2", "C(CH3)2", "CH(OH)"]


def parse_formula(formula):
    stack = [Counter()]
    pos = 0
    while pos < len(formula):
        char = formula[pos]
        pos += 1
        if char == "(":
            stack.append(Counter())
            continue
        if char == ")":
            group = stack.pop()
        else:
            while pos < len(formula) and formula[pos].islower():
                char += formula[pos]
                pos += 1
            group = {char: 1}
        start = pos
        while pos < len(formula) and formula[pos].isdigit():
            pos += 1
        for element, n in group.items():
            stack[-1][element] += n * int(formula[start:pos] or 1)
    return stack[0]


def convolve(peaks, isotopes, threshold=1e-6):
    bins = {}
    for mass1, p1 in peaks:
        for mass2, p2 in isotopes:
            mass, p = mass1 + mass2, p1 * p2
            entry = bins.setdefault(round(mass), [0.0, 0.0])
            entry[0] += mass * p
            entry[1] += p
    return [(moment / p, p) for moment, p in bins.values() if p > threshold]


def spectrum(atoms):
    peaks = [(0.0, 1.0)]
    for element, n in sorted(atoms.items()):
        for _ in range(n):
            peaks = convolve(peaks, ISOTOPES[element])
    tallest = max(p for _, p in peaks)
    return [(mass, 100 * p / tallest) for mass, p in sorted(peaks)]


def main(scale):
    rng = random.Random(12)
    visible = 0
    heaviest = (0.0, "")
    for _ in range(max(1, round(3600 * scale))):
        formula = "CH3"
        for fragment in rng.sample(FRAGMENTS, rng.randint(2, 6)):
            repeats = rng.randint(1, 4)
            formula += fragment if repeats == 1 else f"({fragment}){repeats}"
        formula += "OH"
        peaks = spectrum(parse_formula(formula))
        visible += len([mass for mass, height in peaks if height >= 1.0])
        base_peak = max(peaks, key=lambda peak: peak[1])[0]
        heaviest = max(heaviest, (base_peak, formula))
    print(f"{visible} visible peaks, heaviest {heaviest[1]} at {heaviest[0]:.3f}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
