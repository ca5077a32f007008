"""Inviting a device, joining with an invitation, revoking a device, and leaving."""

import json
import os
import secrets
import shutil
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import NamedTuple

from ys import __version__
from ys.app.session import Session, refuse_agent
from ys.core.enums import OPEN, Status
from ys.core.schedule import device_name
from ys.engine.context import Context
from ys.engine.inspection import current
from ys.errors import BadValue, Conflict, NotFound, Refused, option_name
from ys.fleet import cluster, membership, signing
from ys.fleet.invitation import Invitation, read_token
from ys.fleet.link import Link, NoLogin
from ys.fleet.membership import Membership, Server
from ys.fleet.replica import Replica
from ys.fleet.trust import still_in_force
from ys.store import entries, outbox, schedule_state, shared
from ys.store.daemon_lock import wake_daemon
from ys.store.shared import SCOPES, Device
from ys.system.files import write_atomically
from ys.text import did_you_mean, plural, quoted

_MOST_TAGS = 32


class Inviter(NamedTuple):
    """Who signs an invitation, and for which fleet."""

    fleet: str
    founder: str
    id: str
    key: str
    server: Server


def new_id() -> str:
    """Make up an id for a device. Its name may be used again once it is gone, and its id never is."""
    return os.urandom(6).hex()


def valid_name(typed: str) -> str:
    """Return a device's name in lower case, or raise BadValue."""
    if (name := device_name(typed)) in ("any", "cloud"):
        raise BadValue(
            f"{quoted(name)} has a meaning of its own after {option_name('on')}.",
            "Choose another name.",
            option="name",
        )
    return name


def require_no_fleet(session: Session) -> None:
    """Raise Conflict if this home is in a fleet."""
    refuse_agent()
    if session.in_fleet:
        raise Conflict("This device is in a fleet already.", "To join another, first: ys fleet leave")


def invite(session: Session, name: str, scopes: Sequence[str], tags: Sequence[str]) -> Invitation:
    """Make an invitation, which works once and within a day."""
    refuse_agent()
    name, tags = valid_name(name), sorted({device_name(tag, "a tag") for tag in tags})
    if len(tags) > _MOST_TAGS:
        raise BadValue(f"A device may have {_MOST_TAGS} tags at most.", option="tag")
    for scope in set(scopes) - set(SCOPES):
        fix = did_you_mean(scope, SCOPES).strip() or f"Use {', '.join(SCOPES)}."
        raise BadValue(f"{option_name('scope')}: {quoted(scope)} is not a scope.", fix, option="scope")
    replica = session.connect()
    me = replica.me
    granted = [scope for scope in SCOPES if scope in (*scopes, "read") or "admin" in scopes]
    inviter = Inviter(me.fleet, me.founder, me.id, me.key, me.server._replace(host=me.address))
    if cluster.is_loopback(me.address):
        fix = f"See {option_name('listen')} of `ys fleet init`."
        session.warn(f"The server is at {inviter.server}, so only a home on this computer can join. {fix}")
    return make_invitation(replica.link, "invite", inviter, new_id(), name, tags, granted)


def make_invitation(
    link: Link,
    function: str,
    inviter: Inviter,
    id: str,
    name: str,
    tags: Sequence[str],
    scopes: Sequence[str],
) -> Invitation:
    """Sign a grant, and have one of the server's functions make its role."""
    key, password = signing.new_key(), secrets.token_urlsafe(24)
    facts = {"id": id, "name": name, "tags": tags, "scopes": scopes}
    grant = {"kind": "grant", "fleet": inviter.fleet, **facts, "key": signing.public_of(key)}
    credentials = {
        "granted": signing.sign(inviter.key, inviter.id, grant),
        "verifier": link.verifier(password),
    }
    made = link.call(function, facts | credentials)
    return Invitation(inviter.fleet, inviter.founder, id, name, key, made["role"], password, inviter.server)


def join(session: Session, token: str) -> None:
    """Join the fleet that a token is for."""
    invitation = read_token(token)
    require_no_fleet(session)
    enrol(session, invitation, signing.new_key(), invitation.server.host)


def enrol(session: Session, invitation: Invitation, key: str, address: str) -> None:
    """Spend an invitation. The new secrets are stored first, so that a lost reply can be asked for again."""
    home = session.home
    home.prepare()
    home.fleet.mkdir(0o700, exist_ok=True)
    unfinished = home.fleet / "joining.json"
    password = secrets.token_urlsafe(24)
    if unfinished.exists() and (earlier := json.loads(unfinished.read_bytes()))[0] == invitation.id:
        _, key, password = earlier
    write_atomically(unfinished, json.dumps([invitation.id, key, password]).encode())
    try:
        link = Link.to(home, invitation.server, invitation.user, invitation.password)
    except NoLogin:
        raise Refused(
            "This invitation has expired, or is of a fleet that is gone.", "Ask for another."
        ) from None
    with closing(link):
        enrolment = {"kind": "enrolment", "fleet": invitation.fleet, "key": signing.public_of(key)}
        request = {
            "enrolment": signing.sign(invitation.key, invitation.id, enrolment),
            "version": __version__,
        }
        user = link.call("join", request | {"verifier": link.verifier(password)})
    with session.writing(wait_for_daemon=False) as ctx:
        _forget_fleet(ctx)  # an earlier one, whose device.json was deleted
    facts = (invitation.fleet, invitation.founder, invitation.id, invitation.name, key, invitation.server)
    membership.save(home, Membership(*facts, user, password, address, os.environ.get("PATH")))
    unfinished.unlink()
    session.in_fleet = True
    session.connect()
    session.daemon_synced = wake_daemon(home)
    session.catch_up()


