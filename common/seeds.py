"""Separate random streams, so that training never sees an evaluation's episodes."""

import enum

import numpy as np


class Purpose(enum.IntEnum):
    TRAINING = 1
    VALIDATION = 2
    EVALUATION = 3


def stream(purpose: Purpose, seed: int, key: int = 0) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose, key)))


def episode_seeds(purpose: Purpose, rng: np.random.Generator, count: int) -> np.ndarray:
    """Seeds whose top two bits are the purpose, which keeps the three sets disjoint."""
    return rng.integers(1 << 62, size=count, dtype=np.uint64) | np.uint64(purpose << 62)


def purpose_of(episode_seed: int) -> int:
    return episode_seed >> 62
