"""What a run learns and how. Flags, TOML keys and the reference page all come from here."""

import math
from typing import Literal, Self

from pydantic import ByteSize, Field, model_validator

from common.schema import Settings

MAX_ROBOTS = 1024
MAX_STEPS = {"spread": 1000, "pong": 100_000}
BUDGETS = ("max_seconds", "max_steps", "max_episodes")


class CoverageConfig(Settings):
    map: str = Field(
        "fleet-18",
        min_length=1,
        description="A built-in task, the path of a task file or MovingAI map, or a map's text.",
    )
    robots: int | None = Field(
        None,
        ge=1,
        le=MAX_ROBOTS,
        description="Team size; one per marked start if unset. Robots are dealt to the marked "
        "starts in turn, and start at random on a map that marks none.",
    )
    slip: float = Field(
        0.0, ge=0, le=1, description="The chance that a robot moves left instead of as told."
    )
    guide: bool = Field(
        True,
        description="Mask moves that neither cover nor approach an uncovered cell, so that "
        "no policy can loop.",
    )


class SpreadConfig(Settings):
    agents: int = Field(3, ge=1, le=256, description="Agents in spread, and landmarks.")
    fov: float = Field(
        math.inf,
        ge=0,
        allow_inf_nan=True,
        description="The half-width of the square in which an agent sees teammates: 0 is no "
        "sensing, and inf is perfect sensing.",
    )
    noise: float = Field(
        0.0, ge=0, le=1, description="The chance that a random action replaces an agent's."
    )
    dynamics: Literal["mpe2", "report"] = Field(
        "mpe2", description="mpe2's physics and score, or those of the report's older MPE."
    )
    convention: str = Field(
        "none",
        min_length=1,
        description="Where priors come from: none, assignment, cbs, the folder of a trained run, "
        "or MODULE:FACTORY.",
    )
    layout: Literal["sorted", "raw"] = Field(
        "sorted",
        description="An agent's input. sorted: nearest first, with distances, in the agent's own "
        "frame. raw: mpe2's observation, and after it any priors in id order, as in the report.",
    )
    own_prior: bool = Field(True, description="Whether an agent's input has its own plan too.")
    frozen: str | None = Field(
        None, description="A copy of the run that env.convention named; filled in for you."
    )


class PongConfig(Settings):
    pixels: bool = Field(False, description="Play pong from 84x84 frames instead of its state.")
    frames: int = Field(2, ge=1, le=16, description="The latest frames that a pixel policy sees.")


_ENVIRONMENTS: dict[str, type[Settings]] = {
    "coverage": CoverageConfig,
    "spread": SpreadConfig,
    "pong": PongConfig,
}


class EnvConfig(PongConfig, SpreadConfig, CoverageConfig):
    name: Literal["coverage", "spread", "pong"] = Field("coverage", description="The environment.")
    time_limit: int | None = Field(
        None,
        ge=1,
        le=10**9,
        description="Steps before an episode is cut off. If unset: in coverage, 200 on maps of up "
        "to 100 floor cells and 5 per cell on larger ones; in spread, 25; in pong, 900.",
    )

    @property
    def spread_steps(self) -> int:
        return self.time_limit or 25

    @property
    def pong_steps(self) -> int:
        return self.time_limit or 900

    @property
    def has_priors(self) -> bool:
        return self.convention != "none"

    def foreign_keys(self) -> dict[str, str]:
        """The keys that belong to other environments, and to which."""
        others = (name for name in _ENVIRONMENTS if name != self.name)
        return {key: name for name in others for key in _ENVIRONMENTS[name].model_fields}

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        for key, owner in self.foreign_keys().items():
            if getattr(self, key) != EnvConfig.model_fields[key].default:
                raise ValueError(f"env.{key} is for {owner}, and this environment is {self.name}")
        if (self.time_limit or 0) > (most := MAX_STEPS.get(self.name, math.inf)):
            raise ValueError(f"env.time_limit: {self.name} takes up to {most} steps")
        if not self.pixels and self.frames != EnvConfig.model_fields["frames"].default:
            raise ValueError("env.frames needs env.pixels")
        if (self.convention == "frozen") != bool(self.frozen):
            raise ValueError("to freeze a run, give its folder as env.convention")
        return self


class NetworkConfig(Settings):
    kind: Literal["priority", "paper"] = Field(
        "priority",
        description="priority: our own network for the algorithm. paper: the published one, "
        "which is an LSTM for pcrl, a plain network for dqn, and the report's for the others.",
    )
    width: int = Field(128, ge=8, le=4096, description="Units in the widest layer, or the LSTM.")
    recurrent: bool = Field(False, description="Give per-agent networks a GRU over time.")
    previous_action: bool = Field(
        False, description="Give per-agent networks their own previous action."
    )
    mixer_width: int = Field(
        16,
        ge=1,
        le=1024,
        description="Units in QMIX's mixer; twice that in its hypernetworks.",
    )
    tie_tolerance: float = Field(
        1e-4,
        ge=0,
        description="The consistent argmax takes the first action this close to the best Q.",
    )


