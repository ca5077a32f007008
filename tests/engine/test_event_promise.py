"""Random lives of a home with events. Which events are owed a run comes from the test's own books."""

import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from tests.support.world import World
from ys.engine.events import values_of

LISTENERS = ("follower", "files", "lines")
STEPS = ["leader", "file", "file", "line", "line", "lose line", "scan", "end", "end", "crash", "restart"]
STEPS += ["pause", "resume", "catch up", "rename", "sleep", "step back", "broken poll", "backfill"]


class EventPromise(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.inbox = Path(self.folder.name, "inbox")
        self.inbox.mkdir()
        self.world = World(f"{self.folder.name}/home")
        self.world.configure("max_running = 4\n[history]\nentries = 1000000\noutputs = 1000000")
        self.leader, self.lines, self.made = "leader", [], 0
        self.paused = set()
        self.owed = {name: set() for name in LISTENERS}
        """The events that must have run by the end. Any that a plain resume lets go of is taken out."""
        self.happened = {name: set() for name in LISTENERS}

    @initialize(
        batch=st.booleans(), rule=st.sampled_from(["queue", "allow"]), lock=st.sampled_from(["a", None])
    )
    def begin(self, batch, rule, lock):
        (self.inbox / "baseline").touch()
        shared = {"batch": batch, "if_running": rule, "lock": lock}
        self.world.add("leader", daily="02:00", if_running="allow")
        self.world.add("follower", after=["leader"], **shared)
        self.world.add("files", watch=[str(self.inbox)], **shared)
        self.world.add("lines", every="1m", poll="list", each_line=True, **shared)
        self.poll()

    @rule(step=st.sampled_from(STEPS), name=st.sampled_from(LISTENERS), crash=st.booleans())
    def live(self, step, name, crash):
        world, self.made = self.world, self.made + 1
        match step:
            case "leader":
                world.run(self.leader)
            case "file":
                (path := self.inbox / f"{self.made}.csv").touch()
                self.happen("files", str(path))
                world.scan("files")
            case "line":
                self.lines.append(f"line {self.made}")
                self.happen("lines", self.lines[-1])
                self.poll(crash)
            case "lose line" if "lines" not in self.paused:
                self.poll()
                world.answer = (0, b"")
                world.go(60)
            case "broken poll":
                world.answer = (1, b"half a li")
                world.go(60)
            case "scan":
                world.scan("files")
            case "end" if world.running():
                self.end()
            case "restart":
                world.restart()
            case "pause":
                world.pause(name)
                self.paused.add(name)
            case "resume" | "catch up":
                self.resume(name, catch_up=step == "catch up")
            case "rename":
                world.edit(self.leader, name=f"leader {self.made}")
                self.leader = f"leader {self.made}"
            case "sleep":
                world.now += 86400
            case "step back":
                world.go(-3000)
                world.go(3000)
            case "backfill":
                world.backfill("2027-01-01", "2027-01-03", self.leader)
        world.tick(crash=crash)

    def happen(self, name, value):
        self.owed[name].add(value)
        self.happened[name].add(value)

    def poll(self, crash=False):
        self.world.answer = (0, "\n".join(self.lines).encode())
        self.world.now += 60
        self.world.tick(crash)

    def end(self):
        entry = self.world.running()[0]
        if entry.name.startswith("leader"):
            self.happen("follower", entry.id)
        self.world.end()

    def resume(self, name, catch_up):
        if name in self.paused:
            self.world.resume(name, catch_up)
            self.paused.discard(name)
            if not catch_up:
                self.owed[name] &= set(self.ran(name))
                self.poll()

    def ran(self, name):
        ctx, started = self.world.ctx(), {entry.id for entry in self.world.started}
        return [
            value for each in self.world.history(name) if each.id in started for value in values_of(ctx, each)
        ]

    @invariant()
    def nothing_ran_twice_or_without_cause(self):
        assert max(Counter(entry.id for entry in self.world.started).values(), default=1) == 1
        times = Counter(entry.due_at for entry in self.world.started if entry.trigger == "backfill")
        assert max(times.values(), default=1) == 1
        for name in LISTENERS:
            ran = self.ran(name)
            assert len(ran) == len(set(ran)) and set(ran) <= self.happened[name]

    def teardown(self):
        try:
            if self.made:
                for name in LISTENERS:
                    self.resume(name, catch_up=True)
                self.world.tick()
                self.world.scan("files")
                self.poll()
                while self.world.running():
                    self.end()
                self.nothing_ran_twice_or_without_cause()
                for name in LISTENERS:
                    assert self.owed[name] <= set(self.ran(name)), name
        finally:
            self.world.close()
            self.folder.cleanup()


@pytest.mark.parametrize(
    "examples", [15, pytest.param(200, marks=[pytest.mark.exhaustive, pytest.mark.timeout(0)])]
)
def test_the_promise_holds(examples):
    run_state_machine_as_test(EventPromise, settings=settings(max_examples=examples, stateful_step_count=25))
