"""The framing of a TFRecord file, for benchmarks that make many Waymo scenarios out of one."""

from __future__ import annotations

import struct

_TABLE = list(range(256))
for _ in range(8):
    _TABLE = [value >> 1 ^ 0x82F63B78 * (value & 1) for value in _TABLE]


def crc_after(data: bytes, crc: int = 0xFFFFFFFF) -> int:
    """The state of a CRC-32C. It is slow, so records that start alike can go on from the state after that start."""
    for byte in data:
        crc = _TABLE[(crc ^ byte) & 255] ^ crc >> 8
    return crc


def as_record(body: bytes, crc: int | None = None) -> bytes:
    """`crc` is `crc_after(body)`, if you have it."""
    length = struct.pack("<Q", len(body))
    return length + _masked(crc_after(length)) + body + _masked(crc_after(body) if crc is None else crc)


def _masked(crc: int) -> bytes:
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)
