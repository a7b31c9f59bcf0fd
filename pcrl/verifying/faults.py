"""Words the faults of one kind: the first few, and a count of the rest."""

from collections.abc import Iterable
from itertools import islice

MOST_SHOWN = 3


def first_few(lines: Iterable[str], count: int, kind: str) -> list[str]:
    """`lines` may be lazy: only those shown are made."""
    rest = [f"{kind}: {count - MOST_SHOWN:,} more"] if count > MOST_SHOWN else []
    return [*islice(lines, MOST_SHOWN), *rest]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_metres(point: complex) -> str:
    x, y = (round(value, 2) + 0.0 for value in (point.real, point.imag))  # never "-0.00"
    return f"({x:.2f}, {y:.2f}) m"
