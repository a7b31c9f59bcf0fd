"""What a run learns and how. Flags, TOML keys and the reference page all come from here."""

from typing import Any, Literal, Self

from pydantic import ByteSize, Field, model_validator

from common.env_config import EnvConfig
from common.factories import FactoryName, module_of
from common.schema import Settings, flatten

BUDGETS = ("max_seconds", "max_steps", "max_episodes")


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
    encoder: FactoryName | None = Field(
        None,
        description="MODULE:FACTORY, which returns the torch module that reads an agent's "
        "observation in your own environment.",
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
    normalize_rewards: bool = Field(
        False, description="Then divide it by the size of the rewards seen so far."
    )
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

    @property
    def factories(self) -> dict[str, str]:
        """The keys that name a user's code, with each one's module."""
        names = {f"env.{key}": getattr(self.env, key) for key in ("factory", "order", "convention")}
        names["network.encoder"] = self.network.encoder
        return {key: module for key, name in names.items() if (module := module_of(name or ""))}

    def changes_from(self, stored: Config) -> dict[str, tuple[Any, Any]]:
        """The dotted keys that differ, each with its stored value and this one."""
        old, new = flatten(stored.model_dump()), flatten(self.model_dump())
        return {key: (old[key], new[key]) for key in old if old[key] != new[key]}

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        network = self.network
        if self.algo == "qmix-ep" and not self.env.has_priors:
            raise ValueError(
                "qmix-ep needs spread or your own environment, and a convention; "
                "without one it is qmix"
            )
        if self.env.name == "floors" and (self.algo, network.kind) != ("pcrl", "priority"):
            raise ValueError("floors is for pcrl's own network, whose robots pick in turn")
        if self.env.order and self.algo != "pcrl":
            raise ValueError(f"env.order is for pcrl, not {self.algo}")
        if network.encoder and self.env.name != "pettingzoo":
            raise ValueError(f"network.encoder is for your own environment, not {self.env.name}")
        if self.is_central and (network.recurrent or network.previous_action or self.sequence > 1):
            raise ValueError(
                "network.recurrent, network.previous_action and learning.sequence are for "
                f"per-agent algorithms, not {self.algo}"
            )
        if self.learning.burn_in and not network.recurrent:
            raise ValueError("learning.burn_in needs network.recurrent")
        return self
