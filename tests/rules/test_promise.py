"""Random lives of a home. The due times that are owed an entry come from arithmetic, not from ys."""

import logging
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from zoneinfo import ZoneInfo

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from tests.support.world import World

HOUR, DAY = 3600, 86400
JITTER = 600
# The flags, and the due times as (period, remainder) of epoch seconds.
TIMINGS = [
    ({"hourly": "15", "tz": "UTC"}, (HOUR, 900)),
    ({"daily": "02:00", "tz": "UTC"}, (DAY, 2 * HOUR)),
    ({"cron": "0 */6 * * *", "tz": "UTC"}, (6 * HOUR, 0)),
    ({"rrule": "FREQ=DAILY;BYHOUR=0,12", "tz": "UTC"}, (12 * HOUR, 0)),
    ({"every": "3h", "start": "2020-01-01T00:00Z", "tz": "UTC"}, (3 * HOUR, 0)),
]
ZONES = ["UTC", "America/New_York", "Asia/Kolkata", "Australia/Sydney"]

timings = st.sampled_from(TIMINGS)
picks = st.integers(0, 2)
rules = st.fixed_dictionaries(
    {
        "if_missed": st.sampled_from(["once", "skip", "all"]),
        "if_running": st.sampled_from(["skip", "defer", "queue", "replace", "allow"]),
        "lock": st.sampled_from([None, "disk"]),
        "jitter": st.sampled_from([None, f"{JITTER}s"]),
    }
)


@dataclass
class Model:
    name: str
    rules: dict
    grid: tuple
    since: float
    """Times after this are owed an entry while it is on."""
    on: bool = True
    owed: set = field(default_factory=set)


class Promise(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.world = World(self.folder.name)
        self.world.configure("max_running = 3\n[history]\nentries = 1000000")
        self.models = []
        self.walls = []
        self.caught_up = False
        logging.getLogger("ys").addFilter(self.no_faults)

    def no_faults(self, record):
        assert not record.exc_info, record.exc_info

    def teardown(self):
        logging.getLogger("ys").removeFilter(self.no_faults)
        self.world.close()
        self.folder.cleanup()

    def pick(self, number):
        return self.models[number % len(self.models)]

    @initialize(timing=timings, chosen=rules)
    def begin(self, timing, chosen):
        self.world.add("local", daily="09:00", if_running="allow")
        self.add(timing, chosen)

    @precondition(lambda self: len(self.models) < 3)
    @rule(timing=timings, chosen=rules)
    def add(self, timing, chosen):
        name = f"job-{len(self.models)}"
        self.world.add(name, **timing[0], **chosen)
        self.models.append(Model(name, chosen, timing[1], self.world.now))

    @rule(number=picks, timing=timings)
    def change_timing(self, number, timing):
        model = self.pick(number)
        self.world.edit(model.name, **({"start": None} | timing[0]))
        if timing[1] != model.grid:
            model.grid, model.since = timing[1], self.world.now

    @rule(number=picks, notify=st.sampled_from(["always", "never"]))
    def change_something_else(self, number, notify):
        self.world.edit(self.pick(number).name, notify=notify)

    @rule(number=picks)
    def pause_or_resume(self, number):
        model = self.pick(number)
        (self.world.pause if model.on else self.world.resume)(model.name)
        model.on, model.since = not model.on, max(model.since, self.world.now)

    @rule(seconds=st.sampled_from([60, 900, HOUR, 3 * HOUR, DAY, 3 * DAY]), seen=st.booleans())
    def time_passes(self, seconds, seen):
        before = int(self.world.now)
        self.world.now += seconds
        for model in self.models:
            period, remainder = model.grid
            first = before + (remainder - before - 1) % period + 1
            times = range(first, int(self.world.now) + 1, period)
            model.owed |= {due for due in times if model.on and due > model.since}
        self.caught_up = False
        if seen:
            self.daemon_passes()

    @rule(seconds=st.sampled_from([60, 2 * HOUR, 20 * HOUR, 2 * DAY, 400 * DAY]))
    def clock_is_set_back(self, seconds):
        self.world.now -= seconds
        for model in self.models:  # a time that nobody saw in the false future has not come
            model.owed = {due for due in model.owed if due <= self.world.now}
        if seconds > DAY:
            self.walls.clear()
        self.daemon_passes()

    @rule(zone=st.sampled_from(ZONES))
    def zone_changes(self, zone):
        self.world.zone = ZoneInfo(zone)
        self.daemon_passes()

    @rule(before_commit=st.booleans())
    def daemon_crashes(self, before_commit):
        if before_commit:
            self.world.tick(crash=True)
        self.world.restart()

    @rule()
    def daemon_passes(self):
        known = {entry.id for entry in self.world.history("local")}
        self.world.tick()
        fresh = [entry for entry in self.world.history("local") if entry.id not in known]
        self.walls += [datetime.fromtimestamp(e.due_at, self.world.zone).date() for e in fresh if e.is_open]
        self.caught_up = True

    @precondition(lambda self: self.world.running())
    @rule(status=st.sampled_from(["succeeded", "failed", "interrupted"]), count=st.integers(1, 3))
    def runs_end(self, status, count):
        self.daemon_passes()
        for _ in range(min(count, len(self.world.running()))):
            self.world.end(status=status)

    @invariant()
    def no_due_time_ran_twice(self):
        runs = Counter((entry.name, entry.due_at) for entry in self.world.started)
        assert max(runs.values(), default=1) == 1

    @invariant()
    def no_wall_time_ran_again_in_another_zone(self):
        assert len(self.walls) == len(set(self.walls))

    @invariant()
    def every_due_time_has_an_entry(self):
        for model in self.models if self.caught_up else ():
            history = self.world.history(model.name)
            if model.rules["if_running"] == "defer" and any(entry.is_open for entry in history):
                continue
            delay = JITTER if model.rules["jitter"] else 0
            assert {due for due in model.owed if due + delay <= self.world.now} <= {e.due_at for e in history}

    @invariant()
    def no_overlap_rule_is_broken(self):
        running = self.world.running()
        assert len(running) <= 3
        locked = {model.name for model in self.models if model.rules["lock"]}
        assert sum(entry.name in locked for entry in running) <= 1
        for model in self.models:
            if model.rules["if_running"] != "allow":
                assert len(self.world.running(model.name)) <= 1
            if model.rules["if_running"] in ("skip", "defer") and model.rules["if_missed"] != "all":
                assert sum(entry.is_open for entry in self.world.history(model.name)) <= 1


TestPromise = Promise.TestCase
TestPromise.settings = settings(max_examples=50, stateful_step_count=40)
