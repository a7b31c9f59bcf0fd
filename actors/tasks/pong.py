"""Cooperative pong as a task, from its state or from its pixels."""

from collections.abc import Mapping

import numpy as np

from actors.animation.pong import PongFilm
from actors.controllers import Controller, Player, RandomActions
from actors.envs.base import Environment
from actors.envs.pong import MOVES, STARTS, Pong, start_of
from actors.envs.pong_baselines import Idle, Tracker
from actors.episodes import record
from actors.observers.base import StateObserver
from actors.observers.pong_views import PackedFrames, PaddleStates, PlainState
from actors.tasks.base import PresentedTask, Scores, check_baseline, with_spread
from common.config import Config
from common.errors import InputError


class PongTask(PresentedTask):
    moves = MOVES
    baselines = ("tracker", "idle", "random")
    help_given = ""
    most_worlds = 4096
    usual_episodes = quick_episodes = STARTS

    def __init__(self, config: Config) -> None:
        self._config = config
        self.facts = {}
        if config.network.kind == "paper" and not config.is_central:
            raise InputError(f"in pong, network.kind paper is not for {config.algo}")

    def environment(self, worlds: int) -> Environment:
        return Pong(self._config.env, worlds)

    def observer(self, worlds: int) -> StateObserver:
        if self._config.env.pixels:
            return PackedFrames(self._config.env.frames, worlds)
        return (PlainState if self._config.network.kind == "paper" else PaddleStates)(worlds)

    def dealt(self, seeds: np.ndarray) -> np.ndarray:
        """The starts come in turn, from the first seed's on."""
        return start_of(seeds[:1]) + np.arange(len(seeds), dtype=np.uint64)

    def baseline(self, name: str, seed: int) -> Player:
        check_baseline(name, self.baselines)
        scripts: dict[str, Controller] = {"tracker": Tracker(), "idle": Idle()}
        controller = scripts.get(name) or RandomActions(2, len(MOVES), seed)
        return lambda worlds: controller

    def columns(self, scores: Scores) -> dict[str, str]:
        return {
            "frames": with_spread(scores, "steps", 1),
            "return per paddle": with_spread(scores, "return", 1),
            "no miss": f"{100 * scores['completed']:.4g}%",
        }

    def footnotes(self, rows: Mapping[str, Scores]) -> list[str]:
        notes = [f"A game lasts at most {self._config.env.pong_steps} frames."]
        if "tracker" in rows:
            notes.append("tracker is a script, given the true state.")
        return notes

    def film(self, player: Player, seed: int) -> PongFilm:
        return PongFilm(record(self.environment(1), player(1), seed, "state"))


class ReferencePongTask(PongTask):
    most_worlds = 2 * STARTS  # each holds a 0.5 MB screen

    def environment(self, worlds: int) -> Environment:
        from actors.envs.pong_reference import ReferencePong  # PettingZoo loads pygame

        return ReferencePong(self._config.env, worlds)
