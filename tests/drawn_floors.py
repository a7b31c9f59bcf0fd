"""Small floors for the planner, and ways to plan them in the working folder."""

import csv
import json
from pathlib import Path

import numpy as np
from PIL import Image

from pcrl.planning.command import plan

KEYS = "resolution: 0.05\nnegate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.25\n"
CORRIDOR = "@@@@@@....\n..........\n@@@@@@....\n"


def room(width, height):
    """Pixels of 0.05 m. The floor has this size in metres, inside walls of 0.1 m."""
    return np.pad(np.full((round(height * 20), round(width * 20)), 254, np.uint8), 2)


def two_rooms():
    """Each 2 m square, with a door of 0.5 m in the wall between them."""
    pixels = room(4.1, 2)
    pixels[:, 42:44] = 0
    pixels[13:23, 42:44] = 254
    return pixels


def ros(pixels, name="map", origin=(0, 0, 0), keys=KEYS):
    Image.fromarray(pixels).save(f"{name}.pgm")
    Path(f"{name}.yaml").write_text(f"image: {name}.pgm\norigin: {list(origin)}\n{keys}")
    return f"{name}.yaml"


def grid(text):
    Path("floor.txt").write_text(text)
    return "floor.txt"


def planned(source, flags, out="out", command=plan):
    assert command([source, *flags.split(), "--iterations", "10", "--out", out], "pcrl") == 0
    return json.loads(Path(out, "plan.json").read_text())


def table(robot, out="out"):
    with Path(out, f"robot-{robot}.csv").open() as file:
        return list(csv.DictReader(file))


def points(robot, out="out"):
    return np.array([[float(row["x"]), float(row["y"])] for row in table(robot, out)])
