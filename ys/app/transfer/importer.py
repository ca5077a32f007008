"""What every import does with a schedule: check it quickly, save it if it is new, and report it."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, NamedTuple

from ys.app.fleet.sharing import for_fleet, is_for_this_device_alone
from ys.app.schedules.checks import check_job, secret_warnings
from ys.app.schedules.save import Outcome, put
from ys.app.schedules.triggers import refuse_cycle
from ys.app.schedules.views import View, view_of
from ys.app.schedules.warnings import env_file_warnings, job_warnings, script_warnings
from ys.app.session import Session
from ys.core.durations import refuse_ambiguous
from ys.core.schedule import Schedule
from ys.core.times.timetable import Timetable
from ys.engine.alerts import command
from ys.engine.context import Context
from ys.errors import BadValue, Refused, Unreachable
from ys.options import OPTIONS, prefixed
from ys.store.schedule_file import ScheduleFile, StoredSchedule
from ys.system.files import read_bounded
from ys.text import printable, quoted
from ys.workspace.environment import env_file_variables, environment, folder_of, full_path

_ERRORS_SHOWN, _NAMES_SHOWN = 20, 10


class ImportedSchedule(NamedTuple):
    """A schedule after an import, and what that did to it."""

    view: View
    outcome: Outcome
    obstacle: str | None = None
    """Why it cannot run here."""


def read_source(path: str, limit: int) -> tuple[bytes, str]:
    """Read the file to import, where `-` is stdin. Return its content, and its name for messages."""
    if path in ("-", "/dev/stdin"):
        return sys.stdin.buffer.read(limit + 1), "stdin" if path == "-" else path
    try:
        return read_bounded(path, limit, allow_pipe=True), path
    except OSError as error:
        raise BadValue(f"{quoted(path)} cannot be read: {error.strerror}.") from None


def ambiguous_durations(raw: dict[str, Any]) -> Iterator[BadValue]:
    """Yield an error for each duration of a written entry that could be misread, such as `1M`."""
    timing = raw["timing"] if isinstance(raw.get("timing"), dict) else {}
    for key, value in (*raw.items(), *timing.items()):
        try:
            refuse_ambiguous(value if key in OPTIONS and OPTIONS[key].is_duration else "")
        except BadValue as error:
            yield prefixed(key, error)


def switched(schedule: Schedule, enabled: bool) -> Schedule:
    """Return a copy that is on or off, with no timed pause."""
    return schedule.replace(enabled=enabled, paused_until=None)


def refuse_all(source: str, errors: list[str], complete: bool = True) -> None:
    """Refuse the import if there are errors. Unless `complete`, the search for them stopped early."""
    if errors:
        hidden = len(errors) - _ERRORS_SHOWN
        more = [f"and {'' if complete else 'at least '}{hidden:,} more."] if hidden > 0 else []
        raise BadValue(
            "\n  ".join([f"{printable(source)} cannot be imported:", *errors[:_ERRORS_SHOWN], *more])
        )


class Importer:
    """One import in progress: the schedules so far, and the warnings about them."""

    def __init__(self, session: Session, ctx: Context, dry_run: bool) -> None:
        self.session, self.ctx, self.dry_run = session, ctx, dry_run
        self.imported: list[ImportedSchedule] = []
        self.notes: list[str] = []
        """Shown once all is saved."""
        self.check_variables = True
        """Off where the source has notes of its own on their spelling."""
        self._checked: dict[object, str | None] = {}
        self._env_files: set[str | None] = set()
        self._warned: dict[str, list[str]] = {}

    def keep(self, item: StoredSchedule) -> None:
        """Count a schedule that the import leaves as it is."""
        self.imported.append(ImportedSchedule(view_of(self.ctx, item), "unchanged"))

    def save(self, schedule: Schedule) -> None:
        """Save a schedule under its id: off if it cannot run here, and not at all if nothing is new."""
        items = self.ctx.schedules.items
        old = items.get(schedule.id)
        schedule = for_fleet(self.ctx, schedule)
        obstacle = None
        if not (old and old.schedule == schedule) and (obstacle := self._obstacle(schedule)):
            schedule = switched(schedule, False)
            self.notes.append(f"{quoted(schedule.name)} is off, as it cannot run here. {obstacle}")
        same = old and old.schedule == schedule
        if not same:
            refuse_cycle(self.ctx.schedules, schedule)
            items[schedule.id] = StoredSchedule.of(schedule) if self.dry_run else put(self.ctx, schedule)
            self._note_warnings(schedule)
        view = view_of(self.ctx, items[schedule.id])
        if view.cursor and view.cursor.halted:
            resume = command("resume", schedule.name)
            self.notes.append(f"{quoted(schedule.name)} stays {view.state.reason}. To go on: {resume}")
        outcome: Outcome = "changed" if old else "added"
        self.imported.append(ImportedSchedule(view, "unchanged" if same else outcome, obstacle))

    def review_followers(self) -> None:
        """Look again at each schedule with `after`, as its leader may have come later in the file."""
        self.imported = [
            each._replace(view=view_of(self.ctx, each.view.item)) if each.view.item.after else each
            for each in self.imported
        ]

    def _note_warnings(self, schedule: Schedule) -> None:
        self.notes += secret_warnings(schedule.env)
        if schedule.env_file not in self._env_files:
            self._env_files.add(schedule.env_file)
            self.notes += env_file_warnings(schedule.env_file)
        folder = folder_of(schedule, self.ctx.config)
        warnings = job_warnings(schedule, folder, self.check_variables)
        if schedule.target.kind == "command" and not schedule.env_file:  # whose PATH may be another
            path = environment(schedule, os.environ, folder)["PATH"]
            warnings += script_warnings(schedule.target, folder, path)
        for warning in warnings:
            self._warned.setdefault(warning, []).append(schedule.name)

    def warnings(self) -> Iterator[str]:
        """Yield each note once, and each warning with the schedules that it is about."""
        yield from dict.fromkeys(self.notes)
        for each in self.imported:
            if each.view.state.attention and each.view.timing and each.view.timing.after:
                yield f"{quoted(each.view.item.name)} needs attention: {each.view.state.reason}."
        for warning, names in self._warned.items():
            more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
            yield f"{', '.join(map(quoted, names[:_NAMES_SHOWN]))}{more}: {warning}"

    def _obstacle(self, schedule: Schedule) -> str | None:
        """Say why a schedule cannot run here. The checks are quick, as there may be thousands."""
        timing, target, now = schedule.timing, schedule.target, self.ctx.now
        if timing.once or timing.until or timing.rrule:
            table = Timetable(timing, self.ctx.zone, int(now))
            starts = (timing.on_start or timing.listens) and (table.until is None or table.until > now)
            if not starts and table.next(now) is None:
                return "Its time has passed." if timing.once else "It has no time to come."
        if not is_for_this_device_alone(self.ctx.home, schedule) or schedule.repo:
            return None
        if target.kind != "command" or schedule.workspace or schedule.worktree:
            return self._missing(schedule)
        place = (schedule.cwd, schedule.path, schedule.env.get("PATH"), schedule.env_file)
        needs = (target.words()[0], place, schedule.notify_to, schedule.wait_for)
        # Its warnings are left out: they are about one line, and this check serves many.
        return self._refusal(needs, lambda: check_job(self.session, schedule))

    def _refusal(self, needs: object, check: Callable[[], object]) -> str | None:
        """Say why a check is refused. It is made once for all the schedules with the same `needs`."""
        if needs not in self._checked:
            try:
                check()
                self._checked[needs] = None
            except Refused as error:
                self._checked[needs] = str(error)
        return self._checked[needs]

    def _missing(self, schedule: Schedule) -> str | None:
        """Say which channel, folder, file, workflow, test or agent a schedule needs and lacks here."""
        for channel in schedule.notify_to:
            if channel not in self.ctx.config.channel_names:
                return f"{'A URL' if '://' in channel else quoted(channel)} is not a configured channel."
        if any(condition.startswith("path:") for condition in schedule.wait_for):
            return None
        folder, target = folder_of(schedule, self.ctx.config), schedule.target
        for path in (folder, *map(full_path, filter(None, (schedule.workspace, schedule.env_file)))):
            if not os.path.exists(path):
                return f"{quoted(path)} does not exist."
        try:
            env_file_variables(schedule)
            if target.kind == "workflow":
                from ys.steps import library

                if not (schedule.on and library.pinned(self.ctx.home, target)):
                    library.load(self.ctx.home, target.workflow, target.version)
            elif target.kind == "test":
                from ys.steps.smoke_tests import find_job_test

                needs = (target.test, schedule.workspace, schedule.cwd, schedule.worktree)
                return self._refusal(needs, lambda: find_job_test(schedule, self.ctx.config)[1].definition)
            elif target.kind == "prompt":
                from ys.agents.prompts import check_prompt

                check_prompt(target, self.ctx.config, environment(schedule, os.environ, folder))
        except Refused as error:
            return str(error)
        return None


@contextmanager
def importing(session: Session, dry_run: bool) -> Iterator[Importer]:
    """Frame an import, so that it is saved in one write. A dry run changes a copy of the schedules."""
    session.require_valid_config()
    session.require_valid_schedules()
    if dry_run:
        copied = ScheduleFile(dict(session.schedules.items))
        importer = Importer(session, replace(session.reading(), schedules=copied), dry_run=True)
        yield importer
        importer.review_followers()
        importer.ctx.schedules.render()  # refuses what would pass a limit
    else:
        with suppress(Unreachable):  # only a change to a shared schedule is then refused
            session.connect_for(shared=True)
        with session.editing() as ctx:
            importer = Importer(session, ctx, dry_run=False)
            yield importer
            importer.review_followers()
    for note in importer.warnings():
        session.warn(note)
