"""An array is reshaped while one of its rows is on the stack."""

import warnings

import numpy as np

warnings.simplefilter("ignore")


def main(jobs):
    t = 0
    for a, other in jobs:
        t += a[1][setattr(other, "shape", (3, 2)) or 0]
    return t


a, spare = np.arange(6).reshape(2, 3).copy(), np.zeros(6)
print(main([(a, spare)] * 2_000 + [(a, a)]))
