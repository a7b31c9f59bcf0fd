"""What the rest of the system knows of an environment."""

from collections.abc import Collection, Mapping
from typing import Protocol

import numpy as np

from actors.animation.gif import Film
from actors.controllers import Player
from actors.envs.base import Environment
from actors.observers.base import Observer
from common.errors import InputError, near_match

Scores = dict[str, float]


class Task(Protocol):
    """All that collection, evaluation and the learner need."""

    most_worlds: int  # that one process should step at once
    quick_episodes: int  # the most that an evaluation which no one asked for should play
    # The most that validation may take, for each step collected meanwhile.
    validation_share: float | None = None

    def environment(self, worlds: int) -> Environment: ...

    def observer(self, worlds: int) -> Observer: ...

    def dealt(self, seeds: np.ndarray) -> np.ndarray:
        """The episodes that an evaluation plays for these seeds; the first stays the same."""
        return seeds


class PresentedTask(Task, Protocol):
    """What the commands need besides, to show a result."""

    moves: tuple[str, ...]  # the actions' names
    baselines: tuple[str, ...]  # that stand beside a trained policy, the strongest first
    help_given: str  # what helps a network here that it did not learn, if anything
    facts: Mapping[str, object]  # about the task itself, for --json
    usual_episodes: int = 100  # in an evaluation, unless the user gives a number

    def before_training(self) -> Mapping[str, object]:
        """Logs what the user should know. Returns keys that the run must store, since another
        process could find other values for them."""
        return {}

    def baseline(self, name: str, seed: int) -> Player: ...

    def columns(self, scores: Scores) -> dict[str, str]:
        """A row of the scoreboard, by heading."""

    def footnotes(self, rows: Mapping[str, Scores]) -> list[str]: ...

    def film(self, player: Player, seed: int) -> Film:
        """The first episode of an evaluation with this seed. InputError if it cannot be drawn."""


def check_baseline(name: str, known: Collection[str]) -> None:
    if name not in known:
        hint = near_match(name, known) or f"; there are {', '.join(known)}"
        raise InputError(f"no baseline named {name}{hint}")


def with_spread(scores: Scores, name: str, decimals: int) -> str:
    return f"{scores[f'{name}_mean']:.{decimals}f} ± {scores[f'{name}_std']:.{decimals}f}"
