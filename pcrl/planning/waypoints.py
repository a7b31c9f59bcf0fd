"""One robot's route as its corners and waits: a CSV table, and a file for Nav2's RViz panel."""

import csv
import io
from math import cos, sin
from typing import NamedTuple

import numpy as np

_DECIMALS = 7  # finer than the verifier's tolerance


class Waypoint(NamedTuple):
    step: int  # at which the robot arrives
    x: float
    y: float
    yaw: float  # in which it leaves; at the end, in which it came
    wait_steps: int  # that it stands here in lockstep
    wait_for: str  # ROBOT@STEP, for each robot that must reach a step before it leaves


def waypoints_of(
    points: np.ndarray, stops: np.ndarray, waits: list[dict[str, int]]
) -> list[Waypoint]:
    """`points` [step, 2] and `stops` [step] are one robot's, and so are the `waits`."""
    arrivals = np.flatnonzero(np.append(True, np.diff(points, axis=0).any(1)))
    needs: dict[int, dict[int, int]] = {}
    for wait in waits:  # in order of their steps, so a later need replaces an earlier one
        visit = int(np.searchsorted(arrivals, wait["step"], side="right")) - 1
        needs.setdefault(visit, {})[wait["for"]] = wait["reached"]
    visits = np.union1d(np.flatnonzero(stops[arrivals]), [*needs, len(arrivals) - 1])
    steps, stays = arrivals[visits], np.diff(arrivals, append=arrivals[-1] + 1)[visits] - 1
    yaws = np.arctan2(*np.diff(points[steps], axis=0).T[::-1])
    yaws = np.append(yaws, yaws[-1] if len(yaws) else 0)
    places, yaws = points[steps].round(_DECIMALS) + 0, yaws.round(_DECIMALS) + 0  # no -0.0
    return [
        Waypoint(
            step, x, y, yaw, stay, " ".join(f"{r}@{s}" for r, s in needs.get(visit, {}).items())
        )
        for visit, step, (x, y), yaw, stay in zip(
            *(column.tolist() for column in (visits, steps, places, yaws, stays)), strict=True
        )
    ]


def as_csv(waypoints: list[Waypoint]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([Waypoint._fields, *waypoints])
    return text.getvalue()


def as_nav2(waypoints: list[Waypoint]) -> str:
    """The panel reads waypoints in file order, and a quaternion with w first."""
    return "waypoints:\n" + "".join(
        f"  waypoint{number}:\n"
        f"    pose: [{point.x:.7f}, {point.y:.7f}, 0.0]\n"
        f"    orientation: [{cos(point.yaw / 2):.7f}, 0.0, 0.0, {sin(point.yaw / 2):.7f}]\n"
        for number, point in enumerate(waypoints)
    )
