"""What a plan has to do, from a user's flags or from a part-done plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from actors.conventions.routes.bookings import Nearness
from actors.conventions.routes.graph import NONE, Job, job_of
from common.errors import InputError
from common.process import log
from pcrl.planning.clearance import Space
from pcrl.planning.doors import open_passages
from pcrl.planning.edges import add_edge_lanes
from pcrl.planning.lattice import Place, fit_lattice, restored_lattice
from pcrl.planning.options import PlanOptions, ReplanOptions
from pcrl.planning.site import Maps, Site, grid_site, metric_site
from pcrl.planning.sources import read_map, read_ros_map, restored
from pcrl.planning.starts import Point, check_apart, docked, pin, spread_out


@dataclass(frozen=True)
class Mission:
    site: Site
    job: Job
    nearness: Nearness | None  # None if robots may share
    robots: list[int]  # their ids
    unreachable: np.ndarray  # [cell] bool: left to cover, but out of reach
    driven: list[list[list[int]]]  # before this plan


def new_mission(map_name: str, options: PlanOptions) -> Mission:
    keepout = read_ros_map(options.keepout) if options.keepout else None
    maps = Maps(read_map(map_name, options.resolution), keepout, options.grey_is_free)
    given = {f"robot {robot}'s start": point for robot, point in enumerate(options.start)}
    if options.dock:
        given = {"--dock": options.dock}
    elif not given and not options.robots and not len(maps.marks):
        raise InputError("give --robots N, or --start X,Y for each robot")

    if maps.source.is_metric:
        site, cells = _fitted_site(maps, options, given)
    elif options.radius or options.tool_width:
        hint = "; give --resolution" * (maps.source.image is not None)
        raise InputError(f"{map_name} has no scale for --radius or --tool-width{hint}")
    else:
        site = grid_site(maps, [])
        given = given or {f"mark {n} at": tuple(mark) for n, mark in enumerate(maps.marks, 1)}
        cells = np.array([site.cell_at(point, subject) for subject, point in given.items()], int)
    if options.start and not options.allow_sharing:
        check_apart(options.start, 2 * site.space.radius if site.space else 1)

    robots = options.robots or len(cells)
    nearness = None if options.allow_sharing else site.nearness(cells)
    if not len(cells):
        starts = spread_out(site.graph, site.to_cover, nearness, robots)
    else:
        starts = docks = cells[np.arange(robots) % len(cells)]
        if nearness:
            starts = docked(site.graph, nearness, docks)
        if not options.dock and (starts != docks).any():
            log.info("robots that share a mark start around it; --allow-sharing keeps them on it")
    homes = starts if options.return_home else np.full(robots, NONE)
    return _mission(site, starts, homes, nearness, list(range(robots)), [])


def _fitted_site(
    maps: Maps, options: PlanOptions, given: dict[str, Point]
) -> tuple[Site, np.ndarray]:
    """Also returns the cells of the given points."""
    radius, pitch = options.sizes
    if maps.raster.yaw:
        log.warning("the map's origin has a yaw: routes follow it, but Nav2's costmaps ignore it")
    space = Space(maps.raster, maps.keepout, radius)
    lattice = fit_lattice(space, pitch)
    places = [pin(lattice, space, point, subject) for subject, point in given.items()]
    open_passages(lattice, space)
    add_edge_lanes(lattice, space)
    site = metric_site(maps, space, lattice, [])
    return site, site.graph.cells_at(np.array(places, int).reshape(-1, 2))


def resumed_mission(
    plan: dict[str, Any], changed: dict[str, Any], folder: Path, options: ReplanOptions
) -> Mission:
    """`plan` is a verified plan.json from `folder`. `changed` has its newer map or mask, if any."""
    step, ids = options.at, plan["robots"]
    if step is None or step > plan["makespan"]:
        raise InputError(f"give --at STEP, from 0 to the plan's {plan['makespan']}")
    for robot in set(options.drop) - set(ids):
        raise InputError(f"--drop {robot}: the plan has no such robot")
    kept = [index for index, robot in enumerate(ids) if robot not in options.drop]
    if not kept:
        raise InputError("--drop leaves no robot")

    maps = _stored_maps(plan | changed, folder)
    if changed:
        if maps.raster.frame != _stored_maps(plan, folder).raster.frame:
            raise InputError(f"{maps.source.name} has a new size or origin: make a new plan")
        log.info("the %s has changed since the plan, and the new one counts", " and ".join(changed))
    site = _stored_site(plan, maps, options.block)
    robots = [ids[index] for index in kept]
    starts = site.graph.cells_at(np.array([plan["paths"][index][step] for index in kept]))
    for robot in np.array(robots)[starts == NONE]:
        raise InputError(
            f"an obstacle leaves no room for robot {robot}, where it stands at step {step}"
        )
    wishes = [plan["homes"][index] for index in kept]
    homes = site.graph.cells_at(np.array([home or [NONE, NONE] for home in wishes]))
    nearness = None if plan["allow_sharing"] else site.nearness(starts, homes)
    regions = site.graph.regions()
    homes[regions[homes] != regions[starts]] = NONE
    for robot, wish, home in zip(robots, wishes, homes, strict=True):
        if wish and home == NONE:
            log.warning("robot %d can no longer reach its home, and ends elsewhere", robot)
    driven = [*plan["driven"], *(path[: step + 1] for path in plan["paths"])]
    return _mission(site, starts, homes, nearness, robots, driven)


def _stored_maps(plan: dict[str, Any], folder: Path) -> Maps:
    keepout = plan["keepout"] and restored(plan["keepout"], folder)
    return Maps(restored(plan["map"], folder), keepout, plan["grey_is_free"])


def _stored_site(plan: dict[str, Any], maps: Maps, newly_blocked: Sequence[Point]) -> Site:
    def with_blocked(places: list[Place]) -> Site:
        if not (grid := plan["grid"]):
            return grid_site(maps, places)
        space = Space(maps.raster, maps.keepout, grid["radius"])
        return metric_site(maps, space, restored_lattice(grid), places)

    whole = with_blocked([])
    cells = [whole.cell_at(point, "--block") for point in newly_blocked]
    places = [*plan["blocked"], *whole.graph.places[cells].tolist()]
    return with_blocked(list(dict.fromkeys(map(tuple, places)))) if places else whole


def _mission(
    site: Site,
    starts: np.ndarray,
    homes: np.ndarray,
    nearness: Nearness | None,
    robots: list[int],
    driven: list[list[list[int]]],
) -> Mission:
    left = site.to_cover.copy()
    for cells in map(site.graph.cells_at, map(np.array, driven)):
        left[cells[cells != NONE]] = False
    left[starts] = False
    job = job_of(site.graph, left, starts, homes)
    return Mission(site, job, nearness, robots, left & ~job.wanted, driven)
