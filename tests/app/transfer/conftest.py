import json

import pytest


class ScheduleCommand:
    """`ys schedule …` in this process, optionally in another home."""

    def __init__(self, quick):
        self.quick = quick

    def __call__(self, *arguments, input="", code=0, home=None):
        """Returns stdout and stderr."""
        text = input.decode() if isinstance(input, bytes) else input
        done = self.quick("schedule", *arguments, input=text, code=code, env=home and {"YS_HOME": str(home)})
        return done.stdout, done.stderr

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options)[0])


@pytest.fixture
def schedule(quick):
    return ScheduleCommand(quick)
