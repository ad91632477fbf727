"""NumPy's floor division reports an underflow."""

import numpy as np

np.seterr(all="raise")


def main(a, b):
    for i in range(len(a)):
        r = a[i] // b[i]
    return r


a = np.ones(3_000)
b = a.copy()
a[-1] = 1e-300
b[-1] = 1e300
try:
    print(main(a, b))
except FloatingPointError as e:
    print(e)
