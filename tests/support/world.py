"""The real app layer, planner and store in this process, under a clock that stands still until it is moved.

No job runs: a claimed run goes on until the test ends it.
"""

from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import time_machine

from ys.app.schedules import add_edit, pause_resume
from ys.app.schedules.views import view_of
from ys.app.session import Session
from ys.daemon.planner import Planner
from ys.engine import alerts
from ys.engine.claims import claim_admitted
from ys.engine.context import Context
from ys.engine.settle import finish
from ys.store import entries, outbox, schedule_state
from ys.store.config import load_config
from ys.store.database import open_for_writing, transaction
from ys.store.home import Home
from ys.store.schedule_file import load_schedules


def at(moment):
    """An ISO 8601 time, in UTC unless it says otherwise."""
    parsed = datetime.fromisoformat(moment)
    return parsed.replace(tzinfo=parsed.tzinfo or ZoneInfo("UTC")).timestamp()


class Crash(Exception):
    pass


class World:
    def __init__(self, folder, start="2027-01-04 12:00"):
        self.home = Home(str(folder))
        self.zone = ZoneInfo("UTC")
        self.now = at(start)
        self.started = []
        """Each run that was claimed."""
        self.db = open_for_writing(self.home)
        self.db.execute("PRAGMA synchronous = OFF")
        self.restart()

    def close(self):
        self.db.close()

    def configure(self, toml):
        self.home.settings.write_text(toml)

    @contextmanager
    def session(self):
        with time_machine.travel(self.now, tick=False), closing(Session(self.home, print)) as session:
            session.zone = self.zone
            yield session

    def add(self, name="job", **flags):
        with self.session() as session:
            return add_edit.add(session, {"name": name, "argv": ["/bin/sh"], "cwd": "/", **flags}, "/").view

    def edit(self, name="job", **flags):
        with self.session() as session:
            return add_edit.edit(session, name, flags, "/").view

    def pause(self, name="job", until=None):
        with self.session() as session:
            pause_resume.pause(session, [name], until)

    def resume(self, name="job", catch_up=False):
        with self.session() as session:
            pause_resume.resume(session, [name], catch_up)

    def view(self, name="job"):
        ctx = self.ctx()
        with time_machine.travel(self.now, tick=False):
            return view_of(ctx, ctx.schedules.find(name))

    def ctx(self):
        return Context(
            self.home, self.db, load_config(self.home).config, load_schedules(self.home), self.zone, self.now
        )

    def restart(self):
        """The daemon forgets all that it had in memory."""
        self._planner, self._seen, self._starting = Planner(), {}, True
        self._last = (self.now, self.zone)

    def go(self, moment):
        """Sleep or step to a time, or by a number of seconds, and make a pass."""
        self.now = at(moment) if isinstance(moment, str) else self.now + moment
        self.tick()

    def live(self, until):
        """Stay awake, making a pass whenever the daemon would, with runs that end at once."""
        self.tick()
        while (wake := self._planner.agenda.earliest()) and wake <= at(until):
            self.now = wake
            self.tick()
            while self.running():
                self.end()
        self.now = at(until)

    def tick(self, crash=False):
        """Passes, until nothing is due. With `crash` the daemon dies just before its commit."""
        ctx, planner = self.ctx(), self._planner
        raws = {item.id: item.raw for item in ctx.schedules.items.values()}
        changed = {key for key in raws.keys() | self._seen.keys() if raws.get(key) != self._seen.get(key)}
        if self._starting or self.now < self._last[0] or self.zone != self._last[1]:
            changed |= raws.keys() | schedule_state.known(self.db)
        planner.look_at(ctx, changed | planner.deferred, self._starting)
        self._seen, self._starting, self._last = raws, False, (self.now, self.zone)
        while True:
            ctx = replace(ctx, starts=[], stops=[])
            try:
                with transaction(self.db):
                    planned = planner.plan_some(ctx)
                    claim_admitted(ctx, refresh=True)
                    alerts.notify_of_delays(ctx, planner.deferred)
                    if crash:
                        raise Crash
            except Crash:
                self.restart()
                return
            planner.committed(planned)
            self.started += [entry for entry, _ in ctx.starts]
            if not planner.pending:
                return

    def running(self, name=None):
        return [entry for entry in entries.with_status(self.db, "running") if name in (None, entry.name)]

    def end(self, name=None, status="succeeded"):
        """End the oldest running run, and make a pass."""
        entry = self.running(name)[0]
        status, reason = entry.memo.get("stop") or (status, None)
        with transaction(self.db):
            finish(self.ctx(), replace(entry, status=status, reason=reason, ended_at=self.now))
        self.tick()

    def history(self, name="job"):
        return entries.of_schedule(self.db, load_schedules(self.home).find(name).id, 0)[::-1]

    def story(self, name="job", form="%d %H:%M"):
        """Each entry as `due time status`, oldest first, in the computer's zone."""
        return [
            f"{datetime.fromtimestamp(e.due_at, self.zone):{form}} {e.status}" for e in self.history(name)
        ]

    def next(self, name="job", form="%d %H:%M"):
        due = self.view(name).next_at
        return due and f"{datetime.fromtimestamp(due, self.zone):{form}}"

    def told(self):
        return [(message.title, message.body) for message in outbox.pending(self.db)]
