import json
from contextlib import closing

import pytest
import time_machine

from tests.support.world import World


@pytest.fixture
def world(quick):
    """The scheduling rules under a still clock, in the home that `quick` reads."""
    with closing(World(quick.home)) as world:
        yield world


@pytest.fixture
def status(quick, world):
    """`ys status --json` at the world's time. Its exit code must agree with what it lists."""

    def look(*before, **options):
        with time_machine.travel(world.now, tick=False):
            done = quick(*before, "status", "--json", code=None, **options)
        document = json.loads(done.stdout)
        assert done.returncode == bool(document["attention"])
        return document

    return look
