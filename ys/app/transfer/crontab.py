"""Making schedules of a crontab's jobs."""

import hashlib
import json
import os
import pwd
import re
import shutil
from collections import Counter
from functools import lru_cache
from typing import Any

from ys.app.session import Session
from ys.app.transfer.importer import ImportedSchedule, importing, read_source, refuse_all, switched
from ys.core.crontab import COMMON_USERS, PREPARING, WRAPPER, CronJob, name_for, read_crontab
from ys.core.crontab import SIZE_LIMIT as CRONTAB_LIMIT
from ys.core.fields import validated
from ys.core.schedule import Schedule
from ys.engine.alerts import command
from ys.errors import BadValue, option_name
from ys.store.schedule_file import SIZE_LIMIT, ScheduleFile, folded, spell_key
from ys.text import printable, quoted
from ys.workspace.environment import full_path

_USER_AND_COMMAND = re.compile(r"([A-Za-z_][\w.@-]*\$?)[ \t]+([^\s&|;<>#-]\S*)")
_SHELL_WORD = re.compile(r"for|while|until|case|eval|trap|ulimit|unset|read|type|wait|exit|echo|printf")
_SCRIPT = re.compile(r".*/s?bin/[^/]+|.*\.(?:sh|bash|py|pl|rb|php)|\w+=.*|[({].*")
_SERVICE_USERS = {"backup", "git", "list", "mail", "man", "munin", "mysql", "news", "postgres", "sync"}


def user_column_notes(jobs: list[CronJob]) -> list[str]:
    """Note the first line of each word that stands where a program should, and looks like a user."""
    likely: dict[str, int] = {}
    possible: dict[str, int] = {}
    every_line = True
    for job in jobs:
        found, path = _USER_AND_COMMAND.match(job.settings["target"]["command"]), job.settings["path"]
        if not found or _is_common_command(found[1]):
            every_line = False
            continue
        user, program = found.groups()
        is_account = user in COMMON_USERS | _SERVICE_USERS or _has_account(user)
        if _on_path(user, path):  # such as git or backup, which may be both
            if is_account and (program.startswith("/") or program in ("cd", "test", "[")):
                likely.setdefault(user, job.line)
            every_line &= is_account
        elif (
            is_account or _is_common_command(program) or _SCRIPT.fullmatch(program) or _on_path(program, path)
        ):
            likely.setdefault(user, job.line)
        else:
            possible.setdefault(user, job.line)
    system = option_name("system")
    notes = [
        f"line {line}: {quoted(user)} looks like a user column. If it is, import with {system}."
        for user, line in likely.items()
        if user not in COMMON_USERS  # the reader has noted those
    ]
    return notes + [
        f"line {line}: {quoted(user)} is not on its PATH. If it is a user column, import with {system}."
        for user, line in possible.items()
        if every_line and user not in likely
    ]


def _is_common_command(word: str) -> bool:
    return any(pattern.fullmatch(word) for pattern in (PREPARING, WRAPPER, _SHELL_WORD))


@lru_cache(maxsize=1024)
def _has_account(name: str) -> bool:
    try:
        pwd.getpwnam(name)
    except KeyError:
        return False
    return True


def _on_path(program: str, path: str) -> bool:
    return shutil.which(os.path.expanduser(program), path=path) is not None


