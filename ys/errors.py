"""Errors meant for the user. Each message names the cause and, where there is one, the fix."""


class Refused(Exception):
    """What was asked cannot be done as things stand."""

    exit_code = 1


class BadValue(Refused, ValueError):
    """A value is wrong in itself. As a ValueError, it can be raised in a pydantic validator."""

    exit_code = 2
