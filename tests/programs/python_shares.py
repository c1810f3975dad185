"""Spends known shares of its CPU time in three functions, and prints the shares that it measured."""

import hashlib
import json
import sys
import time

DATA = bytes(1 << 16)


def spin(count):
    total = 0
    for number in range(count):
        total += number * number  # line of spin
    return total


class Transform:
    def __call__(self):
        return spin(6000)  # line of transform


def through_native():
    # sorted() calls its key from C, so the interpreter's loop is entered again.
    return sorted([1], key=lambda _: spin(3000))  # line of through_native


def in_native():
    return hashlib.sha256(DATA).digest()  # line of in_native


def nested(depth, work):
    return work() if depth == 0 else nested(depth - 1, work)


def main(seconds):
    parts = {"__call__": Transform(), "through_native": through_native, "in_native": in_native}
    spent = dict.fromkeys(parts, 0.0)
    while time.thread_time() < seconds:
        for name, work in parts.items():
            start = time.thread_time()
            nested(20, work)
            spent[name] += time.thread_time() - start
    print(json.dumps({name: 100 * part / sum(spent.values()) for name, part in spent.items()}))


if __name__ == "__main__":
    main(float(sys.argv[1]))
