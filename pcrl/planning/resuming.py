"""What is left to do of a part-done plan."""

from pathlib import Path
from typing import Any

import numpy as np

from actors.envs.graph import NONE
from common.errors import InputError
from common.process import log
from pcrl.planning.clearance import Space
from pcrl.planning.lattice import Lattice, Place, restored_lattice
from pcrl.planning.missions import Mission, mission_of, shift_cells
from pcrl.planning.options import ReplanOptions
from pcrl.planning.site import Maps, Site, grid_site, metric_site
from pcrl.planning.sources import read_ros_map, restored
from pcrl.planning.starts import touching
from pcrl.verifying.plan_file import StoredPlan, changed_sources, read_plan

Plan = dict[str, Any]  # a verified plan.json
Cells = list[list[int]]


def reopened(path: Path, options: ReplanOptions) -> tuple[Mission, StoredPlan]:
    """What is left of the plan in this file or folder, on its map as that is now."""
    stored = read_plan(path)
    if stored.verdict.faults:
        raise InputError(f"{stored.path} does not hold: {stored.verdict.faults[0]}")
    changed = changed_sources(stored.plan, stored.path.parent)
    present = {key: source.model_dump() for key, source in changed.items()}
    return _resumed_mission(stored.document, present, stored.path.parent, options), stored


def _resumed_mission(plan: Plan, changed: Plan, folder: Path, options: ReplanOptions) -> Mission:
    """`plan` lies in `folder`. `changed` has its map or mask where the files are now others."""
    done = _paths_done(plan, options)
    kept = [index for index, robot in enumerate(plan["robots"]) if robot not in options.drop]
    if not kept:
        raise InputError("--drop leaves no robot")
    robots, wishes = ([plan[key][index] for index in kept] for key in ("robots", "homes"))
    places = [done[index][-1] for index in kept]

    for key in changed:
        log.info("the %s has changed since the plan, and the new one counts", key)
    if options.keepout:
        changed = changed | {"keepout": read_ros_map(options.keepout).stored(folder)}
    driven = [*plan["driven"], *done]
    site = _present_site(plan, changed, folder, options, [*places, *filter(None, wishes)], driven)
    starts = site.graph.cells_at(np.array(places))
    if (starts == NONE).any():
        robot = robots[(starts == NONE).argmax()]
        raise InputError(f"an obstacle leaves no room for robot {robot}, where it stands")
    if not plan["allow_sharing"] and (pairs := touching(site.points[starts], site.radius)):
        one, other = pairs[0]
        raise InputError(
            f"--at: robots {robots[one]} and {robots[other]} would touch at these steps"
        )

    homes = site.graph.cells_at(np.array([home or [NONE, NONE] for home in wishes]))
    nearness = None if plan["allow_sharing"] else site.nearness(starts, homes)
    regions = site.graph.regions()
    homes[regions[homes] != regions[starts]] = NONE
    for robot, wish, home in zip(robots, wishes, homes, strict=True):
        if wish and home == NONE:
            log.warning("robot %d can no longer reach its home, and ends elsewhere", robot)
    return mission_of(site, starts, homes, nearness, robots, driven)


def _paths_done(plan: Plan, options: ReplanOptions) -> list[Cells]:
    steps = dict(options.at)  # by robot, and under None for the rest
    if unknown := {*steps, *options.drop} - {None, *plan["robots"]}:
        raise InputError(f"the plan has no such robot: {unknown.pop()}")
    if len(steps) < len(options.at):
        raise InputError("--at is given twice for the same robots")
    reached = [steps.get(robot, steps.get(None, -1)) for robot in plan["robots"]]
    if not 0 <= min(reached) <= max(reached) <= plan["makespan"]:
        raise InputError(f"give --at STEP, from 0 to the plan's {plan['makespan']}")
    return [path[: step + 1] for path, step in zip(plan["paths"], reached, strict=True)]


def _maps(plan: Plan, folder: Path) -> Maps:
    keepout = plan["keepout"] and restored(plan["keepout"], folder)
    return Maps(restored(plan["map"], folder), keepout, plan["grey_is_free"])


def _present_site(
    plan: Plan,
    changed: Plan,
    folder: Path,
    options: ReplanOptions,
    fixed: Cells,
    driven: list[Cells],
) -> Site:
    """On the plan's own grid. `fixed` are the cells whose points must stay."""
    maps, grid = _maps(plan | changed, folder), plan["grid"]
    lattice: Lattice | None = restored_lattice(grid) if grid else None
    if "map" in changed:
        is_in_place = maps.raster.frame == _maps(plan, folder).raster.frame
        if not is_in_place or (lattice and not lattice.spans(maps.raster)):
            raise InputError(f"{maps.source.name} has grown or moved since: make a new plan")
    if lattice and changed:
        # Shifts that nothing rests on yet are made anew, for the present walls.
        used = {(x, y) for cells in driven for x, y in cells if (x, y) in lattice.shifted}
        used |= {(x, y) for x, y in (*fixed, *plan["blocked"])}
        lattice.shifted = {place: lattice.point(place) for place in sorted(used)}
        shift_cells(lattice, Space(maps.raster, maps.keepout, grid["radius"]))

    def with_blocked(places: list[Place]) -> Site:
        if lattice is None:
            return grid_site(maps, places)
        return metric_site(maps, Space(maps.raster, maps.keepout, grid["radius"]), lattice, places)

    whole = with_blocked([])
    cells = [whole.cell_at(point, "--block") for point in options.block]
    for x, y in whole.points[cells] if lattice else ():
        log.info("the blocked cell lies at %.3f,%.3f", x, y)
    places = [*plan["blocked"], *whole.graph.places[cells].tolist()]
    return with_blocked(list(dict.fromkeys(map(tuple, places)))) if places else whole
