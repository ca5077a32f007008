"""What state.db remembers of each schedule: its cursor and its standing."""

import json
from dataclasses import fields
from typing import Any, NamedTuple

from ys.core.cursor import Cursor
from ys.core.errors import BadValue
from ys.core.standing import Standing
from ys.core.times.timing import Timing
from ys.store.database import Db


class Track(NamedTuple):
    cursor: Cursor
    standing: Standing


_DEFAULTS = {kind: {field.name: field.default for field in fields(kind)} for kind in (Cursor, Standing)}


def _changed(value: Cursor | Standing) -> dict[str, Any]:
    defaults = _DEFAULTS[type(value)].items()
    return {name: held for name, default in defaults if (held := getattr(value, name)) != default}


def load(db: Db, schedule_id: str) -> Track | None:
    row = db.execute("SELECT cursor, standing FROM schedules WHERE id = ?", (schedule_id,)).fetchone()
    if row is None:
        return None
    cursor = json.loads(row[0])
    try:
        cursor |= {"timing": Timing.from_json(cursor["timing"]), "spent": tuple(cursor.get("spent", ()))}
    except BadValue:  # its zone has left the zone database; the schedule goes on from now
        return None
    return Track(Cursor(**cursor), Standing(**json.loads(row[1])))


def save(db: Db, schedule_id: str, track: Track) -> None:
    cursor = _changed(track.cursor) | {"timing": track.cursor.timing.to_json()}
    values = (schedule_id, json.dumps(cursor), json.dumps(_changed(track.standing)))
    db.execute("INSERT OR REPLACE INTO schedules VALUES (?, ?, ?)", values)


def known(db: Db) -> set[str]:
    return {schedule_id for (schedule_id,) in db.execute("SELECT id FROM schedules")}


def delete(db: Db, schedule_id: str) -> None:
    db.execute("DELETE FROM schedules WHERE id = ?", (schedule_id,))
