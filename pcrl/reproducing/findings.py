"""All that tables and figures need of one run, so that they can do without its checkpoints."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from common.config import Config
from common.errors import InputError
from common.schema import flatten
from pcrl.comparing.trial import Point

FINDINGS_FILE = "findings.json"
# The paper's four steps on table-1.
TABLE_1_MOVES = [["up", "left"], ["up", "up"], ["left", "left"], ["left", "down"]]


class Findings(BaseModel):
    format: Literal[1] = 1
    settings: dict[str, Any]
    device: str
    episodes: int  # of training
    curve: list[Point]
    losses: list[tuple[int, float]]  # each with its steps
    lengths: list[list[int]] = []  # with slip: of each episode, halfway and at the end
    gaps: list[float] = []  # along the last network's first episode
    moves: list[list[str]] = []  # on table-1: the last network's own
    table: list[list[list[float]]] = []  # on table-1: Q [state, turn, move] along the paper's moves

    @property
    def halfway(self) -> Point:
        return self.curve[len(self.curve) // 2]

    @property
    def last(self) -> Point:
        return self.curve[-1]


def settings_of(config: Config) -> dict[str, Any]:
    """Without the convention, which a run's name tells, and which may hold a whole network."""
    return flatten(config.model_dump(exclude={"env": {"convention", "frozen"}}))


def read_findings(run: Path, config: Config) -> Findings | None:
    """None until the run is finished."""
    file = run / FINDINGS_FILE
    try:
        findings = Findings.model_validate(json.loads(file.read_bytes()))
    except FileNotFoundError:
        return None
    except ValueError:
        raise InputError(f"{file} is damaged; delete it to score the run again") from None
    for key, value in settings_of(config).items():
        if findings.settings.get(key, value) != value:
            raise InputError(f"{run} was trained with another {key}; choose a new --out")
    return findings
