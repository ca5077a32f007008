"""Random lives of a home. The due times that are owed an entry come from arithmetic, not from ys."""

import logging
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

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
EVENTS = ["end", "switch", "travel", "retime", "false future", "step back", "crash", "restart", "edit", "add"]
EVENTS += ["thrown away"]

timings = st.sampled_from(TIMINGS)
picks = st.integers(0, 3)
rules = st.fixed_dictionaries(
    {
        "if_missed": st.sampled_from(["once", "skip", "all"]),
        "if_running": st.sampled_from(["skip", "defer", "queue", "replace", "allow"]),
        "lock": st.sampled_from(["disk", None]),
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
        self.world.configure("max_running = 4\n[history]\nentries = 1000000")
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

    @initialize(first=st.tuples(timings, rules), second=st.tuples(timings, rules))
    def begin(self, first, second):
        self.world.add("local", daily="09:00", if_running="allow")
        self.add(*first)
        self.add(*second)

    @rule(
        event=st.sampled_from(EVENTS),
        number=picks,
        timing=timings,
        chosen=rules,
        seconds=st.sampled_from([3 * HOUR, DAY, 900, 60, 3 * DAY]),
        seen=st.sampled_from([True, True, False]),
    )
    def live(self, event, number, timing, chosen, seconds, seen):
        """One rule, so that time passes after every event, where separate rules would often be left out."""
        model = self.models[number % len(self.models)]
        match event:
            case "add" if len(self.models) < 3:
                self.add(timing, chosen)
            case "retime":
                self.change_timing(model, timing)
            case "edit":
                self.world.edit(model.name, timeout=f"{seconds}s")
            case "switch":
                self.pause_or_resume(model)
            case "step back":
                self.set_back([2 * HOUR, 20 * HOUR, 2 * DAY, 400 * DAY][number])
            case "false future":
                self.forward(3 * DAY, seen=True)
                self.end_runs(3)
                self.set_back(3 * DAY)
            case "travel":
                self.world.zone = ZoneInfo(ZONES[number])
                self.daemon_passes()
            case "crash":
                self.world.tick(crash=True)
            case "thrown away":
                self.daemon_passes()
                self.world.ahead(lambda: False)
            case "restart":
                self.world.restart()
            case "end":
                self.end_runs(number + 1)
        self.forward(seconds, seen)

    def add(self, timing, chosen):
        name = f"job-{len(self.models)}"
        self.world.add(name, **timing[0], **chosen)
        self.models.append(Model(name, chosen, timing[1], self.world.now))

    def change_timing(self, model, timing):
        self.world.edit(model.name, **({"start": None} | timing[0]))
        if timing[1] != model.grid:
            model.grid, model.since = timing[1], self.world.now

    def pause_or_resume(self, model):
        (self.world.pause if model.on else self.world.resume)(model.name)
        model.on, model.since = not model.on, max(model.since, self.world.now)

    def forward(self, seconds, seen):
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

    def set_back(self, seconds):
        self.world.now -= seconds
        for model in self.models:  # a time that nobody saw in the false future has not come
            model.owed = {due for due in model.owed if due <= self.world.now}
        if seconds > DAY:
            self.walls.clear()
        self.daemon_passes()

    def daemon_passes(self):
        known = {entry.id for entry in self.world.history("local")}
        self.world.tick()
        fresh = [entry for entry in self.world.history("local") if entry.id not in known]
        self.walls += [datetime.fromtimestamp(e.due_at, self.world.zone).date() for e in fresh if e.is_open]
        self.caught_up = True
        while self.world.running("local"):
            self.world.end("local")

    def end_runs(self, count):
        self.daemon_passes()
        for _ in range(min(count, len(self.world.running()))):
            self.world.end(status="interrupted" if count == 2 else "succeeded")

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
        assert len(running) <= 4
        locked = {model.name for model in self.models if model.rules["lock"]}
        assert sum(entry.name in locked for entry in running) <= 1
        for model in self.models:
            if model.rules["if_running"] != "allow":
                assert len(self.world.running(model.name)) <= 1
            if model.rules["if_running"] in ("skip", "defer") and model.rules["if_missed"] != "all":
                assert sum(entry.is_open for entry in self.world.history(model.name)) <= 1


@pytest.mark.parametrize(
    "examples", [15, pytest.param(200, marks=[pytest.mark.exhaustive, pytest.mark.timeout(0)])]
)
def test_the_promise_holds(examples):
    run_state_machine_as_test(Promise, settings=settings(max_examples=examples, stateful_step_count=20))
