"""The home's folders, its files and its database."""

import os
import shlex
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from ys.app.doctor.finding import Finding, ok, problem, warning
from ys.core.text import plural
from ys.store import database, mac_folders
from ys.store.book_file import load_book
from ys.store.config import load_config
from ys.store.home import Home

MIB = 1024 * 1024
DISK_FULL, DISK_LOW = 5 * MIB, 100 * MIB


def _word(path: Path) -> str:
    return shlex.quote(str(path))


def check_folders(home: Home) -> Iterator[Finding]:
    if foreign := home.foreign_folder():
        yield problem(
            f"{foreign} belongs to another user, so ys does not write there.",
            f"Run ys as that user, without sudo. If it should be yours: "
            f"sudo chown -R {os.geteuid()} {_word(foreign)}",
        )
        return
    for folder in dict.fromkeys((home.state, home.config)):
        nearest = next(each for each in (folder, *folder.parents) if each.exists())
        if not nearest.is_dir():
            yield problem(f"{nearest} is not a folder.", "Move it away, or give another folder with --home.")
        elif not os.access(nearest, os.W_OK | os.X_OK):
            level = problem if folder == home.state else warning
            yield level(
                f"ys cannot write in {nearest}.",
                f"Run `chmod u+rwx {_word(nearest)}`, or mount its disk for writing.",
            )
        elif folder == home.state:
            yield from _free_space(nearest)
    if home.usual_on_mac and (other := mac_folders.other_schedules(home.config, os.environ)):
        yield warning(
            f"There are two homes: this command reads {home.schedules}, and there is also {other}.",
            f"Keep one: ys schedule import {_word(other)} && rm {_word(other)} && ys service install",
        )
    written = (home.database, home.runs, home.wake, home.log, home.daemon_lock, home.schedules_lock)
    for path in (*written, home.good_schedules.parent):
        if os.path.exists(path) and path.stat().st_uid != os.geteuid():
            yield problem(f"{path} belongs to another user.", f"sudo chown -R {os.geteuid()} {_word(path)}")
        elif os.path.exists(path) and not path.stat().st_mode & stat.S_IWUSR:
            yield problem(f"{path} is read-only.", f"chmod u+w {_word(path)}")


def _free_space(folder: Path) -> Iterator[Finding]:
    usage = shutil.disk_usage(folder)
    if usage.total and usage.free < DISK_LOW:  # some network disks give no sizes
        yield (problem if usage.free < DISK_FULL else warning)(
            f"The disk of {folder} has {usage.free // MIB} MiB free. On a full disk no run starts.",
            "Free some space. To keep less output, lower `outputs` under [history] in config.toml.",
        )


def check_modes(home: Home) -> Iterator[Finding]:
    private = {home.schedules: 600, home.secrets: 600}
    if os.path.exists(home.runs):  # until its first use, the folder is as the user made it
        private[home.state] = 700
    if any(channel.url for channel in load_config(home).config.channels.values()) and _open_to_others(
        home.settings.resolve().parent
    ):
        private[home.settings] = 600
    for path, mode in private.items():
        if _open_to_others(path):
            yield warning(
                f"Other users have access to {path}, which can hold secrets.", f"chmod {mode} {_word(path)}"
            )


def _open_to_others(path: Path) -> bool:
    return os.path.exists(path) and bool(path.stat().st_mode & 0o077)


def check_book(home: Home) -> Iterator[Finding]:
    book = load_book(home)
    if not book.broken:
        held = plural(len(book.items), "schedule")
        yield ok(f"{home.schedules} holds {held}." if book.content else f"There is no {home.schedules} yet.")
    elif book.content:
        yield problem(
            f"{book.broken.partition(' Mend it')[0]} Meanwhile the last good schedules are in force.",
            "Mend it, or put the last good one back: ys doctor --restore",
        )
    else:
        yield problem(
            f"{book.broken.partition(' Mend it')[0]} There is no last good copy to stand in.",
            'Mend it. To start again, move it away and write {"version": 1, "schedules": []} in its place.',
        )


def check_config(home: Home) -> Iterator[Finding]:
    loaded = load_config(home)
    if loaded.broken:
        yield problem(loaded.broken, "Mend it. Meanwhile the last good settings are in force.")
    elif loaded.content and not loaded.warnings:
        yield ok(f"{home.settings} is valid.")
    for text in loaded.warnings:
        yield warning(text, "Correct it there, or delete it.")


def check_database(home: Home) -> Iterator[Finding]:
    if damage := database.damage(home):
        yield problem(
            f"{home.database} is damaged: {damage}",
            f"Run `ys daemon stop`, move {home.database.name} and any {home.database.name}-wal away, and run "
            "`ys daemon start`. The schedules go on from now; history, the queue and approvals start empty.",
        )
    else:
        yield ok(f"{home.database} is sound." if home.database.exists() else "There is no database yet.")
    for aside in sorted(home.state.glob(f"{home.database.name}.damaged-*")):
        if not aside.name.endswith(("-wal", "-shm")):
            yield warning(
                f"A damaged database was set aside as {aside}.",
                f"Once you no longer want its history: rm {_word(aside)}*",
            )
