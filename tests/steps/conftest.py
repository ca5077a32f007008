import pytest

from tests.steps.hosting import KeepingHost


@pytest.fixture
def host(tmp_path):
    return KeepingHost(tmp_path)