class LearningConfig(Settings):
    reward: Literal["shaped", "score"] = Field(
        "shaped",
        description="Train on the environment's shaped reward, or on the score that is reported.",
    )
    reward_offset: float = Field(
        0.0, ge=-1e6, le=1e6, description="Is added to the reward that is trained on."
    )
    reward_scale: float = Field(1.0, gt=0, le=1e6, description="Then multiplies that reward.")
    bootstrap_time_limit: bool = Field(
        True, description="Whether values go on past a time limit. If not, it counts as an end."
    )
    gamma: float = Field(0.9, ge=0, le=1, description="The discount per step.")
    n_step: int = Field(1, ge=1, le=64, description="Steps of reward in a target.")
    sequence: int | None = Field(
        None,
        ge=1,
        le=1024,
        description="Consecutive steps that a sample trains in a per-agent network; if unset, 4 "
        "for a recurrent one, and else 1.",
    )
    burn_in: int = Field(
        0,
        ge=0,
        le=1024,
        description="Steps before a sequence that only refresh a recurrent network's stored state.",
    )
    double_q: bool = Field(
        True, description="The online network picks a target's actions. pcrl never does."
    )
    batch_size: int = Field(128, ge=1, le=65536, description="Samples in an update.")
    rate: float = Field(2e-3, gt=0, le=1, description="Adam's learning rate at the start.")
    final_rate_share: float = Field(
        0.02, gt=0, le=1, description="The share of that rate left when the budget is spent."
    )
    tau: float = Field(
        0.02, gt=0, le=1, description="How far the target network moves at each update."
    )
    max_gradient_norm: float = Field(
        10.0, ge=0, description="Gradients are clipped to this norm; 0 turns clipping off."
    )
    precision: Literal["auto", "float32"] = Field(
        "auto", description="auto computes hidden layers in bfloat16 where the hardware has it."
    )
    auxiliary_loss: Literal["type1", "type2"] = Field(
        "type1",
        description="For the paper's network. type1 pulls each micro-step's maximum to the "
        "target; type2 pulls consecutive maxima together.",
    )


class ExploreConfig(Settings):
    start: float = Field(0.3, ge=0, le=1, description="Epsilon at the start.")
    end: float = Field(0.1, ge=0, le=1, description="Epsilon when the budget is spent.")
    ladder: float = Field(
        0.2,
        gt=0,
        le=1,
        description="An actor's worlds range geometrically from epsilon down to this share of it.",
    )
    unit: Literal["micro-step", "team"] = Field(
        "micro-step", description="Whether epsilon replaces one agent's action or all at once."
    )
    tie_tolerance: float = Field(
        1e-4,
        ge=0,
        description="Takes the place of network.tie_tolerance while collecting. Values can drift "
        "upwards by this much a step, since an action that only just leads is seldom tried.",
    )
    episode_decay: float | None = Field(
        None,
        gt=0,
        le=1,
        description="If set, epsilon shrinks by this factor per episode instead of with progress.",
    )


class ReplayConfig(Settings):
    capacity: int = Field(
        100_000, ge=1, le=10**12, description="Steps kept, where the byte budget allows."
    )
    memory: ByteSize = Field(
        "2GiB",
        validate_default=True,
        le=2**60,
        description="The byte budget of a table that the learner starts, such as 512MiB.",
    )
    warm_up: int = Field(2000, ge=0, le=10**12, description="Steps gathered before any update.")
    samples_per_insert: float = Field(
        4.0, ge=0.01, le=1000, description="Samples trained on for each step gathered."
    )
    priority_exponent: float = Field(
        0.3, ge=0, le=1, description="Sampling follows the error to this power; 0 is uniform."
    )
    importance_exponent: float = Field(
        1.0, ge=0, le=1, description="How far the loss undoes the bias of prioritized sampling."
    )


class ActorConfig(Settings):
    worlds: int = Field(128, ge=1, le=4096, description="Worlds that each actor steps at once.")
    chunk_steps: int = Field(8, ge=1, le=1024, description="Steps of each world in an insert.")
    weights_every: int = Field(
        8,
        ge=1,
        le=10**6,
        description="Updates between versions of the weights, to within three.",
    )
    validation_episodes: int = Field(
        32,
        ge=1,
        le=100_000,
        description="Episodes in each evaluation during training; fewer on a large map.",
    )


class Config(Settings):
    algo: Literal["pcrl", "dqn", "qmix", "qmix-ep", "vdn", "iql"] = Field(
        "pcrl",
        description="The algorithm. pcrl and dqn execute centrally, and the others per agent. "
        "qmix-ep is qmix with a convention.",
    )
    seed: int = Field(0, ge=0, lt=2**63, description="Seeds weights, worlds and sampling.")
    max_seconds: float | None = Field(
        None, gt=0, description="Budget of wall-clock seconds, over all starts of the run."
    )
    max_steps: int | None = Field(
        None, ge=1, le=10**15, description="Budget of steps of the whole team."
    )
    max_episodes: int | None = Field(
        None, ge=1, le=10**15, description="Budget of training episodes."
    )
    env: EnvConfig = EnvConfig()
    network: NetworkConfig = NetworkConfig()
    learning: LearningConfig = LearningConfig()
    explore: ExploreConfig = ExploreConfig()
    replay: ReplayConfig = ReplayConfig()
    actor: ActorConfig = ActorConfig()

    @property
    def is_central(self) -> bool:
        return self.algo in ("pcrl", "dqn")

    @property
    def mixes_by_state(self) -> bool:
        return self.algo in ("qmix", "qmix-ep")

    @property
    def sequence(self) -> int:
        return self.learning.sequence or (4 if self.network.recurrent else 1)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        network = self.network
        if self.algo == "qmix-ep" and not self.env.has_priors:
            raise ValueError("qmix-ep needs spread and a convention; without one it is qmix")
        if self.is_central and (network.recurrent or network.previous_action or self.sequence > 1):
            raise ValueError(
                "network.recurrent, network.previous_action and learning.sequence are for "
                f"per-agent algorithms, not {self.algo}"
            )
        if self.learning.burn_in and not network.recurrent:
            raise ValueError("learning.burn_in needs network.recurrent")
        return self
