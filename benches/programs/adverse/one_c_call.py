"""Loops whose whole body is one call into C, which leaves nothing to speed up."""

import hashlib
import io
import re
import sys


def main(scale):
    count = max(1, round(700_000 * scale))
    digest = hashlib.sha256()
    block = bytes(range(200))
    for _ in range(count):
        digest.update(block)

    pattern = re.compile(r"(\d+)-(\d+)")
    for _ in range(count):
        match = pattern.search("see pages 120-135 for more")

    values = [n * 7919 % 31 for n in range(20)]
    for _ in range(count):
        ordered = sorted(values)

    sink = io.StringIO()
    for n in range(count):
        print(n & 7, file=sink)
    print(digest.hexdigest()[:16], match[2], ordered[-1], sink.tell())


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
