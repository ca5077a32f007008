"""ys: a scheduler for people whose computer sleeps."""

__version__ = "0.1.0"
