"""What `ys status` reads of a long history."""

from contextlib import closing

import pytest

from tests.app.status.test_overview import record
from ys.app.status.timeline import WORST_FIRST
from ys.store import timeline
from ys.store.database import open_for_writing, transaction
from ys.text import DAY, HOUR

QUERIES = {
    "outcomes": lambda db, since: list(timeline.worst_outcomes(db, since, HOUR, WORST_FIRST)),
    "gaps": timeline.folded_gaps,
    "failures": timeline.failures,
}


def steps(world, query):
    """The number of SQLite's instructions that a query takes."""
    counted = []
    world.db.set_progress_handler(lambda: counted.append(1), 1)
    query(world.db, int(world.now) - DAY)
    world.db.set_progress_handler(None, 1)
    return len(counted)


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
def test_old_entries_are_not_read(world, query):
    record(world, "failed", schedule="job")
    before = steps(world, query)
    with transaction(world.db):
        for days in range(2, 500):
            record(world, "failed", ago=days * DAY, schedule="job")
    assert steps(world, query) < before + 50


def test_a_database_without_the_indexes_is_read_as_it_is_and_a_writer_adds_them(world, status):
    def indexes():
        return {name for (name,) in world.db.execute("SELECT name FROM sqlite_master WHERE type = 'index'")}

    record(world, "failed", schedule=world.add(daily="09:00").item.id)
    whole, expected = indexes(), status()
    world.db.executescript("DROP INDEX entries_ended; DROP INDEX entries_folded")
    with transaction(world.db):
        assert status() == expected
    assert indexes() == whole - {"entries_ended", "entries_folded"}
    with closing(open_for_writing(world.home)):
        assert indexes() == whole
