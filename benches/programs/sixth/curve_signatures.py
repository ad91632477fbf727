"""Signs and checks messages on an elliptic curve, as a textbook exercise in big integers."""

import hashlib
import random
import sys

P = 2**256 - 2**32 - 977
ORDER = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141
Point = tuple[int, int, int]
INFINITY: Point = (0, 1, 0)
BASE: Point = (
    0x79BE667EF9DCBBAC55A06295CE870B07029BFCDB2DCE28D959F2815B16F81798,
    0x483ADA7726A3C4655DA4FBFC0E1108A8FD17B448A68554199C47D08FFB10D4B8,
    1,
)


def double(point: Point) -> Point:
    x, y, z = point
    yy = y * y % P
    s = 4 * x * yy % P
    m = 3 * x * x % P
    x2 = (m * m - 2 * s) % P
    return x2, (m * (s - x2) - 8 * yy * yy) % P, 2 * y * z % P


def add(a: Point, b: Point) -> Point:
    x1, y1, z1 = a
    x2, y2, z2 = b
    if z1 == 0:
        return b
    if z2 == 0:
        return a
    u1, u2 = x1 * z2**2 % P, x2 * z1**2 % P
    s1, s2 = y1 * z2**3 % P, y2 * z1**3 % P
    if u1 == u2:
        return double(a) if s1 == s2 else INFINITY
    h, r = u2 - u1, s2 - s1
    hh = h * h % P
    x3 = (r * r - hh * (u1 + u2)) % P
    return x3, (r * (u1 * hh - x3) - s1 * hh * h) % P, h * z1 * z2 % P


def multiply(point: Point, k: int) -> Point:
    result = INFINITY
    while k:
        if k & 1:
            result = add(result, point)
        point = double(point)
        k >>= 1
    return result


def affine_x(point: Point) -> int:
    return point[0] * pow(point[2], -2, P) % P


def digest(message: str) -> int:
    return int.from_bytes(hashlib.sha256(message.encode()).digest(), "big")


def sign(message: str, secret: int, nonce: int) -> tuple[int, int]:
    r = affine_x(multiply(BASE, nonce)) % ORDER
    return r, pow(nonce, -1, ORDER) * (digest(message) + r * secret) % ORDER


def verify(message: str, public: Point, r: int, s: int) -> bool:
    w = pow(s, -1, ORDER)
    point = add(multiply(BASE, digest(message) * w % ORDER), multiply(public, r * w % ORDER))
    return affine_x(point) % ORDER == r


def main() -> None:
    scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
    rng = random.Random(13)
    secret = rng.randrange(1, ORDER)
    public = multiply(BASE, secret)
    verdicts = []
    for number in range(max(1, int(135 * scale))):
        message = f"certificate {number}: grade {rng.choice('ABBC')}"
        r, s = sign(message, secret, rng.randrange(1, ORDER))
        if number % 3 == 0:
            message = message.replace("C", "A")
        verdicts.append(verify(message, public, r, s))
    print(verdicts.count(True), "genuine,", verdicts.count(False), "altered")
    print(f"last signature ends {s % 2**48:012x}")


if __name__ == "__main__":
    main()
