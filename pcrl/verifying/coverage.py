"""Checks that the plan visits every cell that it can reach, and counts those that it cannot."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from pcrl.verifying.faults import first_few
from pcrl.verifying.floors import GridFloor, MetricFloor
from pcrl.verifying.routes import Routes


@dataclass(frozen=True)
class Coverage:
    """Flags by [row, column]."""

    due: np.ndarray  # to cover, and reachable or already driven
    missed: np.ndarray
    unreachable: np.ndarray  # surely so
    most_unreachable: int  # with the cells on the borderline

    def faults(self, floor: GridFloor | MetricFloor) -> list[str]:
        cells = np.flatnonzero(self.missed)
        lines = (f"no robot visits {floor.name(cell)}, which can be reached" for cell in cells)
        return first_few(lines, len(cells), "cells that no robot visits")

    def nearest_count(self, claimed: int) -> int:
        """The count of unreachable cells that is nearest to the claim and could be true."""
        return min(max(claimed, int(self.unreachable.sum())), self.most_unreachable)


def measure_coverage(routes: Routes, floor: GridFloor | MetricFloor) -> Coverage:
    """On a metric floor, what is sure needs a little more than the radius, and what may be less."""
    on_path, driven = np.zeros((2, floor.rows, floor.columns), bool)
    on_path.flat[routes.cells] = True
    for stretch in routes.driven:
        driven.flat[stretch] = True

    starts = routes.cells[:, 0]
    if isinstance(floor, GridFloor):
        surely_due = maybe_due = floor.to_cover
        surely_reached = maybe_reached = _connected(floor.layout(), starts)
    else:
        strict, lenient = floor.layouts()
        surely_due, maybe_due = strict[::2, ::2], lenient[::2, ::2]
        maybe_reached = _connected(lenient, starts)
        # A borderline start or door is no excuse for what lies beyond, once a path has passed it.
        passed = on_path & maybe_reached
        surely_reached = _connected(strict, np.flatnonzero(passed)) | passed
    due = maybe_due & (surely_reached | driven)
    unreachable = surely_due & ~maybe_reached & ~driven
    return Coverage(due, due & ~on_path & ~driven, unreachable, int((maybe_due & ~due).sum()))


def _connected(layout: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    labels = ndimage.label(layout)[0][::2, ::2]
    return np.isin(labels, labels.flat[seeds]) & (labels > 0)


def largest_pieces(flags: np.ndarray, most: int) -> list[tuple[int, complex]]:
    """The sizes of the largest 4-connected pieces, each with a column + i * row inside it."""
    labels, _ = ndimage.label(flags)
    sizes = np.bincount(labels[flags], minlength=1)[1:]
    largest = np.argsort(-sizes, kind="stable")[:most]
    ranks = np.zeros(len(sizes) + 1, np.uint8)
    ranks[largest + 1] = np.arange(1, len(largest) + 1)
    ranked, pieces = ranks[labels], []
    for rank, (rows, _) in enumerate(ndimage.find_objects(ranked)):
        row = (rows.start + rows.stop) // 2
        columns = np.flatnonzero(ranked[row] == rank + 1)
        pieces.append((int(sizes[largest[rank]]), complex(columns[len(columns) // 2], row)))
    return pieces
