"""Opens a plan.json, judges it, and looks whether its map files have changed."""

import base64
import json
import os
import zlib
from pathlib import Path
from typing import Any, NamedTuple

from common.errors import InputError
from common.files import read_text
from pcrl.verifying.schema import Plan, Source, parse_plan
from pcrl.verifying.sources import MOST_IMAGE_BYTES, parse_ros, unpack
from pcrl.verifying.verdict import Verdict, judge_plan

MOST_PLAN_BYTES = 512 << 20
MOST_MAP_BYTES = 64 << 20


class StoredPlan(NamedTuple):
    path: Path
    document: dict[str, Any]
    plan: Plan
    verdict: Verdict


def read_plan(path: Path) -> StoredPlan:
    """`path` is the file or its folder."""
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        path /= "plan.json"
    try:
        document = json.loads(read_text(path, MOST_PLAN_BYTES))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None
    try:
        plan = parse_plan(document)
        return StoredPlan(path, document, plan, judge_plan(plan))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def changed_sources(plan: Plan, folder: Path) -> dict[str, Source]:
    """The plan's `map` and `keepout` as their files are now, where that differs."""
    changed = {}
    for key, source in (("map", plan.map), ("keepout", plan.keepout)):
        if source and source.path and (now := _changed(source, folder / source.path)):
            changed[key] = now
    return changed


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
