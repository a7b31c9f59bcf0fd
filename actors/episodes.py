"""Seeded episodes, played by any controller."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from actors.controllers import Controller
from actors.envs.base import Environment
from common import health
from common.seeds import Purpose, episode_seeds, stream


def evaluation_seeds(episodes: int, seed: int, purpose: Purpose = Purpose.EVALUATION) -> np.ndarray:
    return episode_seeds(purpose, stream(purpose, seed), episodes)


def play(
    env: Environment, controller: Controller, seeds: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """One episode in each world. Yields each step's rewards, and the worlds that took it."""
    env.reset(np.arange(len(seeds)), seeds)
    first, active = np.ones(len(seeds), bool), np.ones(len(seeds), bool)
    while active.any():
        outcome = env.step(controller.act(env.observe(), first), active)
        health.beat()
        yield outcome.reward, active
        first, active = np.zeros_like(first), active & ~(outcome.terminated | outcome.truncated)


def record(
    env: Environment,
    controller: Controller,
    seed: int,
    name: str,
    keep: Callable[[Any], np.ndarray] = np.copy,
) -> np.ndarray:
    """One raw observation [step, ...] through the first episode of an evaluation's seed."""
    seeds = evaluation_seeds(1, seed)
    env.reset(np.arange(1), seeds)
    series = [keep(env.observe()[name][0])]
    series += [keep(env.observe()[name][0]) for _ in play(env, controller, seeds)]
    return np.array(series)
