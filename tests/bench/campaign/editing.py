"""A user who keeps changing schedules, by command and in the dashboard, and notes what became of it."""

import json
import threading
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

from tests.bench.campaign.dashboard import VERBS, Dashboard
from tests.bench.campaign.plans import Grid, Plan, flags

_REFUSALS = ("is still", "No space", "disk is full", "disk I/O", "locked", "Only the daemon")
_FIRST_BACKFILL = int(datetime(2027, 1, 1, 1, tzinfo=UTC).timestamp())


def on_file(rig):
    return {entry["name"]: entry for entry in json.loads(rig.file.read_text())["schedules"]}


class Editor:
    """No other editor touches its `plans`. Those that it adds take their names from `numbers`."""

    def __init__(self, rig, clock, killer, plans, numbers, random):
        self._rig, self._clock, self._killer = rig, clock, killer
        self.plans, self._numbers, self._random = plans, numbers, random
        self._saved = {plan.name: on_file(rig)[plan.name] for plan in plans}
        self._added = []
        self._dashboard = Dashboard(rig, killer, random)
        self.turn = threading.Lock()
        """Held while it acts."""
        self.outcomes = Counter()
        self.comparisons = []
        """(what, expected, found), for each acknowledged change and for each later look at the file."""
        self.manual_runs, self.faults = [], []

    def work(self, over):
        actions = {
            self._retime: 3,
            self._mark: 3,
            self._switch: 3,
            self._run: 2,
            self._backfill: 1,
            self._add: 1,
            self._remove: 1,
        }
        while not over.wait(self._random.uniform(0, 0.3)):
            present = [plan for plan in self.plans if self._saved.get(plan.name)]
            (action,) = self._random.choices(list(actions), list(actions.values()))
            with self.turn:
                action(self._random.choice(present))
                self.compare()
                if self._rig.answers(0.2):
                    self.confirm()
        self._dashboard.close()

    def compare(self):
        found = on_file(self._rig)
        self.comparisons += [(name, saved, found.get(name)) for name, saved in self._saved.items()]

    def confirm(self):
        for plan in self.plans:
            plan.confirm(self._clock.highest())

    def _command(self, *words):
        """Its exit code, output and errors."""
        if words[0] in VERBS and self._random.random() < 0.4 and self._dashboard.is_up():
            way, (code, output, errors) = "requests", self._dashboard.send(words)
        else:
            command = self._rig.spawn("schedule", *words)
            self._killer.maybe_kill(command, self._random)
            output, errors = command.communicate(timeout=120)
            way, code = "commands", command.returncode
        if "Traceback" in errors or "fault of its own" in errors or code not in (0, 1, -9):
            self.faults.append(f"{way}: {words} gave {code}: {errors}")
        why = next((words for words in _REFUSALS if words in errors), errors.strip())
        outcome = {0: "acknowledged", -9: "killed"}.get(code, f"refused ({why})")
        self.outcomes[f"{way} {outcome}"] += 1
        return code, output, errors

    def _change(self, plan, words, shows, grid=None, retimes=True):
        """`shows` says whether an entry in the file, or the lack of one, has the change."""
        lowest = self._clock.lowest_from_now()
        code, _, errors = self._command(*words)
        entry = on_file(self._rig).get(plan.name)
        if code == 0:
            self.comparisons.append((" ".join(map(str, words)), True, shows(entry)))
        if not shows(entry):
            return
        if code:
            self.outcomes[f"{'killed' if code < 0 else 'refused'} and yet saved"] += 1
        if code > 0 and "neither finished nor undone" not in errors:
            self.faults.append(f"{words} was saved, and its error does not say that it may be: {errors}")
        self._saved[plan.name] = entry
        plan.grid, plan.removed = grid or plan.grid, entry is None
        plan.keeps_place = plan.removed and code != 0
        if retimes:
            plan.begin(plan.grid if entry and entry.get("enabled", True) else None, lowest)
        if code == 0 and entry:
            plan.confirm(self._clock.highest())

    def _edit(self, plan, words, grid=None):
        mark = f"{self._random.getrandbits(48):x}"
        words = ["edit", plan.name, "--env", f"EDIT={mark}", *words]
        retimes = grid not in (None, plan.grid)  # the same timing again begins no new stretch
        self._change(plan, words, lambda entry: entry.get("env") == {"EDIT": mark}, grid, retimes)

    def _mark(self, plan):
        self._edit(plan, ["--grace", self._random.choice(("30s", "5m", "20m"))])

    def _retime(self, plan):
        grid = Grid.chosen(self._random, plan.if_missed)
        self._edit(plan, flags(replace(plan, grid=grid).timing()), grid)

    def _switch(self, plan):
        off = [each for each in self.plans if not (self._saved.get(each.name) or {}).get("enabled", True)]
        plan = self._random.choice([plan, *off])
        wanted = plan in off
        words = ["resume" if wanted else "pause", plan.name]
        self._change(plan, words, lambda entry: entry.get("enabled", True) == wanted)

    def _run(self, plan):
        code, output, _ = self._command("run", plan.name, "--json")
        if code == 0:
            self.manual_runs.append((plan.name, json.loads(output)["id"]))

    def _backfill(self, plan):
        """Two times from before the campaign, and never the same again."""
        first = _FIRST_BACKFILL + 1800 * len(plan.backfills)
        times = plan.grid.between(first - 1, first + 2 * 60 * plan.grid.period - 1)
        start, end = (datetime.fromtimestamp(each, UTC).isoformat() for each in times)
        code, *_ = self._command("backfill", plan.name, "--from", start, "--to", end)
        plan.backfills[times] = code == 0

    def _add(self, _plan):
        plan = Plan.numbered(next(self._numbers), self._random)
        words = ["add", "--name", plan.name, *flags(plan.timing() | plan.settings()), "--", *plan.argv()]
        self._change(plan, words, bool)
        if plan.stretches:
            self.plans.append(plan)
            self._added.append(plan)

    def _remove(self, plan):
        """Only one that it added, as a removal deletes entries that the checks would like to see."""
        if not (present := [each for each in self._added if not each.removed]):
            return self._add(plan)
        return self._change(present[0], ["remove", present[0].name, "--yes"], lambda entry: entry is None)
