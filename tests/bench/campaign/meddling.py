"""What people do to a home's files behind ys's back."""

import os
import shutil
import time
from contextlib import ExitStack, suppress

from tests.bench.campaign.plans import Stretch
from tests.bench.campaign.weather import LONGEST_STEP_BACK


class Cleaner:
    """Deletes folders and files under runs/, mostly the newest."""

    def __init__(self, rig):
        self._runs = rig.home / "runs"
        self.deletions, self.robbed = 0, set()

    def work(self, random, over):
        while not over.wait(random.expovariate(1)):
            with suppress(OSError, IndexError):  # ys deletes them too
                folders = sorted(self._runs.iterdir(), key=lambda each: each.stat().st_ctime)
                folder = random.choice(folders[-random.choice((1, 5, 100)) :])
                self.robbed.add(folder.name.partition(".")[0])
                if random.random() < 0.5:
                    shutil.rmtree(folder)
                else:
                    random.choice(sorted(folder.iterdir())).unlink()
                self.deletions += 1


class Swapper:
    """Puts an older schedules.json in place for a while, as a checkout of one's dotfiles does."""

    def __init__(self, rig, clock, editors):
        self._rig, self._clock, self._editors = rig, clock, editors
        self._copies, self.swaps = [], 0

    def work(self, random, over):
        while not over.wait(random.uniform(4, 12)):
            with ExitStack() as stack:
                for editor in self._editors:
                    stack.enter_context(editor.turn)
                plans = [plan for editor in self._editors for plan in editor.plans]
                grids = {plan.name: plan.stretches[-1].grid for plan in plans if not plan.removed}
                if self._copies:
                    self._swap(plans, grids, *random.choice(self._copies), random.uniform(0, 2))
                self._copies.append((self._rig.file.read_bytes(), grids))

    def _swap(self, plans, grids, old_content, old_grids, seconds):
        file = self._rig.file
        older, newest = file.with_name("older"), file.with_name("newest")
        try:
            older.write_bytes(old_content)
            os.link(file, newest)
        except OSError:  # the disk is full
            return
        # A schedule that is only absent keeps its place, and catches up when it is back.
        changed = [
            plan for plan in plans if old_grids.get(plan.name, grids.get(plan.name)) != grids.get(plan.name)
        ]
        for source, in_force, wait in ((older, old_grids, seconds), (newest, grids, 0)):
            lowest = self._clock.lowest_from_now()
            source.replace(file)
            for plan in changed:
                if not plan.removed:
                    plan.begin(in_force[plan.name], lowest)
                elif plan.name in in_force:  # it may catch up on any time from here on, or from its removal
                    since = plan.stretches[-1].earliest_start if plan.keeps_place else lowest()
                    plan.returns.append(Stretch(in_force[plan.name], since - LONGEST_STEP_BACK))
            time.sleep(wait)
        self.swaps += 1
