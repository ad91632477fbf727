"""Finds asteroids' close approaches to the Earth, in the style of an old Fortran code."""

import math
import random
import sys

GAUSS = 0.01720209895
AU_KM = 149597870.7
EARTH = [1.0, 0.0167, 0.0, 0.0, 1.7966, 6.24]
ncalls = 0


def kepler(m: float, e: float) -> float:
    global ncalls
    ncalls = ncalls + 1
    ea = m + e * math.sin(m)
    for _ in range(30):
        d = (ea - e * math.sin(ea) - m) / (1.0 - e * math.cos(ea))
        ea = ea - d
        if abs(d) < 1.0e-10:
            break
    return ea


def posn(el: list[float], t: float) -> list[float]:
    a, e, inc, node, peri, m0 = el
    ea = kepler(math.fmod(m0 + GAUSS * t / a**1.5, 2.0 * math.pi), e)
    u = a * (math.cos(ea) - e)
    v = a * math.sqrt(1.0 - e**2) * math.sin(ea)
    p = u * math.cos(peri) - v * math.sin(peri)
    q = u * math.sin(peri) + v * math.cos(peri)
    x = p * math.cos(node) - q * math.cos(inc) * math.sin(node)
    y = p * math.sin(node) + q * math.cos(inc) * math.cos(node)
    return [x, y, q * math.sin(inc)]


def sep(el: list[float], t: float) -> float:
    r1 = posn(el, t)
    r2 = posn(EARTH, t)
    s = 0.0
    for k in range(3):
        s = s + (r1[k] - r2[k]) ** 2
    return math.sqrt(s)


def refine(el: list[float], t1: float, t2: float) -> float:
    while t2 - t1 > 0.01:
        ta = t1 + (t2 - t1) / 3.0
        tb = t2 - (t2 - t1) / 3.0
        if sep(el, ta) < sep(el, tb):
            t2 = tb
        else:
            t1 = ta
    return 0.5 * (t1 + t2)


scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
random.seed(16)
found = []
for iast in range(max(1, int(115 * scale))):
    el = [random.uniform(0.8, 2.2), random.uniform(0.1, 0.65), random.uniform(0.0, 0.3)]
    el += [random.uniform(0.0, 2.0 * math.pi) for _ in range(3)]
    d0 = sep(el, 0.0)
    d1 = sep(el, 10.0)
    t = 20.0
    while t < 10958.0:
        d2 = sep(el, t)
        if d1 < d0 and d1 < d2 and d1 < 0.3:
            tmin = refine(el, t - 20.0, t)
            found.append((sep(el, tmin), iast, tmin))
        d0 = d1
        d1 = d2
        t = t + 10.0

found.sort()
print(len(found), "approaches from", ncalls, "positions")
for dist, iast, tmin in found[:3]:
    print(f"asteroid {iast:4d} {dist * AU_KM / 1e6:7.2f} million km in year {tmin / 365.25:5.1f}")
