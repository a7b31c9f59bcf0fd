"""Lists what an agent knows in spread nearest first, so that ids and team size do not matter.

After the agent's velocity and position come, for each landmark: its offset, its distance, and
its distance to the nearest known teammate. Then for each known teammate: its offset, its
planned velocity, its distance, and whether it is seen. An unknown teammate reads as zeros.
"""

import math

import numba
import numpy as np

from actors.envs.spread import LANDMARKS, POSITION, VELOCITY

MOST_LISTED = 6  # landmarks; and agents, with oneself
_PER_LANDMARK, _PER_TEAMMATE = 4, 6
FAR = 2.0  # how far from a landmark the teammates count as, at most


def listed_size(agents: int) -> int:
    listed = min(agents, MOST_LISTED)
    return LANDMARKS + _PER_LANDMARK * listed + _PER_TEAMMATE * (listed - 1)


def listed_vectors(agents: int) -> np.ndarray:
    """The slots at which an (x, y) pair begins."""
    teammates_begin = LANDMARKS + _PER_LANDMARK * min(agents, MOST_LISTED)
    landmarks = np.arange(LANDMARKS, teammates_begin, _PER_LANDMARK)
    teammates = np.arange(teammates_begin, listed_size(agents), _PER_TEAMMATE)
    return np.concatenate([[VELOCITY, POSITION], landmarks, teammates, teammates + 2])


def list_nearest_first(
    observations: np.ndarray, teammates: np.ndarray, velocities: np.ndarray
) -> np.ndarray:
    """`teammates` [world, agent, teammate, 2] are offsets, with zeros for the unknown."""
    worlds, agents, _ = observations.shape
    features = np.zeros((worlds, agents, listed_size(agents)), np.float32)
    _list(observations, np.ascontiguousarray(teammates), np.ascontiguousarray(velocities), features)
    return features


@numba.njit(cache=True, inline="always")
def _length(x: float, y: float) -> float:
    return math.sqrt(x * x + y * y)


@numba.njit(cache=True, inline="always")
def _take_nearest(distances: np.ndarray, count: int) -> tuple[int, float]:
    """The nearest of the first `count` and its distance, which then becomes infinite."""
    nearest = 0
    for index in range(1, count):
        if distances[index] < distances[nearest]:
            nearest = index
    distance, distances[nearest] = distances[nearest], math.inf
    return nearest, distance


@numba.njit(cache=True, inline="always")
def _list_landmarks(
    observation: np.ndarray, teammates: np.ndarray, distances: np.ndarray, out: np.ndarray
) -> None:
    landmarks = len(distances)
    for landmark in range(landmarks):
        slot = LANDMARKS + 2 * landmark
        distances[landmark] = _length(observation[slot], observation[slot + 1])
    for place in range(min(landmarks, MOST_LISTED)):
        landmark, distance = _take_nearest(distances, landmarks)
        x, y = observation[LANDMARKS + 2 * landmark], observation[LANDMARKS + 2 * landmark + 1]
        rival = FAR
        for mate in range(landmarks - 1):
            if teammates[mate, 0] or teammates[mate, 1]:
                rival = min(rival, _length(teammates[mate, 0] - x, teammates[mate, 1] - y))
        slot = LANDMARKS + _PER_LANDMARK * place
        out[slot], out[slot + 1], out[slot + 2], out[slot + 3] = x, y, distance, rival


@numba.njit(cache=True, inline="always")
def _list_teammates(
    observation: np.ndarray,
    teammates: np.ndarray,
    velocities: np.ndarray,
    distances: np.ndarray,
    out: np.ndarray,
) -> None:
    agents = len(distances)
    for mate in range(agents - 1):
        distances[mate] = _length(teammates[mate, 0], teammates[mate, 1]) or math.inf
    listed = min(agents, MOST_LISTED)
    for place in range(listed - 1):
        mate, distance = _take_nearest(distances, agents - 1)
        if distance < math.inf:
            sensed = LANDMARKS + 2 * (agents + mate)
            slot = LANDMARKS + _PER_LANDMARK * listed + _PER_TEAMMATE * place
            out[slot], out[slot + 1] = teammates[mate, 0], teammates[mate, 1]
            out[slot + 2], out[slot + 3] = velocities[mate, 0], velocities[mate, 1]
            out[slot + 4] = distance
            out[slot + 5] = observation[sensed] != 0 or observation[sensed + 1] != 0


@numba.njit(cache=True)
def _list(
    observations: np.ndarray, teammates: np.ndarray, velocities: np.ndarray, features: np.ndarray
) -> None:
    worlds, agents, _ = observations.shape
    distances = np.empty(agents)
    for world in range(worlds):
        for agent in range(agents):
            observation, out = observations[world, agent], features[world, agent]
            for slot in range(LANDMARKS):
                out[slot] = observation[slot]
            known = teammates[world, agent]
            _list_landmarks(observation, known, distances, out)
            _list_teammates(observation, known, velocities[world, agent], distances, out)
