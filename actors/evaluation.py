"""Plays seeded episodes greedily, and sums them up."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from actors.controllers import Player
from actors.envs.base import Flags
from actors.episodes import play
from actors.tasks.base import Scores, Task
from common import health
from common.config import Config
from common.errors import RunError
from common.process import log
from common.specs import Arrays

if TYPE_CHECKING:
    from actors.policy import Policy

_ATTEMPTS = 4


@health.stalls_raised()
def despite_failures[Result](evaluate: Callable[[], Result]) -> Result:
    """An environment that fails or hangs now and then must not fail a whole run at its very end."""
    for _ in range(_ATTEMPTS - 1):
        try:
            return evaluate()
        except RunError, OSError:
            raise
        except Exception:
            log.warning("an evaluation failed, and begins again", exc_info=True)
    return evaluate()


def trained_player(config: Config, task: Task, weights: Arrays | None) -> Callable[[int], Policy]:
    """Without `weights`, the network is as the run's seed first made it."""
    from actors.policy import Policy  # baselines play without torch, which is slow to load
    from common.networks import build_network

    network = build_network(config, task.observer(1).spec, weights)
    return lambda worlds: Policy(network, task.observer(worlds), worlds)


class Evaluation:
    """Advances a few steps at a time, so that an actor can go on collecting meanwhile."""

    def __init__(self, task: Task, player: Player, seeds: np.ndarray) -> None:
        self.env_steps = 0
        self._batches: list[Arrays] = []
        self._steps = self._play_all(task, player, task.dealt(seeds))

    def _play_all(self, task: Task, player: Player, seeds: np.ndarray) -> Iterator[None]:
        for batch in np.array_split(seeds, math.ceil(len(seeds) / min(task.most_worlds, 1024))):
            env = task.environment(len(batch))
            returns, steps = np.zeros((2, len(batch)))
            for reward, active in play(env, player(len(batch)), batch):
                returns += reward
                steps += active
                self.env_steps += int(active.sum())
                yield
            self._batches.append({"return": returns, "steps": steps, **env.measures()})
            del env  # so that the next batch can use the same instances

    def advance(self, steps: int) -> Scores | None:
        """The scores, once the last episode has ended."""
        for taken, _ in enumerate(self._steps, 1):
            if taken == steps:
                return None
        return self.finish()

    def lengths(self) -> np.ndarray:
        """The steps of each episode, once all have ended."""
        return np.concatenate([batch["steps"] for batch in self._batches]).astype(int)

    def finish(self) -> Scores:
        for _ in self._steps:
            pass
        episodes = sum(len(batch["return"]) for batch in self._batches)
        scores: Scores = {"episodes": episodes}
        for name in dict.fromkeys(name for batch in self._batches for name in batch):
            parts = [batch[name] for batch in self._batches if name in batch]
            values = np.concatenate(parts, dtype=float)
            if name in ("return", "steps"):
                scores[f"{name}_mean"] = float(np.mean(values))
                scores[f"{name}_std"] = float(np.std(values))
            elif isinstance(parts[0], Flags):
                scores[name] = float(values.sum() / episodes)
            elif (known := np.isfinite(values)).any():
                scores[name] = float(np.mean(values[known]))
        return scores
