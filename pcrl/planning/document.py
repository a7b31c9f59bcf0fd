"""plan.json, and the summary that is worded from it."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from actors.conventions.routes.planner import Outcome, quarter_turns
from actors.envs.graph import NONE
from common import __version__
from pcrl.planning.missions import Mission
from pcrl.planning.waits import waits_of
from pcrl.verifying.verdict import Verdict

FORMAT = 1
_MOST_ROBOTS_LISTED = 12


def document_of(
    mission: Mission, outcome: Outcome, stops: np.ndarray, folder: Path
) -> dict[str, Any]:
    site, job, paths, ids = mission.site, mission.job, outcome.paths, mission.robots
    places, maps, grid = site.graph.places, site.maps, None
    if site.lattice and site.space:
        grid = site.lattice.stored() | {"radius": site.space.radius}
    waits = waits_of(paths, mission.nearness, stops).tolist() if mission.nearness else []
    return {
        "format": FORMAT,
        "pcrl": __version__,
        "makespan": paths.shape[1] - 1,
        "lower_bound": job.lower_bound(),
        "unreachable_cells": int(np.count_nonzero(mission.unreachable)),
        "summary": {
            "loads": np.count_nonzero(np.diff(paths), axis=1).tolist(),
            "turns": [quarter_turns(places[path]) for path in paths],
        },
        "search": {"seed": outcome.seed, "iterations": outcome.rounds},
        "allow_sharing": mission.nearness is None,
        "robots": ids,
        "homes": [None if home == NONE else places[home].tolist() for home in job.homes],
        "paths": places[paths].tolist(),
        "waits": [
            {"robot": ids[robot], "step": step, "for": ids[other], "reached": reached}
            for robot, step, other, reached in waits
        ],
        "driven": mission.driven,
        "blocked": [list(place) for place in site.blocked],
        "grid": grid,
        "grey_is_free": maps.grey_is_free,
        "map": maps.source.stored(folder),
        "keepout": maps.keepout_source and maps.keepout_source.stored(folder),
    }


def add_measures(document: dict[str, Any], verdict: Verdict) -> None:
    """The verifier measures what is covered, on the original map."""
    document["summary"]["covered_cells"] = verdict.cells
    for name in ("floor", "covered", "missed", "unreachable") if verdict.areas else ():
        document["summary"][f"{name}_m2"] = round(getattr(verdict.areas, name), 4)


def as_json(document: dict[str, Any]) -> str:
    """A line for each key, so that the head of the file can be read."""
    lines = (
        f'"{key}": {json.dumps(value, separators=(",", ":"))}' for key, value in document.items()
    )
    return "{\n" + ",\n".join(lines) + "\n}\n"


def summary_lines(document: dict[str, Any], verdict: Verdict) -> list[str]:
    summary, grid, search = document["summary"], document["grid"], document["search"]
    makespan, bound = document["makespan"], document["lower_bound"]
    ratio = f" ({makespan / bound:.2f} times)" if bound else ""
    lines = [f"Makespan: {makespan:,} steps. Lower bound: {bound:,}{ratio}."]
    if grid:
        turned = f", turned by {np.degrees(grid['yaw']):.1f}°" if grid["yaw"] else ""
        lines.append(f"A step is {grid['pitch']:g} m{turned}. Robot radius: {grid['radius']:g} m.")
    for name, values in (("Moves", summary["loads"]), ("Quarter turns", summary["turns"])):
        each = ", ".join(map(str, values))
        if len(values) > _MOST_ROBOTS_LISTED:
            each = f"{min(values):,} to {max(values):,}"
        lines.append(f"{name} per robot: {each}.")
    lines += verdict.coverage_lines()
    if document["allow_sharing"]:
        lines.append("Verified against the walls. Robots may meet.")
    else:
        lines.append(f"Verified: no collisions, at any speeds. Waits: {len(document['waits']):,}.")
    if search["iterations"] is not None:
        lines.append("To repeat it: --seed {seed} --iterations {iterations}".format_map(search))
    return lines
