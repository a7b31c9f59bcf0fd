"""Reads floor maps: task files and MovingAI maps."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from common.env_config import MAX_ROBOTS
from common.errors import InputError, near_match
from common.files import read_text

TASKS = {path.stem: path for path in sorted((Path(__file__).parent / "tasks").glob("*.txt"))}
ROS_MAPS = (".yaml", ".yml")
PICTURES = (".png", ".pgm", ".pbm", ".ppm", ".bmp", ".jpg", ".jpeg")
MAX_SIDE = 2048
MAX_MAP_BYTES = 16 << 20

# Swamp can be entered from ordinary ground; trees and water cannot.
_MOVINGAI_CELLS = str.maketrans("GSOTW", "..@@@")
_MOVINGAI_HEADER = re.compile(r"type \S+ height (\d{1,9}) width (\d{1,9}) map", re.IGNORECASE)


@dataclass(frozen=True)
class FloorMap:
    reference: str  # a built-in task's name, or else the map as a task file's text
    walls: np.ndarray  # [row, column] bool
    to_cover: np.ndarray  # [row, column] bool
    starts: np.ndarray  # [robot, (row, column)], in reading order


def is_for_the_planner(source: str) -> bool:
    """Whether it names a ROS map, a picture, or a plan's file or folder."""
    has_plan = os.path.isfile(os.path.expanduser(f"{source}/plan.json"))  # noqa: PTH111, PTH113
    return has_plan or source.lower().endswith((*ROS_MAPS, *PICTURES, ".json"))


def load_map(source: str, folder: Path = Path()) -> FloorMap:
    """A built-in task, a map's own text (it has a newline), or a path from `folder`."""
    if "\n" in source:
        return parse_map(source, "env.map")
    if source in TASKS:
        return parse_map(TASKS[source].read_text(encoding="utf-8"), source, reference=source)
    # Unlike pathlib's, these two take any text without raising.
    path = folder / os.path.expanduser(source)  # noqa: PTH111
    if not os.path.exists(path):  # noqa: PTH110
        raise InputError(f"env.map: no file or built-in task {path}{near_match(source, TASKS)}")
    if is_for_the_planner(str(path)):
        raise InputError(f"env.map: {path}: a ROS map, picture or plan is for pcrl eval floors")
    return parse_map(read_text(path, MAX_MAP_BYTES), str(path))


def parse_map(text: str, name: str, reference: str = "") -> FloorMap:
    rows = [row for line in text.split("\n") if (row := line.strip())]
    movingai = bool(rows) and rows[0].lower().startswith("type")
    if movingai:
        rows = _movingai_rows(rows, name)
    _check_grid(rows, name, allowed=".GS@OTW" if movingai else ".-@R123456789")
    rows = [row.upper().translate(_MOVINGAI_CELLS).replace("1", "R") for row in rows]

    cells = np.frombuffer("".join(rows).encode(), np.uint8).reshape(len(rows), -1)
    robots = np.zeros(256, np.uint8)
    robots[list(b"R23456789")] = range(1, 10)
    counts = robots[cells]
    if counts.sum() > MAX_ROBOTS:
        raise InputError(f"{name}: {counts.sum()} robots are over the limit of {MAX_ROBOTS}")
    to_cover = cells == ord(".")
    if not to_cover.any():
        raise InputError(f"{name}: no cell to cover ('.')")
    starts = np.repeat(np.argwhere(counts), counts[counts > 0], axis=0)
    return FloorMap(reference or "\n".join(rows) + "\n", cells == ord("@"), to_cover, starts)


def _movingai_rows(lines: list[str], name: str) -> list[str]:
    header = _MOVINGAI_HEADER.fullmatch(" ".join(" ".join(lines[:4]).split()))
    if not header:
        raise InputError(f"{name}: a MovingAI header is the lines type, height H, width W, map")
    height, width, rows = int(header[1]), int(header[2]), lines[4:]
    if len(rows) != height:
        raise InputError(f"{name}: {len(rows)} rows, but the header says height {height}")
    if rows and len(rows[0]) != width:
        raise InputError(f"{name}: row 1 has {len(rows[0])} columns, but the header says {width}")
    return rows


def _check_grid(rows: list[str], name: str, allowed: str) -> None:
    if not rows:
        raise InputError(f"{name}: the map is empty")
    width = len(rows[0])
    if max(len(rows), width) > MAX_SIDE:
        raise InputError(f"{name}: {width} by {len(rows)} is over the limit of {MAX_SIDE} a side")
    unknown = re.compile(f"[^{re.escape(allowed + allowed.lower())}]")
    for number, row in enumerate(rows, 1):
        if found := unknown.search(row):
            raise InputError(
                f"{name}: row {number}, column {found.start() + 1}: "
                f"{found[0]!r} is none of {' '.join(allowed)}"
            )
        if len(row) != width:
            raise InputError(
                f"{name}: row {number}, column {min(len(row), width) + 1}: "
                f"the row has {len(row)} columns, but row 1 has {width}"
            )
