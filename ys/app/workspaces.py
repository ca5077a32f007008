"""Archiving and restoring a workspace."""

from dataclasses import replace

from ys.app.session import Session, refuse_agent
from ys.core.enums import State
from ys.store import approvals, outbox, schedule_state
from ys.workspace.checkouts import Workspace
from ys.workspace.environment import full_path


def set_archived(session: Session, workspace: Workspace, archive: bool) -> list[str]:
    """Returns the names of the workspace's schedules."""
    refuse_agent()
    with session.writing() as ctx:
        restored = not archive and workspace.path in approvals.archived(ctx.db)
        approvals.set_archived(ctx.db, workspace.path, archive)
        there = [
            item
            for item in ctx.schedules.items.values()
            if item.schedule
            and item.schedule.workspace
            and full_path(item.schedule.workspace) == workspace.path
        ]
        for item in there if restored else []:
            saved = schedule_state.load(ctx.db, item.id)
            if saved and saved.health.problem == State.REFUSED:  # any other cause shows again at its next run
                mended = replace(saved.health, problem=None, reason=None)
                schedule_state.save(ctx.db, item.id, saved._replace(health=mended))
                outbox.forget(ctx.db, item.id, "check")
    return [item.name for item in there]
