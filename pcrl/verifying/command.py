"""pcrl verify"""

import base64
import os
import zlib
from pathlib import Path

from common.errors import InputError, read_text
from common.flags import CommandLine
from pcrl.verifying.faults import counted
from pcrl.verifying.plan_file import read_plan
from pcrl.verifying.schema import Plan, Source
from pcrl.verifying.sources import MOST_IMAGE_BYTES, parse_ros, unpack
from pcrl.verifying.verdict import judge_plan

MOST_MAP_BYTES = 64 << 20


def verify(arguments: list[str], program: str) -> int:
    command = CommandLine(program, "Check a plan against its map, apart from the planner.", "PLAN")
    command.add_argument("plan", type=Path, metavar="PLAN", help="a plan.json, or its folder")
    path, _, plan, verdict = read_plan(command.given(arguments)["plan"])

    if verdict.faults:
        print(f"{path} does not hold:", *verdict.faults, sep="\n  ")
        return 1
    if faults := _faults_on_present_files(plan, path.parent):
        print(f"{path} holds on its own copy, but not on the present files:", *faults, sep="\n  ")
        return 1
    team, steps = counted(len(plan.robots), "robot"), counted(plan.makespan, "step")
    print(f"{path} holds: {team}, {steps}, clear of the walls.")
    if plan.allow_sharing:
        print("It lets robots share cells, so collisions are not checked.")
    elif len(plan.robots) > 1:
        print(
            f"No robots collide, in lockstep or at any speeds ({counted(len(plan.waits), 'wait')})."
        )
    print(*verdict.coverage_lines(), sep="\n")
    return 0


def _faults_on_present_files(plan: Plan, folder: Path) -> list[str]:
    changed = {}
    try:
        for key, source in (("map", plan.map), ("keepout", plan.keepout)):
            if source and source.path and (now := _changed(source, folder / source.path)):
                print(f"{folder / source.path} has changed since the plan; checking against both.")
                changed[key] = now
        if not changed:
            return []
        return judge_plan(plan.model_copy(update=changed), check_count=False).faults
    except InputError as error:
        return [str(error)]


def _changed(source: Source, path: Path) -> Source | None:
    """The source as its files are now, if that differs. For a missing file the copy stands."""
    if not _is_file(path):
        return None
    text = None if source.text is None else read_text(path, MOST_MAP_BYTES)
    image = source.image
    if image is not None:
        if text is not None:
            try:
                path = path.parent / parse_ros(text).image
            except InputError as error:
                raise InputError(f"{path} has changed: {error}") from None
        if _is_file(path) and (data := _read_image(path)) != unpack(image):
            image = base64.b64encode(zlib.compress(data, 1)).decode()
    now = source.model_copy(update={"text": text, "image": image})
    return None if now == source else now


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (Path.is_file raises on a name that is too long)


def _read_image(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MOST_IMAGE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
