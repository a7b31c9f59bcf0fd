"""What the experiments train. Experiments that need the same case share its runs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from common.config import Config
from common.config_files import load_config, overlay

# At this slip `nearest` averages 24.5 steps on fleet-18, as the paper's heuristic did on its map.
SLIP = 0.444
NOISE = 0.2
TEAMS = (2, 4, 6, 8, 12, 18)
LARGEST_DQN_TEAM = 8  # from 11 robots on, its last layer passes 1 GiB
FOVS = (0.0, 0.3, 0.5, 1.0)
EVERY_FOV = tuple(tenths / 10 for tenths in range(11))
DISCOUNT = 0.5  # in Theorem 3. Nearer to 1, the two paths' returns differ too little to learn


class Budget(NamedTuple):
    steps: int
    rate: float  # steps a second on one core, roughly; only the listed cost reads it
    episodes: int = 1  # in an evaluation; one is enough where nothing is random
    seeds: int = 3
    is_usual: bool = True  # or else trained only with --every-paper-run


def _paper(steps: int, rate: float, episodes: int = 1, is_usual: bool = True) -> Budget:
    return Budget(steps, rate, episodes, 1, is_usual)


@dataclass(frozen=True)
class Case:
    """Changes to a preset and to its -paper twin. A twin without a budget is not trained."""

    name: str
    preset: str
    default: Budget | None
    paper: Budget | None = None
    changes: Mapping[str, Any] = field(default_factory=dict)
    widths: tuple[int, int] | None = None  # by default and in the twin, if not the presets' own
    convention: Case | None = None  # whose run of the same seed is frozen as the planner
    paper_episodes: int | None = None  # the paper's own budget, where it is not the preset's

    def varied(self, suffix: str, changes: Mapping[str, Any], **fields: Any) -> Case:
        changes = {**self.changes, **changes}
        return replace(self, name=f"{self.name}-{suffix}", changes=changes, **fields)

    def config(self, is_paper: bool) -> Config:
        width = {"network.width": self.widths[is_paper]} if self.widths else {}
        return overlay(load_config(self.preset + "-paper" * is_paper), {**self.changes, **width})


# The one twin that is cheap enough to train for the paper's own 900 episodes.
TABLE_1 = Case("table-1", "table-1", Budget(300_000, 10_000), _paper(23_000, 30))
OPEN_10 = Case("open-10", "open-10", Budget(400_000, 10_000), _paper(4000, 30))
OPEN_10_DQN = OPEN_10.varied("dqn", {"algo": "dqn"}, paper=_paper(4000, 100))
FLEET = Case("fleet-18", "fleet-18", Budget(200_000, 3000), _paper(1000, 4))
SLIPPING = FLEET.varied(
    "slip", {"env.slip": SLIP}, default=Budget(300_000, 3000, 1000), paper=_paper(1000, 4, 30)
)
PONG = Case("pong", "pong", Budget(600_000, 20_000, 52), _paper(6000, 130, 52))
# As in the paper, it has about as many parameters as PCRL.
PONG_DQN = PONG.varied("dqn", {"algo": "dqn"}, paper=_paper(6000, 200, 52), widths=(178, 1024))
PIXELS = Case("pong-pixels", "pong-pixels", Budget(900_000, 7000, 52, 1), _paper(4000, 80, 52))

# Each preset's -paper twin with the auxiliary loss that the paper did not choose for it.
OTHER_LOSSES = {
    "type2": TABLE_1.varied("type2", {"learning.auxiliary_loss": "type2"}, default=None),
    "type1": PONG.varied("type1", {"learning.auxiliary_loss": "type1"}, default=None),
}

_LINE = Case("line", "table-1", Budget(40_000, 15_000), changes={"env.map": ".R..\n"})
_UNPENALIZED = {"learning.gamma": DISCOUNT, "learning.reward_offset": 0.5}
THEOREM_3 = {
    "discounted": _LINE.varied("discounted", _UNPENALIZED | {"network.tie_tolerance": 0.02}),
    "penalized": _LINE,
}


def team(robots: int, algo: str) -> Case | None:
    """On open-10, with equal steps for every size. None where the DQN would be too large."""
    if algo == "dqn" and robots > LARGEST_DQN_TEAM:
        return None
    rate = 45_000 / (robots + 2) if algo == "pcrl" else 4e6 / (400 + 4**robots)
    paper_rate = 70 / robots if algo == "pcrl" else 1e5 / (1000 + 4**robots / 2)
    return Case(
        f"open-10-{algo}-{robots}-robots",
        "open-10",
        Budget(40_000, rate, seeds=1 if (algo, robots) == ("dqn", LARGEST_DQN_TEAM) else 3),
        _paper(500, paper_rate, is_usual=robots in (2, 6, 12, 18)),
        {"algo": algo, "env.robots": robots},
        paper_episodes=min(40_000, 5000 * robots),
    )


_BY_ID, _PLAIN = {"env.priority": "id"}, {"network.tie_tolerance": 0, "explore.tie_tolerance": 0}
# Only table-1 has a tolerance wide enough to change a choice, so only there can it be taken away.
ABLATIONS = {
    "table-1": {
        "by position, consistent argmax": TABLE_1,
        "by position, plain argmax": TABLE_1.varied("plain", _PLAIN, paper=None),
        "by id, consistent argmax": TABLE_1.varied("id", _BY_ID, paper=None),
        "by id, plain argmax": TABLE_1.varied("id-plain", _BY_ID | _PLAIN, paper=None),
    },
    "fleet-18": {"by position": FLEET, "by id": FLEET.varied("id", _BY_ID, paper=None)},
}


def spread(fov: float, convention: str = "none", noise: float = 0.0) -> Case:
    """On the report's dynamics, so that the scores are on its scale."""
    changes = {"env.dynamics": "report", "env.fov": fov, "env.noise": noise}
    is_frozen, is_published = convention == "frozen", not noise and fov in (0, 0.3, 0.5, math.inf)
    return Case(
        f"spread-fov-{fov:g}-{convention}" + "-noise" * bool(noise),
        "spread" if convention == "none" else "spread-ep",
        Budget(800_000, 70_000 if convention == "none" else 50_000, 1000),
        _paper(300_000, 1100, 1000, is_usual=is_published),
        changes if is_frozen else changes | {"env.convention": convention},
        convention=spread(math.inf) if is_frozen else None,
    )


FIVE_CASES = {
    "1: no sensing": spread(0),
    "2: fov 0.3": spread(0.3),
    "2: fov 0.5": spread(0.5),
    "3: perfect sensing": spread(math.inf),
    "4: fov 0.3, priors": spread(0.3, "assignment"),
    "4: fov 0.5, priors": spread(0.5, "assignment"),
    "5: no sensing, priors": spread(0, "assignment"),
}
CONVENTIONS = {name: spread(0, name) for name in ("assignment", "cbs", "frozen")}
