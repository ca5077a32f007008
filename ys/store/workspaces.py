"""The workspaces that are archived."""

from ys.store.database import Db


def archived(db: Db) -> set[str]:
    return {path for (path,) in db.execute("SELECT workspace FROM archived")}


def set_archived(db: Db, path: str, archive: bool) -> None:
    db.execute(
        "INSERT OR IGNORE INTO archived VALUES (?)"
        if archive
        else "DELETE FROM archived WHERE workspace = ?",
        (path,),
    )
