"""Drives a plan with random delays, obeying only its waits. It needs NumPy and no pcrl.

python execute_plan.py DIR/plan.json --runs 1000

`Traffic` is the part to copy into a fleet manager. The rest simulates robots, and watches them.
"""

import argparse
import heapq
import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np


class Traffic:
    """Ask before every step of a path, and report after it. That includes planned standstills,
    which need take no time."""

    def __init__(self, waits):
        self.needs = defaultdict(list)
        self.waiting = defaultdict(list)
        for wait in waits:
            self.needs[wait["robot"], wait["step"]].append((wait["for"], wait["reached"]))
            self.waiting[wait["for"], wait["reached"]].append(wait["robot"])
        self.restart()

    def restart(self):
        self.progress = defaultdict(int)

    def may_leave(self, robot, step):
        """Whether the robot may start its move from `step` to `step + 1`."""
        needs = self.needs.get((robot, step))
        return not needs or all(self.progress[other] >= reached for other, reached in needs)

    def reached(self, robot, step):
        """Records that the robot has arrived. Returns the robots that should ask again."""
        self.progress[robot] = step
        return self.waiting.get((robot, step), ())


class Delays:
    """Random times for every [robot, move], in units of the fastest move."""

    def __init__(self, moving, random):
        shape = moving.shape
        slowness = random.uniform(1, 2, (len(moving), 1)) * random.uniform(1, 1.5, shape)
        self.driving = slowness * (moving | (random.random(shape) < 0.5))
        mean_stall = random.choice([0, 3, 40], shape, p=[0.968, 0.03, 0.002])
        self.stalled = mean_stall * random.exponential(size=shape)
        self.stall_at = random.uniform(-0.3, 1, shape).clip(0)  # how far along the move
        self.total = self.driving + self.stalled


def drive(traffic, robots, durations):
    """The time at which each [robot, move] starts, or None after a deadlock."""
    traffic.restart()
    durations = dict(zip(robots, durations.tolist(), strict=True))
    starts = {robot: [] for robot in robots}
    arrivals = [(0.0, robot) for robot in sorted(robots)]
    standing = set()
    while arrivals:
        now, arrived = heapq.heappop(arrivals)
        standing.add(arrived)
        for robot in (arrived, *traffic.reached(arrived, len(starts[arrived]))):
            step = len(starts[robot])
            if (
                robot in standing
                and step < len(durations[robot])
                and traffic.may_leave(robot, step)
            ):
                standing.remove(robot)
                starts[robot].append(now)
                heapq.heappush(arrivals, (now + durations[robot][step], robot))
    if any(len(starts[robot]) < len(durations[robot]) for robot in robots):
        return None
    return np.array(list(starts.values()))


def cells_collide(places, starts, delays):
    """Whether two robots ever hold one cell. A moving robot holds the cells at both ends."""
    never = np.full((len(places), 1), np.inf)
    changes = places[:, 1:] != places[:, :-1]
    entered, left = np.hstack([never > 0, changes]), np.hstack([changes, never > 0])
    since = np.hstack([-never, starts])[entered]
    until = np.hstack([starts + delays.total, never])[left]
    cells = places[entered]
    order = np.lexsort((since, cells.real, cells.imag))
    earlier, later = order[:-1], order[1:]
    return ((cells[earlier] == cells[later]) & (since[later] < until[earlier])).any()


def discs_collide(places, starts, delays, radius):
    """Whether two centres are nearer than two radii, in looks at most a third of a move apart."""
    # The corners of each robot's progress over time: it starts, stalls, goes on and arrives.
    stalls = starts + delays.driving * delays.stall_at
    times = np.stack([starts, stalls, stalls + delays.stalled, starts + delays.total], axis=-1)
    stall_places = places[:, :-1] + np.diff(places) * delays.stall_at
    corners = np.stack([places[:, :-1], stall_places, stall_places, places[:, 1:]], axis=-1)
    looks = np.arange(0, times.max(initial=0) + 1, 1 / 3)
    tracks = [
        np.interp(looks, np.append(0, when), np.append(first, where))
        for when, first, where in zip(times, places[:, 0], corners, strict=True)
    ]
    # With the robots sorted by x, only near neighbours in that order can touch.
    points = np.sort(np.transpose(tracks), axis=1)
    least = 2 * radius - 1e-6
    for distance in range(1, len(places)):
        offsets = points[:, distance:] - points[:, :-distance]
        close = offsets.real < least
        if (abs(offsets[close]) < least).any():
            return True
        points = points[close.any(axis=1)]
    return False


def places_of(plan):
    """Each [robot, step] as x + iy: a cell, or on a metric map a point in metres."""
    cells, grid = np.array(plan["paths"]) @ [1, 1j], plan["grid"]
    if grid is None:
        return cells
    points = complex(*grid["origin"]) + grid["pitch"] * np.exp(1j * grid["yaw"]) * cells.conj()
    for column, row, x, y in grid["shifted"]:
        points[cells == complex(column, row)] = complex(x, y)
    return points


def simulate(plan, runs, seed=0, ignore_waits=False):
    """How many runs have a collision, and how many a deadlock."""
    random = np.random.default_rng(seed)
    traffic, places = Traffic([] if ignore_waits else plan["waits"]), places_of(plan)
    collisions = deadlocks = 0
    for _ in range(runs):
        delays = Delays(np.diff(places) != 0, random)
        starts = drive(traffic, plan["robots"], delays.total)
        if starts is None:
            deadlocks += 1
        elif plan["grid"] is None:
            collisions += bool(cells_collide(places, starts, delays))
        else:
            collisions += discs_collide(places, starts, delays, plan["grid"]["radius"])
    return collisions, deadlocks


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("plan", type=Path, help="a plan.json, or its folder")
    parser.add_argument("--runs", type=int, default=1000, help="how often to drive the plan")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the delays")
    parser.add_argument("--ignore-waits", action="store_true", help="show what the waits prevent")
    given = parser.parse_args(arguments)
    if given.runs < 1 or given.seed < 0:
        parser.error("--runs must be at least 1, and --seed at least 0")
    path = given.plan / "plan.json" if given.plan.is_dir() else given.plan
    try:
        plan = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        parser.error(f"{path}: {error}")
    if not isinstance(plan, dict) or plan.get("format") != 1:
        parser.error(f"{path}: not a plan of format 1")
    if plan["allow_sharing"]:
        print("This plan lets robots share cells, so expect collisions.")
    collisions, deadlocks = simulate(plan, given.runs, given.seed, given.ignore_waits)
    print(f"{given.runs} runs: {collisions} with a collision, {deadlocks} with a deadlock")
    return 1 if collisions or deadlocks else 0


if __name__ == "__main__":
    sys.exit(main())
