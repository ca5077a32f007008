import pytest

from tests.worker.project import Inline, Project


@pytest.fixture
def shop(ys):
    """A git repository in the folder where `ys` stands."""
    return Project(ys)


@pytest.fixture
def inline(ys):
    return Inline(ys)