def revoke(session: Session, name: str) -> list[str]:
    """End a device's membership, or withdraw its invitation. Return the schedules that it had signed last."""
    refuse_agent()
    replica = session.connect()
    devices = [device for device in shared.devices(session.db) if not device.revocation]
    if not (device := next((each for each in devices if each.name == name.lower()), None)):
        if name.isascii() and name.isprintable() and replica.link.call("revoke", {"name": name.lower()}):
            return []
        hint = did_you_mean(name, [each.name for each in devices]).strip() or "See: ys fleet devices"
        raise NotFound(f"There is no device {quoted(name)}.", hint)
    if device.id == replica.me.id:
        raise Refused("That is this very device.", "To take it out: ys fleet leave")
    signed = _revoke(replica, device)
    replica.sync(everything=True)
    _warn_of_orphans(session, devices, device)
    for run in entries.with_status(session.db, Status.RUNNING):
        if run.device == device.name:
            fix = f"ys run cancel {run.id} --abandon"
            session.warn(f"It cannot report the end of its run of {run.name}: {fix}")
    return signed


def _revoke(replica: Replica, device: Device) -> list[str]:
    """Send a signed revocation, and return the names of the schedules that the device had signed last."""
    rows = {row.id: row for row in shared.since(replica.db) if row.revision and not row.refusal}
    signed = {id: shared.definition(replica.db, id) or "" for id in rows}
    kept = still_in_force(device, shared.devices(replica.db), signed.values())
    body = {"kind": "revocation", "fleet": replica.me.fleet, "id": device.id, "kept": kept}
    replica.link.call(
        "revoke", {"id": device.id, "revocation": signing.sign(replica.me.key, replica.me.id, body)}
    )
    return [
        row.name or id
        for id, row in rows.items()
        if row.settings and signing.signer_of(signed[id]) == device.id
    ]


def _warn_of_orphans(session: Session, devices: Sequence[Device], gone: Device) -> None:
    for item in session.schedules.items.values():
        runs_on = item.usable().runs_on if item.is_shared else None
        if [each for each in devices if each.may_run(runs_on)] == [gone]:
            session.warn(f"No other device may run {item.name}. Edit the schedule to name another.")


def leave(session: Session, force: bool) -> str:
    """Take this device out of its fleet, and return its name. With `force`, whatever stands in the way."""
    refuse_agent()
    home, own = session.home, cluster.own(session.home)
    if not (session.in_fleet or shared.has_any(session.db)):
        membership.load(home)  # raises, to say that it is in no fleet
    name = "this device"
    try:
        name = membership.load(home).name
        replica = session.connect()
        devices = [device for device in shared.devices(session.db) if not device.revocation]
        (me,) = (device for device in devices if device.id == replica.me.id)
        if not force:
            _require_nothing_left_behind(session, me, devices, own.owner_url.exists())
        _warn_of_orphans(session, devices, me)
        _revoke(replica, me)
    except Refused as error:
        if not force:
            raise type(error)(error.message, f"To leave all the same, give {option_name('force')}.") from None
        session.warn(f"The fleet has not been told. {error.message}")
    session.in_fleet = False
    with session.writing(wait_for_daemon=False) as ctx:
        shared.set_note(ctx.db, "leaving", True)
    home.membership.unlink(missing_ok=True)
    wake_daemon(home, 5)
    with session.writing() as ctx:
        _forget_fleet(ctx)
    shutil.rmtree(home.moving, ignore_errors=True)
    if own.owner_url.exists():
        with suppress(Refused):
            own.stop()
        session.warn(f"The fleet's server is stopped. Its database is still in {own.folder}.")
    return name


def _forget_fleet(ctx: Context) -> None:
    """Delete this device's copy. What is over stays as history, and a run that is under way here goes on."""
    for row in shared.since(ctx.db):
        if not row.revision or row.is_local:
            continue
        shared.forget_others_runs(ctx.db, row.id)
        for entry in entries.open_entries(ctx.db, row.id):
            if entry.status != Status.RUNNING:  # the fleet has it, and another device may take it
                entries.delete(ctx.db, entry)
        schedule_state.delete(ctx.db, row.id)
        outbox.forget(ctx.db, row.id)
    shared.forget_all(ctx.db)
    outbox.forget(ctx.db, "fleet")


def _require_nothing_left_behind(
    session: Session, me: Device, devices: Sequence[Device], is_server: bool
) -> None:
    others = [device for device in devices if device is not me]
    for status in OPEN:
        for run in entries.with_status(session.db, status):
            if run.device == me.name and current(session.home, run).status == Status.RUNNING:
                raise Conflict(f"Run {run.id} of {run.name} is running here, and its end would be lost.")
    if others and is_server:
        raise Conflict("This device runs the server, which the other devices need.")
    if others and "admin" in me.scopes and not any("admin" in device.scopes for device in others):
        raise Conflict("This is the only device with the scope admin, so none could be invited or revoked.")
    if not others and (names := [item.name for item in session.schedules.items.values() if item.is_shared]):
        lost = plural(len(names), "shared schedule")
        raise Conflict(f"This is the last device, so {lost} would be lost. `--unset on` keeps one.")
