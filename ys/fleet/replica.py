"""Keeping this device's copy up to date with the server. No call to it is made inside a transaction."""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from ys import __version__
from ys.engine.context import Context
from ys.errors import Refused, Unreachable
from ys.fleet import claim, incoming, restore, wire
from ys.fleet.definitions import read_definition
from ys.fleet.link import Link, Shunned, check_version, elapsed
from ys.fleet.membership import Membership
from ys.fleet.signing import signer_of, verify_text
from ys.fleet.trust import vet_devices, why_not_trusted
from ys.fleet.wire import Json
from ys.store import shared
from ys.store.cache import Validator
from ys.store.config import Config
from ys.store.daemon_lock import wake_daemon
from ys.store.database import Db, transaction
from ys.store.home import Home
from ys.store.schedule_file import ScheduleFile
from ys.store.seen import Kind
from ys.store.shared import Device, Shared
from ys.system.zone import local_zone
from ys.text import DAY, compact

SKEW_TOLERATED = 2
"""The seconds by which this computer's clock may differ from the server's without a word."""
_FETCHED_AT_ONCE = 200
_WRITTEN_AT_ONCE = 20
"""Transactions are short, as local schedules wait for them."""


class Replica:
    """This device's copy, and its link to the server."""

    def __init__(
        self, home: Home, me: Membership, db: Db, config: Callable[[], Config], run: Validator
    ) -> None:
        """`run` calls the functions that need cryptography or pydantic."""
        self.home, self.me, self.db, self._config, self.run = home, me, db, config, run
        self.session: str | None = None
        self.zone = local_zone()
        self._link: Link | None = None
        self._offset = time.time() - elapsed()
        self._position: Json = {}

    @property
    def link(self) -> Link:
        if not self._link:
            raise Unreachable("The link to the fleet is closed.")
        return self._link

    @property
    def is_connected(self) -> bool:
        return self._link is not None

    def now(self) -> float:
        """Return the server's time. It errs on the early side."""
        return elapsed() + self._offset

    @property
    def skew(self) -> float:
        """How far the server's clock is ahead of this computer's, if that is enough to matter."""
        skew = self.now() - time.time()
        return skew if abs(skew) > 0.5 else 0

    def set_clock(self, now: float, trust: bool = False) -> None:
        """Take the server's time from a reply. One that was only slow does not set the clock back."""
        offset = now - elapsed()
        if trust or not self._offset - 0.25 < offset < self._offset:
            self._offset = offset

    @contextmanager
    def writing(self) -> Iterator[Context]:
        """Open a transaction on the copy."""
        on_busy = None if self.session else lambda: wake_daemon(self.home, 0)
        with transaction(self.db, on_busy):
            yield Context(
                self.home, self.db, self._config(), ScheduleFile(), self.zone, self.now(), device=self.me.name
            )

    def connect(self, claims: bool) -> set[str]:
        """Connect, and put right what a restore has lost.

        A connection that `claims` learns the outcome of a claim whose reply was lost, and returns the ids of
        the schedules for which that was taken.
        """
        self.close()
        self._link = Link.to(self.home, self.me.server, self.me.user, self.me.password)
        self._position = shared.note(self.db, "position") or {}
        pending = claim.load(self.db) if claims else None
        (newest,) = self.db.execute("SELECT coalesce(max(changed), 0) FROM shared").fetchone()
        request = {
            "epoch": self._position.get("epoch"),
            "newest": newest,
            "claims": claims,
            "version": __version__,
        }
        hello = self._hello(request | {"token": pending and pending.token})
        check_version(hello["version"])
        self.set_clock(hello["now"], trust=True)
        self.session = hello["session"]
        if abs(self.skew) > DAY:
            cause = f"This computer's clock differs from the fleet's by {compact(abs(self.skew), 2)}."
            raise Shunned(cause, "Put right whichever is wrong.")
        taken: set[str] = set()
        if pending:
            with self.writing() as ctx:
                taken = claim.conclude(ctx, pending, hello["reply"])
        if hello["epoch"] != self._position.get("epoch"):
            if hello["is_rewound"]:
                restore.give_back(self, hello["lost_since"])
            with self.writing():
                self._position = {"epoch": hello["epoch"]}
                shared.set_note(self.db, "position", self._position)
                self.db.execute("UPDATE shared SET changed = 0")
                if hello["is_rewound"]:
                    self.db.execute("UPDATE shared SET version = 0")
        return taken

    def _hello(self, request: Json) -> Json:
        file = self.home.membership.stat()
        try:
            return dict(self.link.call("hello", request | {"home": f"{file.st_ino} {file.st_ctime_ns}"}))
        except Unreachable:
            raise
        except Refused as error:
            fix = f"Stop one of them. To use both, delete {self.home.membership} and join under a new name."
            raise Shunned(error.message, fix) from None

    def sync(self, everything: bool, **more: object) -> Json:
        """Fetch what has changed, and return the server's report. `more` is for the `sync` in reading.sql."""
        report: Json = self.link.call("sync", self._position | more | {"everything": everything})
        check_version(report["version"])
        self.set_clock(report["now"])
        written = self.db.total_changes
        if report["devices"]:
            self._take_devices(report["devices"])
        versions = report["changes"] | {id: version for id, version, _ in report["overdue"]}
        known = {id: shared.get(self.db, id) or Shared(id) for id in versions}
        behind = [id for id, version in versions.items() if known[id].version < version]
        if self.fetch([*behind, *shared.unknown(self.db)]):
            self._position["announced"] = report["position"]
            if report["everything"]:
                self._position["changed"] = report["position"]
        skew = round(self.skew) if abs(self.skew) > SKEW_TOLERATED else None
        is_new = abs((skew or 0) - (shared.note(self.db, "skew") or 0)) > 1 or shared.trouble(self.db)
        if self.db.total_changes > written or is_new:  # else nothing is written, so that no page is refreshed
            with self.writing() as ctx:
                incoming.mark_unreachable(ctx)
                for name, value in {"position": self._position, "skew": skew, "trouble": None}.items():
                    shared.set_note(self.db, name, value)
        return report

    def _take_devices(self, listed: Sequence[Json]) -> None:
        known = shared.devices(self.db)
        by_id = {device.id: device for device in known}
        offered = [
            each
            for each in listed
            if "granted" in each
            and (each["id"] not in by_id or (each["revocation"] and not by_id[each["id"]].revocation))
        ]
        if offered:
            facts = {
                "fleet": self.me.fleet,
                "founder": self.me.founder,
                "known": [each._asdict() for each in known],
            }
            (vetted,) = self.run(vet_devices, [json.dumps(facts | {"offered": offered})])
            by_id = {each["id"]: Device(**each) for each in vetted}
        for each in listed:
            if each["id"] not in by_id:
                continue
            since = each["silent_since"] and min(max(float(each["silent_since"]), 1), self.now() + DAY)
            by_id[each["id"]] = by_id[each["id"]]._replace(
                version=each["version"] and str(each["version"]), silent_since=since
            )
        if changed := [device for device in by_id.values() if device not in known]:
            with self.writing():
                revoked = {each.id for each in shared.devices(self.db) if each.revocation}
                current = (each for each in changed if each.revocation or each.id not in revoked)
                shared.put_devices(self.db, current)
                if offered:
                    self._doubt_definitions(by_id)
        restore.revoke_again(self, by_id, listed)

    def _doubt_definitions(self, devices: dict[str, Device]) -> None:
        """Have the definitions looked at again whose standing may have changed with the devices."""
        for id, signed in self.db.execute("SELECT id, signed FROM definitions").fetchall():
            if (why := why_not_trusted(signed, devices, "edit")) and (row := shared.get(self.db, id)):
                shared.put(self.db, row._replace(refusal=why, digest=None))
        self.db.execute("UPDATE shared SET version = 0 WHERE refusal NOT NULL")

    def fetch(self, ids: Iterable[str]) -> bool:
        """Bring these schedules up to date, and say whether all could be."""
        wanted, is_complete = list(dict.fromkeys(ids)), True
        for start in range(0, len(wanted), _FETCHED_AT_ONCE):
            some = wanted[start : start + _FETCHED_AT_ONCE]
            rows = {id: shared.get(self.db, id) or Shared(id) for id in some}
            request = [{"id": row.id, "version": row.version, "digest": row.digest} for row in rows.values()]
            answers = [each for each in self.link.call("fetch", {"schedules": request}) if each["id"] in rows]
            for id in rows.keys() - {each["id"] for each in answers}:
                self._note_lost(rows[id])
            answers = [each for each in answers if each["version"] > each["since"]]
            bodies, held = self._vet(answers)
            for first in range(0, len(answers), _WRITTEN_AT_ONCE):
                is_complete &= self._write(answers[first : first + _WRITTEN_AT_ONCE], bodies, held)
        return is_complete

    def _note_lost(self, row: Shared) -> None:
        lost = row._replace(version=0, digest=None, refusal="the server no longer has it, as after a restore")
        if row.revision and row.settings and lost != row:
            with self.writing():
                shared.put(self.db, lost)

    def _write(self, answers: Sequence[Json], bodies: dict[str, Json | str], held: set[str]) -> bool:
        with self.writing() as ctx:
            pending, is_complete = claim.load(self.db), True
            for each in answers:
                row = shared.get(self.db, each["id"]) or Shared(each["id"])
                is_in_doubt = pending and row.id in pending.schedules
                if each["since"] <= row.version < each["version"] and not is_in_doubt:
                    incoming.take(ctx, self.me, row, each, bodies.get(row.id), held)
                else:  # another process of this home was quicker, or has yet to hear of its own claim
                    is_complete &= row.version >= each["version"]
        return is_complete

    def _vet(self, answers: Sequence[Json]) -> tuple[dict[str, Json | str], set[str]]:
        """Return each new definition or why it is refused, and the held events that are genuine."""
        signed = {each["id"]: each["definition"] for each in answers if each["definition"] is not None}
        devices = {device.id: device for device in shared.devices(self.db)} if signed else {}
        bodies: dict[str, Json | str] = {}
        trusted: dict[str, str] = {}
        for id, document in signed.items():
            if why := why_not_trusted(document, devices, "edit"):
                bodies[id] = why
            else:
                trusted[id] = json.dumps([document, devices[signer_of(document)].key, self.me.fleet])
        if trusted:
            bodies |= zip(trusted, self.run(read_definition, list(trusted.values())), strict=True)
        events = {}
        for answer in answers:
            for text in answer["seen"]:
                if text.startswith(f'["{Kind.HELD}"'):
                    _, item, mark, _, signature = json.loads(text)
                    events[text] = signature, wire.held_request(answer["id"], item, mark)
        refusals = self.vet_requests(list(events.values()))
        return bodies, {text for text, why in zip(events, refusals, strict=True) if not why}

    def vet_requests(self, requests: Sequence[tuple[str | None, str]]) -> list[str | None]:
        """Say for each signature and digest why that request to run is refused, or give None if it is not."""
        devices = {device.id: device for device in shared.devices(self.db)} if requests else {}
        refusals = [why_not_trusted(signed or "", devices, "run", "edit") for signed, _ in requests]
        texts = {
            place: json.dumps([signed, devices[signer_of(signed)].key, "request", self.me.fleet])
            for place, (signed, _) in enumerate(requests)
            if signed and not refusals[place]
        }
        bodies = self.run(verify_text, list(texts.values())) if texts else ()
        for place, body in zip(texts, bodies, strict=True):
            if not body or body["digest"] != requests[place][1]:
                refusals[place] = "its signature is not valid"
        return refusals

    @contextmanager
    def noting_trouble(self) -> Iterator[None]:
        """Record why the server could not be reached, should that happen."""
        try:
            yield
        except Unreachable as error:
            self.note_trouble(error)
            raise

    def note_trouble(self, error: Unreachable) -> None:
        """Close the link, and record why for all who read the copy."""
        self.close()
        before = shared.trouble(self.db)
        if not before or before.message != error.message:
            with self.writing():
                shared.note_trouble(self.db, error, time.time())

    def close(self) -> None:
        """Close the link."""
        if self._link:
            self._link.close()
        self._link = None
