"""This device's copy of what the fleet holds: its schedules, its devices, and how the link is doing.

A shared schedule's cursor and entries are in the same tables as a local one's.
"""

import json
import os
from collections.abc import Iterable
from typing import Any, NamedTuple

from ys.errors import Refused
from ys.store.database import Db, fact, set_fact
from ys.store.home import Home
from ys.store.schedule_file import ScheduleFile, StoredSchedule, folded

SCOPES = ("read", "run", "edit", "admin")
COMPLETE = "complete"
"""In the folder of another device's run: all its output is here."""
ID_IN_USE = "a local schedule here has the same id"
REQUEST = "fleet-"
"""Begins the name of a file in wake/ that asks for a sync, and for the output of the runs that it lists."""


class Shared(NamedTuple):
    """A schedule of the fleet. The field names are the columns."""

    id: str
    stamp: int = 0
    """Higher than that of every row that was written before."""
    version: int = 0
    """The server's, as far as this copy has got."""
    changed: int = 0
    """The server's transaction that made that version."""
    wake_at: float | None = None
    is_local: bool = False
    """Whether it has left the fleet for this device."""
    revision: int = 0
    """This and the following are from the newest definition that was accepted."""
    name: str | None = None
    owner: str | None = None
    remote: str | None = None
    """Of its workspace's repository."""
    refusal: str | None = None
    """Why the definition that the server has now is not accepted."""
    digest: str | None = None
    ran_until: int = 0
    """The latest of its due times that this device has claimed."""
    settings: str | None = None
    """Its entry as JSON, with this device's paths. None if it has been removed."""

    def item(self) -> StoredSchedule:
        """Return it as an entry of a schedule file."""
        digest = f"shared {self.revision}"
        return StoredSchedule.from_row([self.id, self.name, None, self.settings, digest, ""])


class Device(NamedTuple):
    """A member of the fleet, whose key the founder's vouches for. The field names are the stored format."""

    id: str
    name: str
    tags: list[str]
    scopes: list[str]
    key: str
    inviter: str
    grant: str
    """The id of the device that vouched for it, and the digest of what that one signed."""
    version: str | None = None
    silent_since: float | None = None
    """None while its daemon is awake."""
    revocation: str | None = None

    @property
    def is_awake(self) -> bool:
        return self.silent_since is None and not self.revocation

    def may_run(self, runs_on: str | None) -> bool:
        """Say whether it is among the devices that a schedule names, and has the scope to run it."""
        named = runs_on in ("any", self.name, *(f"tag:{tag}" for tag in self.tags))
        return named and "run" in self.scopes and not self.revocation


class LinkTrouble(NamedTuple):
    """Why the fleet was last found to be out of reach. The field names are the stored format."""

    message: str
    fix: str | None
    since: float


def _select(db: Db, clause: str, *values: object) -> list[Shared]:
    rows = db.execute(f"SELECT {', '.join(Shared._fields)} FROM shared {clause}", values)
    return [Shared(*row) for row in rows]


def get(db: Db, schedule_id: str) -> Shared | None:
    """Return what is known of a schedule that is, or has been, the fleet's."""
    return next(iter(_select(db, "WHERE id = ?", schedule_id)), None)


def since(db: Db, stamp: int = 0) -> list[Shared]:
    """Return the schedules that have been written since a stamp, or all."""
    return _select(db, "WHERE stamp > ? ORDER BY stamp", stamp)


def unknown(db: Db) -> list[str]:
    """List the schedules that are to be fetched whole."""
    return [id for (id,) in db.execute("SELECT id FROM shared WHERE version = 0")]


def refused(db: Db) -> list[Shared]:
    """Return the schedules whose definition on the server is not accepted."""
    return _select(db, "WHERE refusal NOT NULL")


def put(db: Db, row: Shared) -> None:
    """Store a schedule under a new stamp."""
    (stamp,) = db.execute("SELECT coalesce(max(stamp), 0) + 1 FROM shared").fetchone()
    columns, places = ", ".join(Shared._fields), ", ".join("?" * len(row))
    changed = ", ".join(f"{name} = excluded.{name}" for name in Shared._fields)
    query = f"INSERT INTO shared ({columns}) VALUES ({places}) ON CONFLICT (id) DO UPDATE SET {changed}"
    db.execute(query, row._replace(stamp=stamp))


def has_any(db: Db) -> bool:
    """Say whether this home knows of any shared schedule."""
    return db.execute("SELECT 1 FROM shared WHERE NOT is_local").fetchone() is not None


