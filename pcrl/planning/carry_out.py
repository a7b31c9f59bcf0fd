"""Plans a mission, has the plan verified, and only then writes it."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from actors.animation.gif import gif_of
from actors.conventions.routes.planner import Outcome, plan_paths
from actors.conventions.routes.separation import Gridlock
from common.errors import InputError, RunError
from pcrl.planning import folder
from pcrl.planning.document import add_measures, as_json, document_of, summary_lines
from pcrl.planning.drawing import Drawing
from pcrl.planning.missions import Mission
from pcrl.planning.options import SharedOptions
from pcrl.planning.waits import stops_of
from pcrl.planning.waypoints import as_csv, as_nav2, waypoints_of
from pcrl.verifying.verdict import judge


def carry_out(mission: Mission, options: SharedOptions, out: Path, inputs: list[Path]) -> int:
    """`inputs` are the files, beside the maps, that the plan must not replace."""
    maps = mission.site.maps
    sources = filter(None, (maps.source, maps.keepout_source))
    folder.check_folder(
        out, mission.robots, [*inputs, *(f for one in sources for f in one.files())]
    )

    outcome = _searched(mission, options)
    points = mission.site.points[outcome.paths]
    stops = stops_of(points)
    document = document_of(mission, outcome, stops, out)
    verdict = judge(document)
    if verdict.faults:
        raise RunError(f"the plan failed its check, so nothing is written: {verdict.faults[0]}")
    add_measures(document, verdict)

    lines, waits = summary_lines(document, verdict), defaultdict(list)
    texts = {folder.PLAN_FILE: as_json(document), folder.SUMMARY_FILE: "\n".join([*lines, ""])}
    for wait in document["waits"]:
        waits[wait["robot"]].append(wait)
        stops[mission.robots.index(wait["for"]), wait["reached"]] = True  # it must report there
    for robot, own_points, own_stops in zip(mission.robots, points, stops, strict=True):
        waypoints = waypoints_of(own_points, own_stops, waits[robot])
        table, nav2 = folder.route_files(robot)
        texts |= {table: as_csv(waypoints), nav2: as_nav2(waypoints)}
    drawing = Drawing(mission, outcome.paths, verdict.areas)
    files = {name: text.encode() for name, text in texts.items()}
    files[folder.PICTURE_FILE] = drawing.picture(lines[0])
    files[folder.ANIMATION_FILE] = gif_of(drawing.frames())
    folder.write_folder(out, files)
    print(*lines, sep="\n")
    print(f"In {out}: plan.json, plan.png, plan.gif, and robot-N.csv and .yaml for each robot")
    return 0


def _searched(mission: Mission, options: SharedOptions) -> Outcome:
    job, rounds = mission.job, options.iterations
    seconds = options.seconds_for(int(job.wanted.sum())) if rounds is None else np.inf
    try:
        return plan_paths(job, mission.nearness, options.seed, rounds, seconds)
    except Gridlock as gridlock:
        advice = "another step" if mission.driven else "starts farther apart"
        raise InputError(
            f"found no way for robot {mission.robots[gridlock.robots[0]]} to pass the others on a "
            f"floor this tight; try another --seed, fewer robots, or {advice}"
        ) from None
