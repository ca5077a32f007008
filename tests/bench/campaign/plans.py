"""The campaign's schedules, and its own account of when each was due."""

from dataclasses import dataclass, field
from itertools import pairwise
from math import inf
from pathlib import Path

JOB = Path(__file__).with_name("job.sh")
MISSED = ("once", "skip", "all")
OVERLAP = ("skip", "defer", "queue", "replace", "allow")


@dataclass(frozen=True)
class Grid:
    """Due whenever the minutes since 1970, in UTC, leave `phase` when divided by `period`."""

    period: int
    phase: int
    as_cron: bool

    @classmethod
    def chosen(cls, random, if_missed):
        period = random.choice((5, 10, 15) if if_missed == "all" else (1, 1, 2, 3, 5, 10))
        return cls(period, random.randrange(period), random.random() < 0.5)

    def timing(self):
        if self.as_cron:
            return {"cron": f"{','.join(map(str, range(self.phase, 60, self.period)))} * * * *"}
        return {"every": f"{self.period}m", "start": f"2027-01-01T00:{self.phase:02}:00"}

    def between(self, after, upto):
        step, first = self.period * 60, int(after) + 1
        return range(first + (self.phase * 60 - first) % step, int(upto) + 1, step)


@dataclass
class Stretch:
    """The time in which one grid was in force, or a pause if there is none.

    The clock moves during an edit, and a killed edit counts from when the daemon sees it. So each end is
    known only within bounds.
    """

    grid: Grid | None
    earliest_start: float
    latest_start: float = inf
    earliest_end: float = inf
    latest_end: float = inf

    def surely_due(self):
        known = self.grid and self.latest_start < self.earliest_end
        return self.grid.between(self.latest_start, self.earliest_end) if known else ()

    def maybe_due(self):
        return self.grid.between(self.earliest_start, self.latest_end) if self.grid else ()


@dataclass
class Plan:
    name: str
    if_missed: str
    if_running: str
    grid: Grid
    lock: str | None = None
    attempts: int = 1
    jitter: bool = False
    removed: bool = False
    keeps_place: bool = False
    """Whether its removal was cut short, which leaves its state as for one that is only absent."""
    stretches: list[Stretch] = field(default_factory=list)
    returns: list[Stretch] = field(default_factory=list)
    """After its removal, each time that an older file brought it back."""
    backfills: dict[range, bool] = field(default_factory=dict)
    """The times of each that was asked for, and whether that was acknowledged."""
    _unconfirmed: dict = field(default_factory=dict)

    @classmethod
    def numbered(cls, number, random):
        """Any fifteen in a row have every pair of rules."""
        if_missed = MISSED[number % 3]
        grid, lock = Grid.chosen(random, if_missed), "shared" if number % 23 == 22 else None
        attempts = 2 if number % 7 == 6 else 1
        return cls(f"s{number}", if_missed, OVERLAP[number % 5], grid, lock, attempts, number % 8 == 7)

    def argv(self):
        return ["sh", str(JOB), self.lock or ("-" if self.if_running == "allow" else self.name)]

    def timing(self):
        return self.grid.timing() | ({"jitter": "20s"} if self.jitter else {})

    def settings(self):
        rules = {"if_missed": self.if_missed, "if_running": self.if_running}
        retries = {"attempts": self.attempts, "retry_delay": "1s"} if self.attempts > 1 else {}
        return rules | retries | ({"lock": self.lock} if self.lock else {})

    def begin(self, grid, lowest):
        """`lowest` gives the clock's lowest reading since the change, which ys may take in only later."""
        self.stretches.append(Stretch(grid, lowest()))
        self._unconfirmed[len(self.stretches) - 1] = lowest

    def confirm(self, latest):
        """ys has taken in every change so far."""
        while self._unconfirmed:
            place, lowest = self._unconfirmed.popitem()
            self.stretches[place].earliest_start = lowest()
        for before, stretch in pairwise(self.stretches):
            before.earliest_end = stretch.earliest_start
        for stretch in self.stretches:
            stretch.latest_start = min(stretch.latest_start, latest)
        for stretch in self.stretches[:-1]:
            stretch.latest_end = min(stretch.latest_end, latest)


def flags(settings):
    return [word for key, value in settings.items() for word in (f"--{key.replace('_', '-')}", value)]
