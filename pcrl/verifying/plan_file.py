"""Opens a plan.json, and judges it."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from common.errors import InputError, read_text
from pcrl.verifying.schema import Plan, parse_plan
from pcrl.verifying.verdict import Verdict, judge_plan

MOST_PLAN_BYTES = 512 << 20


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
