import subprocess
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.desktop import desktop
from tests.support.driver import Ys
from tests.support.quick import QuickYs
from tests.support.waiting import need

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture
def ys(tmp_path):
    driver = Ys(tmp_path)
    yield driver
    driver.close()


@pytest.fixture
def quick(tmp_path):
    """As `ys`, but in this process, and so far cheaper."""
    driver = QuickYs(tmp_path)
    yield driver
    driver.close()


@pytest.fixture(scope="session")
def wallclock(tmp_path_factory):
    need("cc")
    shim = tmp_path_factory.mktemp("shim") / "wallclock.so"
    sources = [Path(__file__).parent / "support" / name for name in ("wallclock.c", "wallclock_waits.c")]
    subprocess.run(["cc", "-shared", "-fPIC", "-o", shim, *sources, "-ldl"], check=True)
    return shim


@pytest.fixture
def clocked(ys, wallclock):
    """`ys` with a wall clock that can be moved, starting on a Monday at noon UTC."""
    ys.use_clock(wallclock, "2027-01-04T12:00:00+00:00")
    return ys


@pytest.fixture
def notified(ys):
    """The (title, body) of each desktop notification that this test's daemon sends."""
    with desktop() as screen:
        ys.env["DBUS_SESSION_BUS_ADDRESS"] = screen.address
        yield screen.messages


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail a test that would be skipped.")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"would be skipped: {report.longrepr}"
    return report
