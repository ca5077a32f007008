"""Samples, and their tables."""

from statistics import median
from typing import NamedTuple

from tests.bench.rig import heading, row


def _number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def spread(samples, unit):
    """The median, then the range and the number of samples."""
    middle = f"{_number(median(samples))} {unit}".strip()
    if len(samples) == 1:
        return middle
    return f"{middle} ({_number(min(samples))}–{_number(max(samples))}, n={len(samples)})"


class Verdict(NamedTuple):
    measure: str
    target: str
    value: float
    limit: float | None
    """None if it depends on a peer that is absent."""
    unit: str

    @property
    def word(self):
        return "not judged" if self.limit is None else "met" if self.value <= self.limit else "**missed**"


def limit_from(samples, factor=1):
    return median(samples) * factor if samples else None


def table(title, columns, rows):
    print(f"\n### {title}\n")
    heading(*columns)
    for cells in rows:
        row(*cells)


def summary(verdicts):
    def cells(verdict):
        limit = "" if verdict.limit is None else spread([verdict.limit], verdict.unit)
        return verdict.measure, verdict.target, limit, spread([verdict.value], verdict.unit), verdict.word

    table("Targets", ("Measure", "Target", "Limit", "ys", "Result"), map(cells, verdicts))
