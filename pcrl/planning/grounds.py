"""A plan, or a map that only the planner reads, as the ground of a fleet."""

import os
from pathlib import Path

import numpy as np

from actors.envs.graph import NONE, Routes
from actors.envs.ground import Ground
from common.errors import InputError
from common.maps import PICTURES, ROS_MAPS
from common.process import log
from pcrl.planning.missions import Mission, new_mission
from pcrl.planning.options import PlanOptions, ReplanOptions
from pcrl.planning.resuming import reopened


def _ground(mission: Mission) -> Ground:
    assert mission.nearness
    job, unreachable = mission.job, int(np.count_nonzero(mission.unreachable))
    return Ground(job.graph, mission.nearness, job.wanted, len(job.starts), None, unreachable)


def planned_ground(path: Path) -> tuple[Ground, Mission]:
    """With the plan's starts, and its paths as the first routes."""
    mission, stored = reopened(path, ReplanOptions.model_validate({"at": [0]}))
    if mission.nearness is None:
        raise InputError(f"{stored.path} was made with --allow-sharing, and a fleet keeps apart")
    if (mission.job.homes != NONE).any():
        log.warning("the fleet stops when the floor is covered, and does not return home")
    ground, wanted = _ground(mission), mission.job.wanted
    ground.starts = mission.job.starts
    in_time = ground.graph.cells_at(np.array(stored.document["paths"])).T.ravel()
    cells, arrivals = np.unique(in_time, return_index=True)
    arrivals = np.sort(arrivals[(cells != NONE) & wanted[cells]])
    robots, regions = arrivals % ground.robots, ground.graph.regions()
    # An edited map may have gained floor, or a wall between a robot and its route.
    are_in_reach = regions[in_time[arrivals]] == regions[ground.starts[robots]]
    if np.count_nonzero(are_in_reach) == np.count_nonzero(wanted):
        by_robot = in_time[arrivals[robots.argsort(kind="stable")]]
        ground.routes = Routes(by_robot, np.bincount(robots, minlength=ground.robots))
    return ground, mission


def ground_named(name: str, robots: int | None, must_be_that_many: bool) -> Ground:
    """A plan has a team of its own. On a map, each episode draws the starts."""
    if name.lower().endswith((*ROS_MAPS, *PICTURES)):
        mission = new_mission(name, PlanOptions(robots=robots))
        ground = _ground(mission)
        ground.to_cover[mission.job.starts] = True
        return ground
    ground = planned_ground(Path(os.path.expanduser(name)))[0]  # noqa: PTH111 (never raises)
    if must_be_that_many and robots != ground.robots:
        raise InputError(f"env.robots: the plan has {ground.robots} robots")
    return ground
