"""Cleans the GPS fixes of bicycle rides in a chain of generators and reports kilometre splits."""

import random
import sys
from collections import deque, namedtuple
from itertools import pairwise
from math import asin, cos, radians, sin, sqrt

EARTH_RADIUS = 6_371_000

Fix = namedtuple("Fix", "time lat lon altitude")


def distance(a, b):
    half_lat = radians(b.lat - a.lat) / 2
    half_lon = radians(b.lon - a.lon) / 2
    h = sin(half_lat) ** 2 + cos(radians(a.lat)) * cos(radians(b.lat)) * sin(half_lon) ** 2
    return 2 * EARTH_RADIUS * asin(sqrt(h))


def record(rng, seconds):
    lat, lon, heading = 47.3, 8.5, 0.0
    effort = rng.uniform(5, 9)
    for time in range(seconds):
        heading += rng.uniform(-0.1, 0.1)
        speed = effort - 2 * cos(time / 200)
        lat += speed * cos(heading) / 111_000
        lon += speed * sin(heading) / 75_000
        luck = rng.random()
        if luck < 0.02:
            continue
        error = 0.01 if luck > 0.99 and time > 10 else 0.0
        yield Fix(time, lat + error, lon, 400 + 60 * sin(time / 200) + rng.random())


def drop_jumps(fixes, top_speed=30):
    last = None
    for fix in fixes:
        if last is None or distance(last, fix) <= top_speed * (fix.time - last.time):
            last = fix
            yield fix


def smooth_altitude(fixes, width=5):
    window = deque(maxlen=width)
    for fix in fixes:
        window.append(fix.altitude)
        yield fix._replace(altitude=sum(window) / len(window))


def splits(fixes, every=1000):
    metres = climb = 0.0
    seconds = 0
    for a, b in pairwise(fixes):
        metres += distance(a, b)
        seconds += b.time - a.time
        climb += max(0.0, b.altitude - a.altitude)
        if metres >= every:
            yield seconds, climb
            metres -= every
            seconds, climb = 0, 0.0


def main(scale):
    rng = random.Random(35)
    times = []
    ascent = 0.0
    for _ in range(max(1, round(80 * scale))):
        for seconds, climb in splits(smooth_altitude(drop_jumps(record(rng, 3600)))):
            times.append(seconds)
            ascent += climb
    print(f"{len(times)} km, {ascent:.0f} m climbed, splits of {min(times)} to {max(times)} s")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
