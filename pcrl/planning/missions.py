"""What a plan has to do, and how a user's flags say it."""

from dataclasses import dataclass

import numpy as np

from actors.envs.graph import NONE, Job, job_of
from actors.envs.nearness import Nearness, docked
from common.errors import InputError
from common.process import log
from pcrl.planning.bridges import bridge_rooms
from pcrl.planning.clearance import Space
from pcrl.planning.doors import open_passages
from pcrl.planning.edges import add_edge_lanes
from pcrl.planning.lattice import Lattice, fit_lattice
from pcrl.planning.options import PlanOptions
from pcrl.planning.site import Maps, Site, grid_site, metric_site
from pcrl.planning.sources import read_map, read_ros_map
from pcrl.planning.starts import Point, pin, spread_out, touching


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
    must_keep_apart = options.start and not options.allow_sharing
    if must_keep_apart and (pairs := touching(np.array(options.start), site.radius)):
        robot, other = pairs[0]
        raise InputError(
            f"robots {robot} and {other} would touch at their starts; for a team that starts "
            "together, give --robots N --dock X,Y"
        )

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
    return mission_of(site, starts, homes, nearness, list(range(robots)), [])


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
    shift_cells(lattice, space)
    site = metric_site(maps, space, lattice, [])
    return site, site.graph.cells_at(np.array(places, int).reshape(-1, 2))


def shift_cells(lattice: Lattice, space: Space) -> None:
    """So that the grid reaches all the floor that it can. Cells already shifted stay."""
    open_passages(lattice, space)
    bridge_rooms(lattice, space)
    add_edge_lanes(lattice, space)


def mission_of(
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
