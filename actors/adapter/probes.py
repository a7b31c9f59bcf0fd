"""What only some random play can tell about a user's environment."""

import contextlib
import random
from collections.abc import Iterator
from itertools import islice

import numpy as np
from pettingzoo import ParallelEnv

from actors.adapter.parallel import ParallelWorlds, flat_state
from actors.adapter.source import TRIAL_SEEDS, Source
from actors.controllers import RandomLegalActions
from actors.episodes import play

_OPENING_STEPS = 10
_MOST_STATE_NUMBERS, _STATE_STEPS = 4096, 50


def mixer_state(source: Source) -> tuple[int, str]:
    """The size of the state that a mixer should read. Where the joined observations take its
    place that is 0, with the reason, unless they are the state."""
    if source.state_size > _MOST_STATE_NUMBERS:
        return 0, f"its state has over {_MOST_STATE_NUMBERS} numbers"
    worlds = source.worlds(len(TRIAL_SEEDS))
    if not isinstance(worlds, ParallelWorlds):
        return source.state_size, "" if source.state_size else "there is no state"
    lacks_method = getattr(type(worlds.envs[0]), "state", None) in (None, ParallelEnv.state)
    if lacks_method and not source.state_size:
        return 0, "there is no state()"
    own, joined = source.team.layout.sources() >= 0, []
    for _ in islice(play(worlds, RandomLegalActions(0), TRIAL_SEEDS), _STATE_STEPS):
        for env, rows in zip(worlds.envs, worlds.rows.observations, strict=True):
            if not env.agents:
                continue
            try:
                state = flat_state(env)
            except Exception as error:
                return 0, f"state() raised {type(error).__name__}"
            if state.size != source.state_size:
                return 0, "the size of its state changes"
            joined.append(np.array_equal(state, rows[own]))
    if not source.state_size:
        return 0, "state() fails at the start"
    return 0 if joined and all(joined) else source.state_size, ""


@contextlib.contextmanager
def _chance_restored() -> Iterator[None]:
    """Instances that share a global generator only play other episodes, which does no harm."""
    before = random.getstate(), np.random.get_state()
    yield
    random.setstate(before[0])
    np.random.set_state(before[1])


def _opening(source: Source, beside_another: bool = False) -> list[bytes]:
    """The first observations and rewards, for one seed and the same actions each time."""
    world, other, steps = source.worlds(1), source.worlds(1), []
    others_steps = play(other, RandomLegalActions(1), TRIAL_SEEDS[1:])
    for reward, _ in islice(play(world, RandomLegalActions(0), TRIAL_SEEDS[:1]), _OPENING_STEPS):
        steps.append(world.observe()["observations"].tobytes() + reward.tobytes())
        if beside_another:
            with _chance_restored():
                next(others_steps, None)
    return steps


def repeats(source: Source) -> bool:
    return _opening(source) == _opening(source)


def sharing(source: Source) -> str:
    """A warning if one instance disturbs another, as through a class's or a module's variable."""
    if _opening(source) == _opening(source, beside_another=True) or not repeats(source):
        return ""
    return (
        "instances of the environment disturb each other, and many run in one process; "
        "keep its state on self, and not in the class or module"
    )
