"""Sizes rooftop solar panels and batteries over a year, written like the Fortran it came from."""

import sys
from math import asin, atan2, cos, degrees, exp, pi, radians, sin

GSC = 1361.0  # solar constant, W/m2
ALBEDO = 0.2
DT = 0.25  # time step, h
LOAD = [0.2] * 6 + [0.6, 0.9, 0.5] + [0.3] * 8 + [1.1, 1.4, 1.0, 0.8, 0.6, 0.4, 0.3]  # kW


def sunpos(lat, nday, hour):
    b = 2.0 * pi * (nday - 81) / 364.0
    eot = 9.87 * sin(2.0 * b) - 7.53 * cos(b) - 1.5 * sin(b)
    dec = radians(23.45) * sin(2.0 * pi * (284 + nday) / 365.0)
    ha = radians(15.0 * (hour + eot / 60.0 - 12.0))
    alt = asin(sin(lat) * sin(dec) + cos(lat) * cos(dec) * cos(ha))
    azi = atan2(sin(ha) * cos(dec), cos(ha) * cos(dec) * sin(lat) - sin(dec) * cos(lat))
    return alt, azi


def irrad(alt, azi, tilt, face, cloud):
    if alt <= 0.0:
        return 0.0
    am = 1.0 / (sin(alt) + 0.50572 * (degrees(alt) + 6.07995) ** -1.6364)
    clear = GSC * 0.7 ** (am**0.678)
    dni = clear * exp(-3.0 * cloud**2)
    dhi = clear * sin(alt) * (0.1 + 0.2 * cloud)
    cosi = sin(alt) * cos(tilt) + cos(alt) * sin(tilt) * cos(azi - face)
    if cosi < 0.0:
        cosi = 0.0
    ground = ALBEDO * (dni * sin(alt) + dhi) * (1.0 - cos(tilt)) / 2.0
    return dni * cosi + dhi * (1.0 + cos(tilt)) / 2.0 + ground


def annual(lat, tilt, face, kwp, cap, iseed):
    egen = ebuy = soc = 0.0
    for nday in range(1, 366):
        iseed = (16807 * iseed) % 2147483647
        cloud = iseed / 2147483647.0
        tair = 11.0 - 9.0 * cos(2.0 * pi * (nday - 20) / 365.0)
        hour = DT / 2.0
        while hour < 24.0:
            alt, azi = sunpos(lat, nday, hour)
            g = irrad(alt, azi, tilt, face, cloud)
            p = kwp * g / 1000.0 * (1.0 - 0.004 * (tair + 0.03 * g - 25.0))
            net = (p - LOAD[int(hour)]) * DT
            egen = egen + p * DT
            if net >= 0.0:
                soc = min(cap, soc + 0.92 * net)
            elif soc + net >= 0.0:
                soc = soc + net
            else:
                ebuy = ebuy - net - soc
                soc = 0.0
            hour = hour + DT
    return egen, ebuy


def main(scale):
    nroof = max(1, round(17 * scale))
    tgen = tbuy = 0.0
    for k in range(nroof):
        lat = radians(36.0 + (7 * k) % 24)
        tilt = radians(15.0 + (11 * k) % 35)
        face = radians(-60.0 + (37 * k) % 120)
        egen, ebuy = annual(lat, tilt, face, 3.0 + k % 4, 2.5 * (k % 5), 12345 + k)
        tgen = tgen + egen
        tbuy = tbuy + ebuy
    print(f"ROOFS {nroof:5d}  GENERATED {tgen:12.1f} KWH  BOUGHT {tbuy:12.1f} KWH")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
