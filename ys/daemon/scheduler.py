"""The scheduling pass: one transaction, and then the starts and stops that it decided.

Nothing slow happens here. Jobs, conditions and messages have their own processes and threads.
"""

import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from ys.core.enums import Status
from ys.daemon.checks import Checks
from ys.daemon.conditions import Conditions
from ys.daemon.files import WatchedFiles
from ys.daemon.imports import import_psycopg
from ys.daemon.planner import Planned, Planner
from ys.daemon.recovery import recover_runs, sweep
from ys.daemon.sender import NotificationSender
from ys.daemon.settings import Settings
from ys.engine import alerts, work_queue
from ys.engine.claims import claim_admitted
from ys.engine.context import Context
from ys.engine.effects import apply_effects, send_starts
from ys.engine.settle import reconcile
from ys.errors import Refused
from ys.keeper.journal import PREPARED
from ys.keeper.starter import Starter
from ys.store import entries, schedule_state, shared
from ys.store.database import Db, open_for_writing, transaction
from ys.store.home import Home
from ys.store.retention import delete_output, empty_trash, prune_rest
from ys.system.files import Stamp, stamp
from ys.text import HOUR

if TYPE_CHECKING:
    from ys.daemon.member import Member

log = logging.getLogger("ys")

_DATABASE_WAIT = 5.0
_NOTICE = 10
"""The launcher is started this many seconds before a due time."""
_LEAD, _LEAD_PER_RUN, _LONGEST_LEAD = 0.05, 0.003, 4.0
"""How long before a due time its pass is begun."""
_START_TAKES = 0.002
_COMMIT_TAKES = 0.0015
"""How long before it the commit is begun, so that it is on the disk by then."""


class _Overtaken(Exception):
    """Something has happened since a pass was made ahead of its time."""


