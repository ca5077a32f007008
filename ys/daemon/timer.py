"""APScheduler, holding one date job for the earliest instant at which anything is due."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from apscheduler.executors.debug import DebugExecutor
from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.date import DateTrigger

from ys.core.durations import DAY


class Timer:
    def __init__(self, ring: Callable[[], None]) -> None:
        self._ring = ring
        self._armed: float | None = None
        # This executor calls the job on the scheduler's own thread, with no pool to wait in.
        self._scheduler = BackgroundScheduler(timezone=UTC, executors={"default": DebugExecutor()})
        self._scheduler.start()

    def arm(self, moment: float | None, clock_moved: bool) -> None:
        """APScheduler waits on the monotonic clock, so it must be armed again when the wall clock moves."""
        if moment and moment > time.time() + DAY:  # a later pass arms it; a datetime may not even hold it
            moment = None
        if moment == self._armed and not clock_moved:
            return
        self._armed = moment
        if moment is None:
            with suppress(JobLookupError):
                self._scheduler.remove_job("pass")
            return
        trigger = DateTrigger(datetime.fromtimestamp(moment, UTC), timezone=UTC)
        self._scheduler.add_job(
            self._fire, trigger, id="pass", replace_existing=True, misfire_grace_time=None
        )

    def _fire(self) -> None:
        self._armed = None
        self._ring()

    def close(self) -> None:
        self._scheduler.shutdown(wait=False)
