"""The scheduling pass: one transaction, and then the starts and stops that it decided.

Nothing slow happens here. Jobs, conditions and messages have their own processes and threads.
"""

import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress

from ys.core.enums import Status
from ys.daemon.conditions import Conditions
from ys.daemon.planner import Planner
from ys.daemon.recovery import recover_runs, sweep
from ys.daemon.sender import NotificationSender
from ys.daemon.settings import Settings
from ys.engine import alerts, work_queue
from ys.engine.claims import claim_admitted
from ys.engine.context import Context
from ys.engine.effects import apply_effects
from ys.engine.settle import reconcile
from ys.keeper.starter import Starter
from ys.store import entries, schedule_state
from ys.store.database import Db, open_for_writing, transaction
from ys.store.home import Home
from ys.store.retention import empty_trash, prune_rest
from ys.system.files import stamp
from ys.text import HOUR

log = logging.getLogger("ys")

_DATABASE_WAIT = 5.0
_NOTICE = 10
_MOST_SPARES = 1000


class Scheduler:
    """Makes the scheduling passes, and holds what the daemon remembers between them."""

    def __init__(self, home: Home, starter: Starter, wake: Callable[[], None]) -> None:
        self._home, self._starter, self._wake = home, starter, wake
        self.settings = Settings(home)
        self.sender = NotificationSender(home, wake)
        self._conditions = Conditions(wake)
        self._planner = Planner()
        self._starter.revive()
        self._db: Db | None = None
        self._db_inode: int | None = None
        self._newest_run: str | None = None
        """A database that no longer has it as claimed has gone back in time."""
        self._changed: set[str] = set()
        self._starting = self._look_at_all = self._recover = True
        self.wrote = False
        """Whether the last pass changed the database."""
        self._pruned_at = self._announced = 0.0
        self._queue_wake: float | None = None

    @property
    def unfinished(self) -> bool:
        return bool(self._planner.pending)

    @property
    def wake_at(self) -> float | None:
        return min(filter(None, (self._planner.agenda.earliest(), self._queue_wake)), default=None)

    def clock_moved(self, backwards: bool) -> None:
        """Take note of sleep or a clock step."""
        self._look_at_all |= backwards
        self.sender.try_again_soon()

    def run(self, beat: bool) -> None:
        """Make one pass. A heartbeat (`beat`) also checks every running entry against its keeper."""
        # While many are due, starting them comes before hearing of ends and requests.
        was_unfinished = self.unfinished
        requests = [] if was_unfinished and not beat else os.listdir(self._home.wake)
        if beat:
            self._look_at_all |= self.settings.reload_zone()
        db = self._database()
        changes = db.total_changes
        with transaction(db):
            ctx = self._begin(db)
            delivered = self.sender.record(ctx)
            self._settle(ctx, requests, beat)
            cleared = self._conditions.apply(ctx)
            planned = self._planner.plan_some(ctx)
            self._queue_wake = work_queue.feed(ctx)
            claim_admitted(ctx, cleared, refresh=beat)
            if beat:
                self._check_for_alerts(ctx)
        if self._recover or ctx.starts:
            self._newest_run = ctx.starts[-1][0].id if ctx.starts else entries.newest_claimed(db)
        self.wrote, self._recover = db.total_changes > changes, False
        self._planner.committed(planned)
        self.sender.recorded(delivered)
        if ctx.launcher_stalled:
            log.warning("the launcher starts no runs, so it is replaced")
            self._starter.restart()
        apply_effects(ctx, self._starter)
        if beat:
            self._starter.revive()
        for entry, _ in ctx.starts:
            log.debug("started %s, run %s", entry.name, entry.id)
        self._conditions.probe(ctx, again=beat)
        if not self.unfinished:
            empty_trash(db, self._home)
            self._announce(ctx)
        if was_unfinished and not self.unfinished:
            self._wake()
        for name in requests:
            if not (self.unfinished and name.startswith("request-")):
                with suppress(FileNotFoundError):
                    os.unlink(self._home.wake / name)

    def deliver(self) -> None:
        """Start sending the messages that are due."""
        self.sender.dispatch(self._database(), self.settings.loaded.config, time.time())

    def _announce(self, ctx: Context) -> None:
        """Tell the launcher of the runs that are about to come."""
        agenda = self._planner.agenda
        moment = agenda.earliest()
        if moment and moment != self._announced and moment - ctx.now <= _NOTICE:
            self._announced = moment
            self._starter.expect(
                min(agenda.count_at(moment), ctx.config.max_running or _MOST_SPARES, _MOST_SPARES)
            )

    def _database(self) -> Db:
        """Return the open connection, or a new one if its file has been set aside or deleted."""
        found = stamp(self._home.database)
        if self._db is None or not found or found[0] != self._db_inode:
            self.close_database()
            self._db = open_for_writing(self._home, _DATABASE_WAIT)
            self._db_inode = self._home.database.stat().st_ino
            self._look_at_all = self._recover = True
        return self._db

    def _begin(self, db: Db) -> Context:
        # Inside the transaction: the command line holds one while it replaces schedules.json.
        new_config, changed = self.settings.reload_config(), self.settings.reload_schedules()
        self._changed |= changed or set()
        if new_config:
            self.sender.try_again_soon()
        settings = self.settings
        ctx = Context(self._home, db, settings.loaded.config, settings.schedules, settings.zone, time.time())
        witness = entries.get(db, self._newest_run) if self._newest_run else None
        if self._recover or (self._newest_run and not (witness and witness.status != Status.QUEUED)):
            recover_runs(ctx)  # the database is new, or has been restored in place
            self._look_at_all = self._recover = True
        if self._look_at_all:
            self._changed |= ctx.schedules.items.keys() | schedule_state.known(db)
        self._planner.look_at(ctx, self._changed, self._starting)
        self._changed.clear()
        self._starting = self._look_at_all = False
        return ctx

    def _settle(self, ctx: Context, requests: list[str], beat: bool) -> None:
        if beat:
            reconcile(ctx, entries.with_status(ctx.db, Status.RUNNING))
        else:
            reconcile(ctx, filter(None, (entries.get(ctx.db, name) for name in requests)))
        if (beat or requests) and not self.unfinished:
            self._planner.look_at(ctx, self._planner.deferred)

    def _check_for_alerts(self, ctx: Context) -> None:
        self.settings.notify_of_problems(ctx)
        alerts.notify_of_delays(ctx, self._planner.deferred)
        alerts.notify_of_silence(ctx, self.settings.watched)
        if abs(ctx.now - self._pruned_at) >= HOUR and not (
            self.unfinished or ctx.schedules.broken or ctx.starts
        ):
            prune_rest(ctx.db, ctx.now, ctx.config.history)
            sweep(ctx)
            self._pruned_at = ctx.now

    def close_database(self) -> None:
        """Close the connection, so that the next pass opens the file anew."""
        if self._db:
            self._db.close()
        self._db = None

    def close(self) -> None:
        """Let deliveries finish briefly, record them, and close the database."""
        self._starter.close()
        self.sender.wait(3)
        if self._db:
            with transaction(self._db):  # or a message that has just arrived would be sent again
                settings = self.settings
                self.sender.record(
                    Context(
                        self._home,
                        self._db,
                        settings.loaded.config,
                        settings.schedules,
                        settings.zone,
                        time.time(),
                    )
                )
        self.close_database()
