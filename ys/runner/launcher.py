"""The launcher, under the name that a daemon of ys 0.1 imports."""

from ys.keeper.launcher import main

__all__ = ["main"]