def holds(db: Db, schedule_id: str | None) -> bool:
    """Say whether the fleet has a schedule, or had it until it was removed."""
    query = "SELECT 1 FROM shared WHERE id = ? AND revision AND NOT is_local"
    return db.execute(query, (schedule_id,)).fetchone() is not None


def make_local(db: Db, schedule_id: str) -> None:
    """Let schedules.json have an id again that the fleet has given up, as an old export does."""
    query = "UPDATE shared SET is_local = 1 WHERE id = ? AND revision AND settings IS NULL AND NOT is_local"
    if db.execute(query, (schedule_id,)).rowcount:
        forget_others_runs(db, schedule_id)


def forget_others_runs(db: Db, schedule_id: str) -> None:
    """Delete a schedule's open entries that came from the fleet, as their ends will not be heard of."""
    query = "DELETE FROM entries WHERE schedule_id = ? AND open AND json_extract(memo, '$.remote')"
    db.execute(query, (schedule_id,))


def fetch_again(db: Db, schedule_id: str) -> None:
    """Have a refused definition looked at anew."""
    db.execute("UPDATE shared SET version = 0 WHERE id = ? AND refusal NOT NULL", (schedule_id,))


def names(db: Db) -> list[str]:
    """List the names of the shared schedules."""
    rows = db.execute("SELECT name FROM shared WHERE settings NOT NULL AND NOT is_local")
    return [name for (name,) in rows]


def add_upload(db: Db, run_id: str) -> None:
    """Note that a run's output is to be sent to the server."""
    db.execute("INSERT OR IGNORE INTO uploads VALUES (?)", (run_id,))


def moving(home: Home) -> list[str]:
    """List the local schedules that the fleet may have taken, though this copy does not show it yet."""
    return os.listdir(home.moving) if home.moving.is_dir() else []


def definition(db: Db, schedule_id: str) -> str | None:
    """Return the newest signed definition of a schedule that was accepted."""
    row = db.execute("SELECT signed FROM definitions WHERE id = ?", (schedule_id,)).fetchone()
    return row[0] if row else None


def set_definition(db: Db, schedule_id: str, signed: str) -> None:
    """Store a signed definition that has been accepted."""
    db.execute("INSERT OR REPLACE INTO definitions VALUES (?, ?)", (schedule_id, signed))


def with_shared(schedules: ScheduleFile, db: Db) -> ScheduleFile:
    """Add the fleet's schedules to those of the file. One that a local name hides is called NAME@fleet."""
    rows = _select(db, "WHERE settings NOT NULL AND NOT is_local ORDER BY rowid")
    if not rows:
        return schedules
    for row in rows:
        schedules.items.pop(row.id, None)  # as an older copy of the file has one that has been shared since
    taken = {folded(item.name) for item in schedules.items.values()}
    for row in rows:
        item = row.item()
        if folded(item.name) in taken:
            item.name += "@fleet"
        schedules.items[item.id] = item
    return schedules


def devices(db: Db) -> list[Device]:
    """List the devices in the order in which they joined, the revoked ones too."""
    return [Device(**json.loads(text)) for (text,) in db.execute("SELECT device FROM devices ORDER BY rowid")]


def put_devices(db: Db, changed: Iterable[Device]) -> None:
    """Store devices."""
    query = "INSERT INTO devices VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET device = excluded.device"
    db.executemany(query, [(each.id, json.dumps(each._asdict())) for each in changed])


def note(db: Db, name: str) -> Any:
    """Return one of the link's notes, or None."""
    return json.loads(fact(db, f"fleet {name}") or "null")


def set_note(db: Db, name: str, value: object) -> None:
    """Write one of the link's notes. None deletes it."""
    set_fact(db, f"fleet {name}", None if value is None else json.dumps(value))


def trouble(db: Db) -> LinkTrouble | None:
    """Say why the fleet cannot be reached, or return None if it could be at the last try."""
    found = note(db, "trouble")
    return LinkTrouble(*found) if found else None


def note_trouble(db: Db, error: Refused, now: float) -> None:
    """Record why the fleet cannot be reached. The time is that of the first failure in a row."""
    before = trouble(db)
    set_note(db, "trouble", LinkTrouble(error.message, error.fix, before.since if before else now))


def forget_all(db: Db) -> None:
    """Delete the copy. The entries stay, as those of a removed schedule do."""
    for table in ("shared", "definitions", "devices", "requests_run", "uploads"):
        db.execute(f"DELETE FROM {table}")
    db.execute("DELETE FROM facts WHERE name GLOB 'fleet *'")