def import_crontab(
    session: Session,
    path: str,
    system: bool = False,
    enable: bool = False,
    if_missed: str | None = None,
    dry_run: bool = False,
) -> list[ImportedSchedule]:
    """Make a schedule of each job. One imported before stays as it is, but for `enable` and `if_missed`."""
    if if_missed not in (None, "skip", "once", "all"):
        cause = f"{option_name('if_missed')}: {quoted(if_missed)} is not skip, once or all."
        raise BadValue(cause, option="if_missed")
    content, source = read_source(path, CRONTAB_LIMIT)
    crontab = read_crontab(content, source, system)
    drafts, repeats = _drafts(crontab.jobs, source)
    users = [] if system else user_column_notes(crontab.jobs)
    for note in crontab.notes + users + repeats:
        session.warn(note)
    if not drafts:
        return []
    with importing(session, dry_run) as importer:
        importer.check_variables = False
        known = _Known(importer.ctx.schedules, drafts)
        for line, draft in drafts.items():
            matched, twin = known.match(draft), known.twin(draft)
            schedule = matched or draft.replace(name=known.free_name(draft.name))
            doubled = bool(twin and twin.enabled and twin.id != schedule.id and not schedule.enabled)
            if twin and (not matched or (enable and doubled)):
                stays_off = f", so {quoted(schedule.name)} stays off" if enable and doubled else ""
                importer.notes.append(
                    f"line {line}: {quoted(twin.name)} has the same command and time, with other "
                    f"settings{stays_off}. If this job replaces it: {command('remove', twin.name)}"
                )
            if enable and not doubled:
                schedule = switched(schedule, True)
            if if_missed:
                schedule = schedule.replace(if_missed=if_missed)
            importer.save(schedule)
    return importer.imported


def _drafts(jobs: list[CronJob], source: str) -> tuple[dict[int, Schedule], list[str]]:
    """Build the schedule of each line, and notes on the lines left out."""
    drafts: dict[int, Schedule] = {}
    lines: dict[str, int] = {}
    errors, notes, size = [], [], 0
    for job in jobs:
        env = {"SHELL": "/bin/sh"} | job.settings.get("env", {})
        settings = job.settings | {"env": env, "cwd": full_path(job.home or "~")}
        size += sum(map(len, [*env, *env.values(), settings["path"]]))
        if size > SIZE_LIMIT:
            raise BadValue(f"{printable(source)} would take schedules.json past the limit of 64 MiB.")
        identity = _identity(settings)
        if lines.setdefault(identity, job.line) != job.line:
            notes.append(f"line {job.line}: as you, it repeats line {lines[identity]}, and is imported once.")
            continue
        settings |= {"id": identity, "name": name_for(job), "enabled": False, "if_missed": "skip"}
        try:
            drafts[job.line] = validated(Schedule, settings, spell_key)
        except BadValue as error:
            errors.append(f"line {job.line}: {error}")
    refuse_all(source, errors)
    return drafts, notes


def _identity(settings: dict[str, Any]) -> str:
    """Derive an id from the job alone, so that it is known again however its schedule was edited."""
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:12]


class _Known:
    """The schedules that were there before the import, indexed so that each look-up is quick."""

    def __init__(self, schedules: ScheduleFile, drafts: dict[int, Schedule]) -> None:
        self._schedules = schedules
        self._names = {folded(item.name) for item in schedules.items.values()}
        self._numbers: Counter[str] = Counter()
        ids = {draft.id for draft in drafts.values()}
        others = [item.schedule for item in schedules.items.values() if item.schedule and item.id not in ids]
        self._same = {self._work(schedule): schedule for schedule in others}
        self._alike = {self._outline(each): each for each in sorted(others, key=lambda each: each.enabled)}

    @staticmethod
    def _outline(schedule: Schedule) -> object:
        return schedule.target.summary(), schedule.timing.cron, schedule.timing.on_start

    @staticmethod
    def _work(schedule: Schedule) -> object:
        place = (schedule.cwd, schedule.path, frozenset(schedule.env.items()))
        return repr(schedule.target), schedule.timing, schedule.stdin, place

    def match(self, draft: Schedule) -> Schedule | None:
        """Find the schedule that an earlier import made of this job, or that does the same."""
        item = self._schedules.items.get(draft.id)
        return item.usable() if item else self._same.get(self._work(draft))

    def twin(self, draft: Schedule) -> Schedule | None:
        """Find a schedule with the same command and time."""
        return self._alike.get(self._outline(draft))

    def free_name(self, wanted: str) -> str:
        """Number a name until it is free, going on from the last number, as a thousand jobs may want it."""
        name, key = wanted, folded(wanted)
        while folded(name) in self._names:
            self._numbers[key] += 1
            name = f"{wanted}-{self._numbers[key] + 1}"
        self._names.add(folded(name))
        return name
