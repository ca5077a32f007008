"""`ys workspace`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from ys.cli.common import here, json_option, open_session
from ys.cli.render.output import show, show_json, warn

if TYPE_CHECKING:
    from ys.workspace.checkouts import Workspace


@click.group("workspace")
def group() -> None:
    """List, archive and restore git checkouts.

    W is `local` (the main checkout), a worktree's folder name or branch, or a path.
    """


def _as_json(workspace: Workspace, archived: bool) -> dict[str, Any]:
    place = {"path": workspace.path, "project": workspace.project}
    return {"name": workspace.name, "branch": workspace.branch or None, **place, "archived": archived}


@group.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the workspaces of the repository you stand in."""
    from ys.cli.render.table import Column, Part, show_table
    from ys.cli.render.words import short_path
    from ys.store.approvals import archived
    from ys.workspace.checkouts import around

    put_away, found = archived(open_session().db), around(here())
    listed: list[dict[str, Any]] = [
        _as_json(each, each.path in put_away) | {"current": each is found[0]}
        for each in sorted(found, key=lambda each: (each.name != "local", each.name))
    ]
    if as_json:
        show_json(listed)
        return
    show_table(
        [Column("NAME", 12), Column("BRANCH", 12), Column("STATE"), Column("PATH", 16)],
        [
            [
                Part(each["name"], "bold" if each["current"] else None),
                each["branch"] or "",
                Part("archived", "dim") if each["archived"] else Part("active", "green"),
                short_path(each["path"]),
            ]
            for each in listed
        ],
    )


@group.command()
@click.argument("typed", metavar="[W]", required=False)
@json_option
def archive(typed: str | None, as_json: bool) -> None:
    """Refuse runs in a workspace. Its files stay as they are."""
    _switch(typed, True, as_json)


@group.command()
@click.argument("typed", metavar="[W]", required=False)
@json_option
def restore(typed: str | None, as_json: bool) -> None:
    """Allow runs in an archived workspace again."""
    _switch(typed, False, as_json)


def _switch(typed: str | None, put_away: bool, as_json: bool) -> None:
    from ys.app.workspaces import set_archived
    from ys.workspace.checkouts import find

    workspace = find(typed, here())
    names = set_archived(open_session(), workspace, put_away)
    if as_json:
        show_json(_as_json(workspace, put_away))
    else:
        show(f"{'Archived' if put_away else 'Restored'} {workspace.name} ({workspace.path})")
    if put_away and names:
        warn(f"Until it is restored, these schedules are refused at each time: {', '.join(names)}")
