"""A plan's folder. A new plan replaces an earlier one's files, and no others."""

import json
import os
import tempfile
from pathlib import Path

from common.errors import InputError
from common.files import check_out_folder

PLAN_FILE = "plan.json"
PICTURE_FILE, ANIMATION_FILE, SUMMARY_FILE = "plan.png", "plan.gif", "summary.txt"


def route_files(robot: int) -> tuple[str, str]:
    return f"robot-{robot}.csv", f"robot-{robot}.yaml"


def _files_of(robots: list[int]) -> set[str]:
    routes = (name for robot in robots for name in route_files(robot))
    return {PLAN_FILE, PICTURE_FILE, ANIMATION_FILE, SUMMARY_FILE, *routes}


def _earlier_files(folder: Path) -> set[str]:
    try:
        earlier = json.loads((folder / PLAN_FILE).read_bytes())
        return _files_of([int(robot) for robot in earlier["robots"]]) if earlier["pcrl"] else set()
    except OSError, ValueError, LookupError, TypeError, RecursionError:
        return set()


def check_folder(folder: Path, robots: list[int], inputs: list[Path]) -> None:
    check_out_folder(folder)
    earlier = _earlier_files(folder)
    for file in (folder / name for name in sorted(_files_of(robots) | earlier)):
        if os.path.lexists(file) and (file.name not in earlier or file.is_dir()):
            raise InputError(f"--out {folder}: {file.name} is there already, and is no plan's file")
        if file.exists() and any(one.exists() and file.samefile(one) for one in inputs):
            raise InputError(f"--out {folder}: the plan would replace its own input, {file.name}")


def write_folder(folder: Path, files: dict[str, bytes]) -> None:
    """All is written before anything is replaced, so a full disk leaves the earlier plan whole."""
    folder.mkdir(parents=True, exist_ok=True)
    stale = _earlier_files(folder) - set(files)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as partial:
        for name, content in files.items():
            Path(partial, name).write_bytes(content)
        for name in stale:
            (folder / name).unlink(missing_ok=True)
        for name in files:
            Path(partial, name).replace(folder / name)
