import pytest

from tests.support.world import World


@pytest.fixture
def world(tmp_path, caplog):
    """It starts on Monday 4 January 2027 at 12:00 UTC."""
    made = World(tmp_path / "home")
    yield made
    made.close()
    assert not [record for record in caplog.get_records("call") if record.exc_info], "planning raised"
