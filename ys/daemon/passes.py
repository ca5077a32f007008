"""The scheduling pass: one transaction, and then the starts and stops that it decided.

Nothing slow happens here. Jobs, conditions and messages have their own processes and threads.
"""

import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress

from ys.core.durations import HOUR
from ys.daemon.conditions import Conditions
from ys.daemon.courier import Courier
from ys.daemon.planner import Planner
from ys.daemon.salvage import salvage, sweep
from ys.daemon.sources import Sources
from ys.daemon.watch import Watch
from ys.engine import queueing, vigil
from ys.engine.claims import claim_admitted
from ys.engine.effects import carry_out
from ys.engine.orders import base_environment
from ys.engine.settle import reconcile
from ys.engine.turn import Turn
from ys.runner.starter import Starter
from ys.store import entries, tracks
from ys.store.database import Db, open_for_writing, transaction
from ys.store.home import Home
from ys.store.retention import empty_trash, prune_rest
from ys.system.files import stamp

log = logging.getLogger("ys")

_DATABASE_WAIT = 5.0
_NOTICE = 10
_MOST_SPARES = 1000


class Passes:
    def __init__(self, home: Home, ring: Callable[[], None]) -> None:
        self._home, self._ring = home, ring
        self.sources = Sources(home)
        self.courier = Courier(home, ring)
        self._conditions = Conditions(ring)
        self._planner = Planner()
        self._watch = Watch(home, ring)
        self._starter = Starter(base_environment())
        self._starter.revive()
        self._db: Db | None = None
        self._db_inode: int | None = None
        self._changed: set[str] = set()
        self._starting = self._look_at_all = self._salvage = True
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
        self._look_at_all |= backwards
        self.courier.try_again_soon()

    def run(self, beat: bool) -> None:
        """A `beat` also checks every record against reality."""
        # While many are due, starting them comes before hearing of ends and requests.
        was_unfinished = self.unfinished
        requests = [] if was_unfinished and not beat else os.listdir(self._home.wake)
        if beat:
            self._look_at_all |= self.sources.reload_zone()
            self._watch.follow_links()
        db = self._database()
        changes = db.total_changes
        with transaction(db):
            turn = self._begin(db)
            delivered = self.courier.record(turn)
            self._settle(turn, requests, beat)
            cleared = self._conditions.apply(turn)
            planned = self._planner.plan_some(turn)
            self._queue_wake = queueing.feed(turn)
            claim_admitted(turn, cleared, refresh=beat)
            if beat:
                self._keep_vigil(turn)
        self.wrote, self._salvage = db.total_changes > changes, False
        self._planner.committed(planned)
        self.courier.recorded(delivered)
        if turn.launcher_stalled:
            log.warning("the launcher starts no runs, so it is replaced")
            self._starter.restart()
        carry_out(turn, self._starter)
        if beat:
            self._starter.revive()
        for entry, _ in turn.starts:
            log.debug("started %s, run %s", entry.name, entry.id)
        self._conditions.probe(turn, again=beat)
        self.courier.dispatch(db, turn.config, turn.now)
        if not self.unfinished:
            empty_trash(db, self._home)
            self._announce(turn)
        if was_unfinished and not self.unfinished:
            self._ring()
        for name in requests:
            if not (self.unfinished and name.startswith("request-")):
                with suppress(FileNotFoundError):
                    os.unlink(self._home.wake / name)

    def _announce(self, turn: Turn) -> None:
        """Tell the launcher of the runs that are about to come."""
        agenda = self._planner.agenda
        moment = agenda.earliest()
        if moment and moment != self._announced and moment - turn.now <= _NOTICE:
            self._announced = moment
            self._starter.expect(
                min(agenda.count_at(moment), turn.config.max_running or _MOST_SPARES, _MOST_SPARES)
            )

    def _database(self) -> Db:
        """The open connection, unless its file has been set aside or deleted."""
        found = stamp(self._home.database)
        if self._db is None or not found or found[0] != self._db_inode:
            self.close_database()
            self._db = open_for_writing(self._home, _DATABASE_WAIT)
            self._db_inode = self._home.database.stat().st_ino
            self._look_at_all = self._salvage = True
        return self._db

    def _begin(self, db: Db) -> Turn:
        # Inside the transaction: the command line holds one while it replaces schedules.json.
        new_config, changed = self.sources.reload_config(), self.sources.reload_book()
        self._changed |= changed or set()
        if new_config:
            self.courier.try_again_soon()
        if new_config or changed is not None:
            self._watch.follow_links()
        sources = self.sources
        turn = Turn(self._home, db, sources.loaded.config, sources.book, sources.zone, time.time())
        if self._salvage:
            salvage(turn)
        if self._look_at_all:
            self._changed |= turn.book.items.keys() | tracks.known(db)
        self._planner.look_at(turn, self._changed, self._starting)
        self._changed.clear()
        self._starting = self._look_at_all = False
        return turn

    def _settle(self, turn: Turn, requests: list[str], beat: bool) -> None:
        if beat:
            reconcile(turn, entries.with_status(turn.db, "running"))
        else:
            reconcile(turn, filter(None, (entries.get(turn.db, name) for name in requests)))
        if (beat or requests) and not self.unfinished:
            self._planner.look_at(turn, self._planner.deferred)

    def _keep_vigil(self, turn: Turn) -> None:
        self.sources.tell_of_troubles(turn)
        vigil.tell_of_held(turn, self._planner.deferred)
        vigil.tell_of_silence(turn, self.sources.watched)
        if abs(turn.now - self._pruned_at) >= HOUR and not (
            self.unfinished or turn.book.broken or turn.starts
        ):
            prune_rest(turn.db, turn.now, turn.config.history)
            sweep(turn)
            self._pruned_at = turn.now

    def close_database(self) -> None:
        if self._db:
            self._db.close()
        self._db = None

    def close(self) -> None:
        self._watch.close()
        self._starter.close()
        self.courier.wait(3)
        if self._db:
            with transaction(self._db):  # or a message that has just arrived would be sent again
                sources = self.sources
                self.courier.record(
                    Turn(self._home, self._db, sources.loaded.config, sources.book, sources.zone, time.time())
                )
        self.close_database()
