"""Backs up a changing disk image in content-defined chunks, storing each chunk once."""

import random
import sys
from collections.abc import Iterator

MIN_CHUNK = 128
MAX_CHUNK = 4096
BOUNDARY = 0xFF800000
rng = random.Random(5)
GEAR = [rng.getrandbits(32) for _ in range(256)]


def chunks(data: bytes) -> Iterator[bytes]:
    start = rolling = 0
    for end, byte in enumerate(data, 1):
        rolling = ((rolling << 1) + GEAR[byte]) & 0xFFFFFFFF
        size = end - start
        if size >= MAX_CHUNK or (size >= MIN_CHUNK and not rolling & BOUNDARY):
            yield data[start:end]
            start = end
    if start < len(data):
        yield data[start:]


def fingerprint(chunk: bytes) -> int:
    value = 0xCBF29CE484222325
    for byte in chunk:
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return value


def squeeze(chunk: bytes) -> bytes:
    """Replace each run of zeros by a zero and its length."""
    out = bytearray()
    i = 0
    while i < len(chunk):
        out.append(chunk[i])
        if chunk[i]:
            i += 1
            continue
        run = 0
        while i < len(chunk) and chunk[i] == 0 and run < 255:
            run += 1
            i += 1
        out.append(run)
    return bytes(out)


def expand(packed: bytes) -> bytes:
    out = bytearray()
    stream = iter(packed)
    for byte in stream:
        if byte:
            out.append(byte)
        else:
            out += bytes(next(stream))
    return bytes(out)


def main() -> None:
    scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
    disk = bytearray()
    while len(disk) < 100_000:
        disk += rng.randbytes(rng.randint(20, 400)) + bytes(rng.randint(0, 120))
    store: dict[int, bytes] = {}
    seen = verified = 0
    for night in range(max(1, round(19 * scale))):
        for _ in range(25):
            at = rng.randrange(len(disk))
            disk[at : at + rng.randint(0, 80)] = rng.randbytes(rng.randint(0, 80))
        manifest = []
        for chunk in chunks(bytes(disk)):
            key = fingerprint(chunk)
            if key not in store:
                store[key] = squeeze(chunk)
            manifest.append(key)
            seen += len(chunk)
        if night % 3 == 0:
            verified += b"".join(expand(store[key]) for key in manifest) == disk
    stored = sum(map(len, store.values()))
    print(f"{seen} bytes kept in {stored} ({seen / stored:.2f}x)")
    print(len(store), "chunks,", verified, "restores verified")


if __name__ == "__main__":
    main()
