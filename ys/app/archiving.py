"""Archiving and restoring a workspace."""

from dataclasses import replace

from ys.app.session import Session, refuse_agent
from ys.store import outbox, tracks, workspaces
from ys.work.place import full_path
from ys.work.workspaces import Workspace


def set_archived(session: Session, workspace: Workspace, archive: bool) -> list[str]:
    """Returns the names of the workspace's schedules."""
    refuse_agent()
    with session.writing() as turn:
        restored = not archive and workspace.path in workspaces.archived(turn.db)
        workspaces.set_archived(turn.db, workspace.path, archive)
        there = [
            item
            for item in turn.book.items.values()
            if item.schedule
            and item.schedule.workspace
            and full_path(item.schedule.workspace) == workspace.path
        ]
        for item in there if restored else []:
            track = tracks.load(turn.db, item.id)
            if track and track.standing.problem == "refused":  # any other cause shows again at its next run
                mended = replace(track.standing, problem=None, reason=None)
                tracks.save(turn.db, item.id, track._replace(standing=mended))
                outbox.forget(turn.db, item.id, "check")
    return [item.name for item in there]
