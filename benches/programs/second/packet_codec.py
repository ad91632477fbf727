"""Frames sensor readings as varints with a CRC, corrupts some, and reads them back."""

import random
import struct
import sys


def crc_table():
    table = []
    for value in range(256):
        for _ in range(8):
            value = (value >> 1) ^ 0xEDB88320 if value & 1 else value >> 1
        table.append(value)
    return table


TABLE = crc_table()


def crc32(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = TABLE[(crc ^ byte) & 0xFF] ^ (crc >> 8)
    return crc ^ 0xFFFFFFFF


def pack(readings):
    body = bytearray()
    previous = 0
    for reading in readings:
        delta, previous = reading - previous, reading
        value = (delta << 1) ^ (delta >> 63)
        while value >= 0x80:
            body.append(value & 0x7F | 0x80)
            value >>= 7
        body.append(value)
    return bytearray(struct.pack("<HI", len(readings), crc32(body))) + body


class Reader:
    def __init__(self, data):
        self.data = data
        self.offset = 0

    def byte(self):
        self.offset += 1
        return self.data[self.offset - 1]

    def varint(self):
        value = shift = 0
        while True:
            byte = self.byte()
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return (value >> 1) ^ -(value & 1)
            shift += 7


def unpack(packet):
    count, checksum = struct.unpack_from("<HI", packet)
    if crc32(packet[6:]) != checksum:
        raise ValueError("bad checksum")
    reader, level, readings = Reader(packet[6:]), 0, []
    for _ in range(count):
        level += reader.varint()
        readings.append(level)
    return readings


def main(scale):
    rng = random.Random(24)
    batches = [[rng.randint(-40_000, 40_000) for _ in range(60)] for _ in range(100)]
    total = rejected = 0
    for number in range(max(1, round(9000 * scale))):
        packet = pack(batches[number % 100])
        if number % 23 == 0:
            packet[10] ^= 4
        try:
            total += max(unpack(packet))
        except ValueError:
            rejected += 1
    print(total, rejected)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
