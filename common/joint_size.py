"""How large a joint-action DQN would be, so that one too large is refused before it is built."""

from decimal import Decimal

from common.config import Config, NetworkConfig
from common.errors import InputError
from common.specs import InputSpec
from common.wire import MAX_MESSAGE_BYTES

# Copies of the last layer: the learner's network, target, gradient and Adam's moments, with
# those that a checkpoint, a broadcast and the scoring make; and an actor's two networks with
# their messages.
_LEARNER_COPIES, _ACTOR_COPIES = 16, 5
# Arrays of every joint action's value that an update or a decision holds, for each sample.
_VALUE_COPIES = 6


def _refusal(spec: InputSpec, need: int, reason: str) -> InputError:
    count = Decimal(spec.actions**spec.agents)  # it can be too large for a float
    return InputError(
        f"dqn cannot hold {spec.agents} agents: {spec.actions}^{spec.agents} = "
        f"{count:{',' if count < 10**15 else '.3g'}} joint actions take "
        f"{Decimal(need) / 2**30:{',.1f' if need < 2**70 else '.3g'}} GiB {reason}; "
        "use a smaller team, or --algo pcrl"
    )


def _weight_bytes(spec: InputSpec, network: NetworkConfig) -> int:
    return 4 * (network.width + 1) * spec.actions**spec.agents


def joint_actions(spec: InputSpec, network: NetworkConfig) -> int:
    """Their number, if the weights for them can be sent to an actor."""
    if (need := _weight_bytes(spec, network)) > MAX_MESSAGE_BYTES:
        raise _refusal(spec, need, "of weights, and the limit is 1 GiB")
    return spec.actions**spec.agents


def check_training_fits(
    config: Config, spec: InputSpec, actors: int, memory: int, owner: str = "this machine"
) -> None:
    """For a learner and `actors` that share `memory` bytes. Only dqn can be too large."""
    if config.algo != "dqn":
        return
    samples = config.learning.batch_size + actors * config.actor.worlds
    need = _VALUE_COPIES * 4 * samples * joint_actions(spec, config.network)
    need += (_LEARNER_COPIES + actors * _ACTOR_COPIES) * _weight_bytes(spec, config.network)
    if need > memory:
        raise _refusal(spec, need, f"to train, and {owner} has {memory / 2**30:.1f} GiB")
