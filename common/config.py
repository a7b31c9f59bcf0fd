"""What a run learns and how. Flags, TOML keys and the reference page all come from here."""

from typing import Literal

from pydantic import ByteSize, Field

from common.schema import Settings

MAX_ROBOTS = 1024
BUDGETS = ("max_seconds", "max_steps", "max_episodes")


class EnvConfig(Settings):
    name: Literal["coverage"] = Field("coverage", description="The environment.")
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
    time_limit: int | None = Field(
        None,
        ge=1,
        le=10**9,
        description="Steps before an episode is cut off; if unset, 200 on maps of up to 100 "
        "floor cells and 5 per cell on larger ones.",
    )
    guide: bool = Field(
        True,
        description="Mask moves that neither cover nor approach an uncovered cell, so that "
        "no policy can loop.",
    )


class NetworkConfig(Settings):
    kind: Literal["priority", "paper"] = Field(
        "priority",
        description="priority: local views, any team and map size. paper: the paper's LSTM "
        "over the whole map.",
    )
    width: int = Field(128, ge=8, le=4096, description="Units in the widest layer, or the LSTM.")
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
    gamma: float = Field(0.9, ge=0, le=1, description="The discount per step.")
    n_step: int = Field(1, ge=1, le=64, description="Steps of reward in a target.")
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
        8, ge=1, le=10**6, description="Updates between versions of the weights."
    )
    validation_episodes: int = Field(
        32,
        ge=1,
        le=100_000,
        description="Episodes in each evaluation during training; fewer on a large map.",
    )


class Config(Settings):
    algo: Literal["pcrl"] = Field("pcrl", description="The algorithm.")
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
