"""A home with many schedules, whose histories are written in bulk by SQL."""

import sqlite3
import time
from contextlib import closing

from ys.store.database import open_for_writing
from ys.store.home import Home

_FILL = """
WITH RECURSIVE days (day) AS
    (SELECT 0 WHERE :entries UNION ALL SELECT day + 1 FROM days WHERE day + 1 < :entries)
INSERT INTO entries (id, schedule_id, name, trigger, status, created_at, due_at, count, started_at, ended_at,
                     exit_code, attempts, kind, serial, open, claimed, output)
SELECT printf('%06x%06x', day, names.rowid), name, name, 'schedule', 'succeeded', due, due, 1, due + 0.01,
       due + 1.5, 0, 1, 'command', 1, 0, 1, day >= :entries - 100
FROM (SELECT day, :now - (:entries - day) * 86400 + 43200 AS due FROM days) CROSS JOIN names
"""


def furnish(rig, count, entries):
    """Daily schedules, hours away. Their entries are interleaved as use leaves them, with no output.

    The newest is twelve hours old, so `ys status` has one to show for each schedule.
    """
    names, hour = [f"job-{number}" for number in range(count)], time.gmtime().tm_hour
    timings = [
        {"cron": f"{number % 60} {(hour + 6 + number // 60 % 12) % 24} * * *"} for number in range(count)
    ]
    rig.write_schedules([rig.schedule(*pair, ["true"]) for pair in zip(names, timings, strict=True)])
    open_for_writing(Home(str(rig.home))).close()
    with closing(sqlite3.connect(rig.home / "state.db", isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -500000; PRAGMA threads = 2")
        query = (
            "SELECT name, sql FROM sqlite_master WHERE type = 'index' AND tbl_name = 'entries' AND sql > ''"
        )
        indexes = db.execute(query).fetchall()
        db.execute("CREATE TEMP TABLE names (name TEXT)")
        db.executemany("INSERT INTO names VALUES (?)", [(name,) for name in names])
        for name, _ in indexes:
            db.execute(f"DROP INDEX {name}")
        db.execute(_FILL, {"entries": entries, "now": int(time.time())})
        for _, statement in indexes:
            db.execute(statement)
        db.execute("PRAGMA journal_mode = WAL")
