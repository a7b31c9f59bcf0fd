"""Small maps and plans, written out without the planner."""

import base64
import io
import itertools
import zlib

import numpy as np
from PIL import Image

MOVES = {"r": (1, 0), "l": (-1, 0), "d": (0, 1), "u": (0, -1), ".": (0, 0)}


def walk(x, y, moves=""):
    path = [[x, y]]
    for move in moves:
        path.append([path[-1][0] + MOVES[move][0], path[-1][1] + MOVES[move][1]])
    return path


def wait(robot, step, other, reached):
    return {"robot": robot, "step": step, "for": other, "reached": reached}


def image_file(pixels, kind="PNG", **options):
    file = io.BytesIO()
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    image.save(file, kind, **options)
    return file.getvalue()


def source(text=None, data=None, resolution=None, path=None):
    image = data and base64.b64encode(zlib.compress(data)).decode()
    return {"path": path, "text": text, "image": image, "resolution": resolution}


def ros(pixels, resolution=0.1, origin=(0, 0, 0), **keys):
    keys = {"negate": 0, "occupied_thresh": 0.65, "free_thresh": 0.25, **keys}
    keys |= {"image": "floor.png", "resolution": resolution, "origin": list(origin)}
    return source("".join(f"{key}: {value}\n" for key, value in keys.items()), image_file(pixels))


def white(height, width):
    return np.full((height, width), 254, np.uint8)


def plan(floor, *paths, **changes):
    return {
        "format": 1,
        "makespan": len(paths[0]) - 1,
        "lower_bound": 0,
        "unreachable_cells": 0,
        "allow_sharing": False,
        "robots": list(range(len(paths))),
        "paths": list(paths),
        "homes": [None] * len(paths),
        "waits": [],
        "driven": [],
        "blocked": [],
        "map": source(floor) if isinstance(floor, str) else floor,
        "keepout": None,
        "grey_is_free": False,
        "grid": None,
    } | changes


def metric_plan(pixels, *paths, pitch=0.5, radius=0.2, shifted=(), **changes):
    """On pixels of 0.1 m, with the cells' squares laid from the picture's top left corner."""
    height, width = np.divide(pixels.shape, 10).tolist()
    grid = {
        "origin": [pitch / 2, height - pitch / 2],
        "yaw": 0,
        "pitch": pitch,
        "columns": round(width / pitch),
        "rows": round(height / pitch),
        "radius": radius,
        "shifted": list(shifted),
    }
    return plan(ros(pixels), *paths, grid=grid, **changes)


def move_pairs(paths, touch):
    """Every (robot, move, other robot, its move) that `touch` says could meet."""
    moves = [(r, s, path[s : s + 2]) for r, path in enumerate(paths) for s in range(len(path) - 1)]
    return [
        (robot, step, other, its_step)
        for (robot, step, way), (other, its_step, its_way) in itertools.permutations(moves, 2)
        if robot != other and touch(way, its_way)
    ]
