"""Polling and skipping."""

import shutil
import time

import pytest


def eventually(probe, timeout=30):
    """Poll until `probe` gives something true, and return that. A long wait polls less often."""
    start = time.monotonic()
    while not (value := probe()):
        waited = time.monotonic() - start
        assert waited < timeout, f"still {value!r} after {timeout} s"
        time.sleep(min(0.03 + waited / 10, 0.3))
    return value


def need(*programs):
    """Skip the test, naming the program, unless each is installed."""
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"needs {program}")
