"""An empty tuple indexes a whole array."""

import numpy as np


def main(n, a):
    t = 0
    for i in range(n):
        t += len(a[()])
    return t


print(main(3_000, np.zeros((2, 3))))
