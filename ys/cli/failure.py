"""Turning an exception into one message and an exit code."""

import os
import sqlite3

from ys.cli.render.output import say
from ys.errors import Refused
from ys.store.home import Home
from ys.text import shorten


def report(error: Exception) -> int:
    if os.environ.get("YS_DEBUG"):
        raise error
    say(f"Error: {explain(error)}", "red")
    return error.exit_code if isinstance(error, Refused) else 1


def explain(error: Exception) -> str:
    if isinstance(error, Refused):
        return str(error)
    if isinstance(error, sqlite3.Error):
        return _database_trouble(error)
    if isinstance(error, OSError):
        return f"{error.strerror or error}" + (f": {error.filename}" if error.filename else "")
    return f"ys met a fault of its own: {shorten(repr(error), 300)}. Set YS_DEBUG=1 to see where."


def _database_trouble(error: sqlite3.Error) -> str:
    from ys.store.database import is_damage, replace_if_damaged

    home = Home(os.environ.get("YS_HOME"))
    if is_damage(error) and not home.foreign_folder():
        replace_if_damaged(home)
        return f"{home.database} was damaged, and has been set aside. Schedules go on from now. Try again."
    if "locked" in str(error):
        return (
            f"Another program keeps {home.database} locked, so nothing was changed. Close it and try again."
        )
    return (
        f"{home.database} cannot be used: {error}. Check the disk's free space and the folder's permissions."
    )
