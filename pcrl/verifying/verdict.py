"""Runs every check on a plan, and words what it covers."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pcrl.verifying.areas import Areas, measure_areas
from pcrl.verifying.coverage import largest_pieces, measure_coverage
from pcrl.verifying.faults import MOST_SHOWN, counted, in_metres
from pcrl.verifying.floors import GridFloor, MetricFloor, build_floor
from pcrl.verifying.routes import read_routes, separation_faults, wall_faults
from pcrl.verifying.schema import Plan, parse_plan
from pcrl.verifying.waits import wait_faults

__all__ = ["Areas", "Verdict", "judge", "judge_plan"]

_LEAST_AREA_LISTED = 0.1  # m²; every corner of a room leaves a speck


@dataclass(frozen=True)
class Verdict:
    """A plan holds if it has no faults. One that leaves the grid is not measured."""

    faults: list[str]
    cells: int = 0  # to cover, and reachable or already driven
    areas: Areas | None = None
    missed_cells: int = 0
    unreachable_cells: int = 0
    cell_pieces: list[tuple[int, complex]] = field(default_factory=list)  # unreachable ones

    def coverage_lines(self) -> list[str]:
        covered = self.cells - self.missed_cells
        lines = [f"Covers {covered:,} of {counted(self.cells, 'reachable cell')}."]
        if (areas := self.areas) is None:
            if not self.unreachable_cells:
                return [*lines, "No cell is out of reach."]
            pieces = [
                f"{counted(size, 'cell')} at ({cell.real:.0f}, {cell.imag:.0f})"
                for size, cell in self.cell_pieces
            ]
            return [
                *lines,
                _listed(f"Unreachable: {counted(self.unreachable_cells, 'cell')}", pieces),
            ]

        share = areas.covered / areas.floor if areas.floor else 0
        lines.append(
            f"That is {_area(areas.covered)} of {_area(areas.floor)} of floor ({share:.1%})."
        )
        if areas.missed:
            lines.append(f"Missed: {_area(areas.missed)} that a robot could reach off its route.")
        if areas.unreachable:
            pieces = [
                f"{_area(size)} at {in_metres(complex(x, y))}"
                for size, x, y in areas.pieces
                if size >= _LEAST_AREA_LISTED
            ]
            lines.append(_listed(f"Unreachable: {_area(areas.unreachable)}", pieces))
        if self.unreachable_cells:
            pieces = [
                f"{counted(size, 'cell')} at {in_metres(at)}" for size, at in self.cell_pieces
            ]
            cut_off = counted(self.unreachable_cells, "cell")
            lines.append(_listed(f"Cut off from the routes: {cut_off} of the grid", pieces))
        return lines


def _area(square_metres: float) -> str:
    return f"{square_metres:.2g} m²" if square_metres < 0.1 else f"{square_metres:,.2f} m²"


def _listed(amount: str, pieces: list[str]) -> str:
    largest = f" Largest: {'; '.join(pieces[:MOST_SHOWN])}." if pieces else ""
    return f"{amount}.{largest}"


def judge(document: dict[str, Any]) -> Verdict:
    """Checks plan.json, as json.loads gives it, against the map that it embeds."""
    return judge_plan(parse_plan(document))


def judge_plan(plan: Plan, check_count: bool = True) -> Verdict:
    """`check_count`: whether the plan's count of unreachable cells is meant for this very map."""
    floor = build_floor(plan)
    routes, faults = read_routes(plan, floor)
    if isinstance(floor, MetricFloor):
        if far := floor.shift_faults():
            return Verdict(faults + far)
        faults += floor.span_faults()
    if routes is None:
        return Verdict(faults)

    faults += wall_faults(routes, floor)
    if not plan.allow_sharing:
        faults += separation_faults(routes, floor) + wait_faults(plan.waits, routes, floor)
    coverage = measure_coverage(routes, floor)
    faults += coverage.faults(floor)
    unreachable = coverage.nearest_count(plan.unreachable_cells)
    if check_count and unreachable != plan.unreachable_cells:
        claim = counted(plan.unreachable_cells, "unreachable cell")
        faults.append(f"the plan counts {claim}, but the map has {unreachable:,}")

    cells, missed = int(coverage.due.sum()), int(coverage.missed.sum())
    pieces = largest_pieces(coverage.unreachable, MOST_SHOWN)
    if isinstance(floor, GridFloor):
        return Verdict(faults, cells, None, missed, unreachable, pieces)
    pieces = [(size, complex(floor.frame.to_map(np.array(cell)))) for size, cell in pieces]
    return Verdict(faults, cells, measure_areas(routes, floor), missed, unreachable, pieces)
