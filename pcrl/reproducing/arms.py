"""A case on one of its two presets, at the size that the user asked for, and its run folders."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from common.config import Config
from common.config_files import overlay
from common.schema import Settings
from learner.options import Device
from pcrl.comparing.trial import Terms, Trial
from pcrl.reproducing import cases
from pcrl.reproducing.cases import Budget, Case

EVALUATION_SEED = 1000
_POINTS = 10
_SECONDS_BESIDE_TRAINING = 4


class ReproduceOptions(Settings):
    out: Path = Field(
        Path("runs/reproduce"), description="The folder. Experiments share the runs in it."
    )
    seeds: int | None = Field(
        None,
        ge=1,
        le=1000,
        description="Seeds for every case: if unset, 3, or 1 where a run is dear.",
    )
    max_steps: int | None = Field(
        None, ge=_POINTS, le=10**12, description="Steps for every run, in place of its own budget."
    )
    paper_scale: float = Field(
        1, ge=0.1, le=10**6, description="Multiplies the steps of the -paper runs."
    )
    presets: Literal["both", "default", "paper"] = Field(
        "both", description="Train only our default presets, or only their -paper twins."
    )
    every_fov: bool = Field(
        False, description="Sweep fov in steps of 0.1, and not only at 0, 0.3, 0.5 and 1."
    )
    every_paper_run: bool = Field(
        False, description="Also train the -paper twins that teams and fov leave out to save time."
    )
    jobs: int | None = Field(None, ge=1, le=1024, description="As for pcrl compare.")
    device: Device = Field("auto", description="As for pcrl train.")

    @property
    def fovs(self) -> tuple[float, ...]:
        return cases.EVERY_FOV if self.every_fov else cases.FOVS


class Arm(NamedTuple):
    case: Case
    is_paper: bool
    budget: Budget
    options: ReproduceOptions

    @property
    def name(self) -> str:
        return self.case.name + "-paper" * self.is_paper

    @property
    def seconds(self) -> float:
        """About what all its seeds take on one core."""
        return self.budget.seeds * (self.budget.steps / self.budget.rate + _SECONDS_BESIDE_TRAINING)

    def run(self, seed: int) -> Path:
        """Other steps make another run: its schedules and snapshots differ from the start."""
        return self.options.out / "runs" / self.name / f"{self.budget.steps}-steps-seed-{seed}"

    @property
    def planner(self) -> Arm | None:
        return arm_of(self.case.convention, self.is_paper, self.options)

    def config(self, seed: int) -> Config:
        """Without the frozen convention, whose run may not exist yet."""
        config = self.case.config(self.is_paper)
        changes = {"seed": seed, "max_steps": self.budget.steps, "actor.validation_episodes": 1}
        if self.is_paper and config.is_central:
            changes["actor.worlds"] = 16  # the LSTM steps these almost as fast as the preset's 4
        return overlay(config, changes)

    def trial(self, seed: int) -> Trial:
        config = self.config(seed)
        if self.planner:
            config = overlay(config, {"env.convention": str(self.planner.run(seed).absolute())})
        terms = Terms(points=_POINTS, episodes=self.budget.episodes, eval_seed=EVALUATION_SEED)
        return Trial(config, terms)


def arm_of(case: Case | None, is_paper: bool, options: ReproduceOptions) -> Arm | None:
    budget = case and (case.paper if is_paper else case.default)
    if not (case and budget) or options.presets == ("default" if is_paper else "paper"):
        return None
    if not (budget.is_usual or options.every_paper_run):
        return None
    steps = round((options.max_steps or budget.steps) * (options.paper_scale if is_paper else 1))
    budget = budget._replace(steps=max(steps, _POINTS), seeds=options.seeds or budget.seeds)
    return Arm(case, is_paper, budget, options)


def arms_of(needed: Iterable[Case | None], options: ReproduceOptions) -> list[Arm]:
    """Each once, however many experiments need it."""
    arms = (arm_of(case, is_paper, options) for case in needed for is_paper in (False, True))
    return list({arm.name: arm for arm in arms if arm}.values())
