"""Polling and skipping."""

import shutil
import time

import pytest


def eventually(probe, timeout=30):
    """Poll until `probe` gives something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        assert time.monotonic() < deadline, f"still {value!r} after {timeout} s"
        time.sleep(0.03)
    return value


def need(*programs):
    """Skip the test, naming the program, unless each is installed."""
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"needs {program}")
