"""Decoders that go wrong, for a child process to run."""

import os
import time


def crash(path, report):
    os.abort()


def hang(path, report):
    while True:
        report(0.5)
        time.sleep(0.1)


def hoard(path, report):
    return len(bytearray(5 * 10**9))


def process_id(path, report):
    return os.getpid()