class Scheduler:
    """Makes the scheduling passes, and holds what the daemon remembers between them."""

    def __init__(self, home: Home, starter: Starter, wake: Callable[[], None]) -> None:
        self._home, self._starter, self._wake = home, starter, wake
        self.settings = Settings(home)
        self.sender = NotificationSender(home, wake)
        self._conditions = Conditions(wake)
        self._checks = Checks(wake)
        self._files = WatchedFiles(home, wake)
        self._planner = Planner()
        self._db: Db | None = None
        self._db_inode: int | None = None
        self._newest_run: str | None = None
        """A database that no longer has it as claimed has gone back in time."""
        self._changed: set[str] = set()
        self._starting = self._look_at_all = self._recover = True
        self.starting_until = 0.0
        """Until then keepers are busy starting runs, and a heartbeat would only take their processor."""
        self.wrote = False
        """Whether the last pass changed the database."""
        self._pruned_at = self._tried_ahead = 0.0
        self._queue_wake: float | None = None
        self._member: Member | None = None
        self._membership: Stamp | str = "unseen"

    @property
    def unfinished(self) -> bool:
        return bool(self._planner.pending) or self._files.unfinished or self._checks.unfinished

    @property
    def wake_at(self) -> float | None:
        """When something is next due."""
        return min(filter(None, (self._planner.agenda.earliest(), self._queue_wake)), default=None)

    @property
    def ahead_at(self) -> float | None:
        """When to call `run_ahead` for the next due time, unless that has been done."""
        agenda = self._planner.agenda
        moment = agenda.earliest()
        if not moment or moment == self._tried_ahead or self.unfinished or moment - time.time() > _NOTICE:
            return None
        return moment - min(_LEAD + _LEAD_PER_RUN * len(agenda.soonest()), _LONGEST_LEAD)

    def clock_moved(self, backwards: bool) -> None:
        """Take note of sleep or a clock step."""
        self._look_at_all |= backwards
        self.sender.try_again_soon()
        self._files.look_again()
        if self._member:
            self._member.clock_moved()

    def run(self, beat: bool) -> None:
        """Make one pass. A heartbeat (`beat`) also checks every running entry against its keeper."""
        # While many are due, starting them comes before hearing of ends and requests.
        was_unfinished = bool(self._planner.pending)
        requests = [] if was_unfinished and not beat else os.listdir(self._home.wake)
        if beat:
            self._look_at_all |= self.settings.reload_zone()
        db = self._database()
        changes = db.total_changes
        with transaction(db):
            ctx = self._begin(db)
            delivered = self.sender.record(ctx)
            self._settle(ctx, requests, beat)
            cleared = self._conditions.apply(ctx) | self._checks.apply(ctx)
            planned = self._planner.plan_some(ctx)
            files = self._files.apply(ctx)
            self._queue_wake = work_queue.feed(ctx)
            claim_admitted(ctx, cleared, refresh=beat)
            if beat:
                self._check_for_alerts(ctx)
                self._prune_hourly(ctx)
        if self._recover:
            self._newest_run = entries.newest_claimed(db)
            self._files.close()  # the watcher compared with another state.db
        self._recover = False
        self.wrote = db.total_changes > changes
        self.sender.recorded(delivered)
        if ctx.launcher_stalled:
            log.warning("the launcher starts no runs, so it is replaced")
            self._starter.close(patience=0)
        self._after_commit(ctx, planned)
        self._files.committed(files)
        self._files.tend(self._planner.watching, beat)
        self._conditions.probe(ctx, again=beat)
        self._checks.start(ctx)
        if not self.unfinished:
            empty_trash(db, self._home)
            self._tend_launcher(ctx, beat)
        if was_unfinished and not self._planner.pending:
            self._wake()
        self._tend_member(requests)
        self._answer(requests)

    def _answer(self, requests: list[str]) -> None:
        """Delete the files of wake/ that have been dealt with, which lets their commands go on."""
        for name in requests:
            awaits_planning = self._planner.pending and name.startswith("request-")
            is_for_member = self._member and name.startswith(shared.REQUEST)
            if not awaits_planning and not is_for_member:
                with suppress(FileNotFoundError):
                    os.unlink(self._home.wake / name)

    def _tend_member(self, requests: list[str]) -> None:
        """Keep a member while this home is in a fleet, and pass on what is for it."""
        if (membership := stamp(self._home.membership)) != self._membership:
            if self._member:
                self._member.stop()
            self._member, self._membership = None, membership
            try:
                if membership:
                    import_psycopg()
                    from ys.daemon.member import Member

                    self._member = Member(self._home, self.settings, self._wake)
                elif shared.has_any(db := self._database()) and not shared.note(db, "leaving"):
                    fix = "Put a backup of it back, join again, or go on without: ys fleet leave --force"
                    raise Refused(f"{self._home.membership} is gone.", fix)
            except ImportError as error:
                self._report_no_member(Refused(f"The `fleet` extra cannot be loaded: {error}.", "ys doctor"))
            except Refused as error:
                self._report_no_member(error)
        if self._member and requests:
            self._member.hand_over(requests)

    def _report_no_member(self, error: Refused) -> None:
        log.warning("no shared schedule runs here: %s", error)
        with transaction(db := self._database()):
            shared.note_trouble(db, error, time.time())
            alerts.notify_of_lost_fleet(self._context(db, time.time()), error)
        self._wake()

    def run_ahead(self, wait_until: Callable[[float], bool]) -> None:
        """Make the next due time's pass before that time, so that only the starts remain.

        `wait_until` says whether that time came with nothing happening meanwhile. If something did, all is
        rolled back, and an ordinary pass deals with the time.
        """
        moment = self._tried_ahead = self._planner.agenda.earliest() or 0
        ctx = self._context(self._database(), moment)
        if self._look_at_all or time.time() >= moment:
            return
        try:
            with transaction(ctx.db):
                if self.settings.files_changed() or self._was_restored(ctx.db):
                    raise _Overtaken
                planned = self._planner.plan_ahead(ctx, time.monotonic() + (moment - time.time()) / 2)
                claim_admitted(ctx)
                send_starts(ctx, self._starter)
                if not wait_until(moment - _COMMIT_TAKES) or self.settings.files_changed():
                    raise _Overtaken
        except BaseException as error:
            self._starter.send([])
            delete_output(self._home, [entry.id + PREPARED for entry, _ in ctx.starts])
            if not isinstance(error, _Overtaken):
                raise
        else:
            time.sleep(min(max(moment - time.time(), 0), _COMMIT_TAKES))
            if self.settings.files_changed():  # during the commit: the runs stall, and are queued again
                self._starter.send([])
            self._after_commit(ctx, planned, sent=True)
            self.starting_until = time.monotonic() + min(_START_TAKES * len(ctx.starts), _LONGEST_LEAD)
            self._conditions.probe(ctx, again=False)
            self._checks.start(ctx)

    def _after_commit(self, ctx: Context, planned: dict[str, Planned], sent: bool = False) -> None:
        apply_effects(ctx, self._starter, sent)
        self._planner.committed(planned)
        for entry, _ in ctx.starts:
            self._newest_run = entry.id
            log.debug("started %s, run %s", entry.name, entry.id)

    def deliver(self) -> None:
        """Start sending the messages that are due."""
        self.sender.dispatch(self._database(), self.settings.loaded.config, time.time(), self.settings.zone)

    def _tend_launcher(self, ctx: Context, beat: bool) -> None:
        """Keep a launcher only while something is running or soon due."""
        if self._files.settling or ((moment := self.wake_at) and moment - ctx.now <= _NOTICE):
            self._starter.warm_up()
        elif beat and not entries.any_with_status(ctx.db, Status.RUNNING):
            self._starter.close(patience=0)

    def _database(self) -> Db:
        """Return the open connection, or a new one if its file has been set aside or deleted."""
        found = stamp(self._home.database)
        if self._db is None or not found or found[0] != self._db_inode:
            self.close_database()
            self._db = open_for_writing(self._home, _DATABASE_WAIT)
            self._db_inode = self._home.database.stat().st_ino
            self._look_at_all = self._recover = True
        return self._db

    def _context(self, db: Db, now: float) -> Context:
        settings = self.settings
        return Context(self._home, db, settings.loaded.config, settings.schedules, settings.zone, now)

    def _was_restored(self, db: Db) -> bool:
        """Say whether state.db has lost the claim of the newest run, and so has gone back in time."""
        if not self._newest_run:
            return False
        newest = entries.get(db, self._newest_run)
        return not newest or newest.status == Status.QUEUED

    def _begin(self, db: Db) -> Context:
        """Take in edits and a restored state.db, and return the pass's context."""
        # Inside the transaction: the command line holds one while it replaces schedules.json.
        new_config = self.settings.reload_config()
        changed = self.settings.reload_schedules()
        self._changed |= changed or set()
        if new_config:
            self.sender.try_again_soon()
        ctx = self._context(db, time.time())
        if self._recover or self._was_restored(db):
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

    def _prune_hourly(self, ctx: Context) -> None:
        is_claiming = ctx.starts or (self._member and self._member.is_claiming)
        is_bad_moment = is_claiming or self.unfinished or ctx.schedules.broken
        if abs(ctx.now - self._pruned_at) >= HOUR and not is_bad_moment:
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
        self._files.close()
        if self._member:
            self._member.stop()
        self.sender.wait(3)
        if self._db:
            with transaction(self._db):  # or a message that has just arrived would be sent again
                self.sender.record(self._context(self._db, time.time()))
        self.close_database()
