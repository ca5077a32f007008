"""A user who keeps changing schedules with the real command line, and notes what became of each change."""

import json
from collections import Counter
from dataclasses import replace

from tests.bench.campaign.plans import Grid, Plan, flags

_REFUSALS = ("is still", "No space", "disk is full", "disk I/O", "locked", "Only the daemon")


def on_file(rig):
    return {entry["name"]: entry for entry in json.loads(rig.file.read_text())["schedules"]}


class Editor:
    """No other editor touches its `plans`. Those that it adds take their names from `numbers`."""

    def __init__(self, rig, clock, killer, plans, numbers, random):
        self._rig, self._clock, self._killer = rig, clock, killer
        self.plans, self._numbers, self._random = plans, numbers, random
        self._saved = {plan.name: on_file(rig)[plan.name] for plan in plans}
        self._added = []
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
            self._add: 1,
            self._remove: 1,
        }
        while not over.wait(self._random.uniform(0, 0.3)):
            present = [plan for plan in self.plans if self._saved.get(plan.name)]
            (action,) = self._random.choices(list(actions), list(actions.values()))
            action(self._random.choice(present))
            self.compare()
            if self._rig.answers(0.2):
                self.confirm()

    def compare(self):
        found = on_file(self._rig)
        self.comparisons += [(name, saved, found.get(name)) for name, saved in self._saved.items()]

    def confirm(self):
        for plan in self.plans:
            plan.confirm(self._clock.highest())

    def _command(self, *words):
        """Its exit code and output."""
        command = self._rig.spawn("schedule", *words)
        self._killer.maybe_kill(command, self._random)
        output, errors = command.communicate(timeout=120)
        if "Traceback" in errors or "fault of its own" in errors or command.returncode not in (0, 1, -9):
            self.faults.append(f"{words}: exit code {command.returncode}: {errors}")
        why = next((words for words in _REFUSALS if words in errors), errors.strip())
        self.outcomes[{0: "acknowledged", -9: "killed"}.get(command.returncode, f"refused ({why})")] += 1
        return command.returncode, output

    def _change(self, plan, words, shows, grid=None, retimes=True):
        """`shows` says whether an entry in the file, or the lack of one, has the change."""
        lowest = self._clock.lowest_from_now()
        code, _ = self._command(*words)
        entry = on_file(self._rig).get(plan.name)
        if code == 0:
            self.comparisons.append((" ".join(map(str, words)), True, shows(entry)))
        if not shows(entry):
            return
        if code:
            self.outcomes[f"{'killed' if code < 0 else 'refused'} and yet saved"] += 1
        self._saved[plan.name] = entry
        plan.grid, plan.removed = grid or plan.grid, entry is None
        if retimes:
            plan.begin(entry and entry.get("enabled", True), lowest())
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
        code, output = self._command("run", plan.name, "--json")
        if code == 0:
            self.manual_runs.append((plan.name, json.loads(output)["id"]))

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
