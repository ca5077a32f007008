"""The launcher, as a daemon of ys 0.1 starts it."""

from ys.keeper import launcher


def main() -> None:
    """Give each run on stdin a keeper of its own, at once."""
    launcher.main(one_by_one=True)
