"""Prints the name, start and end of each event in a trace, using docs/format.md and nothing else."""

import struct
import sys
import zlib
from itertools import accumulate
from pathlib import Path

import zstandard


def vector(data, at, size):
    offset, count = struct.unpack_from("<iI", data, at)
    return range(at + offset, at + offset + count * size, size)


def column(data, at):
    (base,), (count, coding) = struct.unpack_from("<Q", data, at), struct.unpack_from("<IB", data, at + 16)
    planes = vector(data, at + 8, 1)
    values = [
        int.from_bytes(data[planes.start + row : planes.stop : count], "little") for row in range(count)
    ]
    if coding == 2:
        values = [value >> 1 ^ -(value & 1) for value in values]
    return values if coding == 0 else [value % 2**64 for value in accumulate(values, initial=base)][1:]


def frames(file):
    assert file[:12] == b"\x89TRACE\r\n\x01\0\0\0"
    at = 16
    while at < len(file):
        kind, codec, stored, length, checksum = struct.unpack_from("<8xH2xB7xIII", file, at)
        end = at + 64 + (stored + 15) // 16 * 16
        assert codec in (0, 1) and zlib.crc32(file[at + 64 : end]) == checksum
        payload = file[at + 64 : at + 64 + stored]
        if codec == 1:
            payload = zstandard.decompress(payload, max_output_size=length)
        assert len(payload) == length
        yield kind, payload
        at = end


texts, names = {0: ""}, {}
for kind, data in frames(Path(sys.argv[1]).read_bytes()):
    if kind == 1:
        root = len(data) - 208
        at = vector(data, root + 48, 1).start
        for text, length in zip(column(data, root), column(data, root + 24), strict=True):
            texts[text], at = data[at : at + length].decode(), at + length
        names.update(struct.unpack_from("<II", data, entry) for entry in vector(data, root + 160, 24))
    if kind == 3:
        for segment in vector(data, len(data) - 8, 96):
            labels = column(data, segment + 48)
            stack = [struct.unpack_from("<QI", data, at) for at in vector(data, segment + 72, 16)]
            for step, time in zip(column(data, segment), column(data, segment + 24), strict=True):
                if step >= 2:
                    stack.append((time, labels[step // 2 - 1]))
                if step < 2 or step % 2 == 1:
                    start, label = stack.pop()
                    print(texts[names[label]], start, max(start, time))
