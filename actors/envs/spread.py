"""MPE's simple_spread for a batch of worlds: N agents cover N landmarks without colliding."""

import math
from typing import NamedTuple

import numba
import numpy as np

from actors.envs.base import Outcome
from actors.envs.chance import uniform
from common.env_config import EnvConfig
from common.specs import Arrays

STEP_SECONDS, SPEED_KEPT, ACCELERATION = 0.1, 0.75, 5.0
DIAMETER = 0.3
ACTIONS = 5
_CONTACT_FORCE, _CONTACT_MARGIN = 100.0, 1e-3
_CONTACT_RANGE = DIAMETER + 50 * _CONTACT_MARGIN  # beyond it the force is under 1e-22
_COASTING_SECONDS, _POTENTIAL_PER_DISTANCE = 0.25, 3.0

# An observation begins with the agent's velocity and position. Then come the offsets to the
# landmarks and to the teammates, in id order, and two silent channels for each teammate.
VELOCITY, POSITION, LANDMARKS = 0, 2, 4


class Dynamics(NamedTuple):
    moves: tuple[str, ...]
    thrusts: np.ndarray  # [action, (x, y)]
    landmark_range: float
    velocity_first: bool  # whether a thrust moves the agent in the same step
    summed_score: bool


_THRUSTS = np.array([(0.0, 0.0), (-1, 0), (1, 0), (0, -1), (0, 1)])
DYNAMICS = {
    "mpe2": Dynamics(("stay", "left", "right", "down", "up"), _THRUSTS, 1.0, False, False),
    "report": Dynamics(("stay", "right", "left", "up", "down"), -_THRUSTS, 0.8, True, True),
}


def sensed(state: np.ndarray, fov: float) -> Arrays:
    """Raw observations, from mpe2's state [world, agent, 6N]: all that agents could see.

    `observations` is what they do see. The rest is the truth, and no agent's input.
    """
    observations = state
    if fov < math.inf:
        observations = state.copy()
        _hide_teammates(observations, fov)
    return {
        "observations": observations,
        "state": state,
        "positions": state[..., POSITION:LANDMARKS],
        "velocities": state[..., VELOCITY:POSITION],
        "landmarks": landmarks_as_seen(state[:, 0]),
    }


def landmarks_as_seen(observations: np.ndarray) -> np.ndarray:
    """Their places [..., landmark, 2], from observations [..., 6N]."""
    offsets = observations[..., LANDMARKS : LANDMARKS + observations.shape[-1] // 3]
    own = observations[..., None, POSITION:LANDMARKS]
    return offsets.reshape(*observations.shape[:-1], -1, 2) + own


def agent_names(config: EnvConfig) -> list[str]:
    return [f"agent_{number}" for number in range(config.agents)]


def teammate_ids(agents: int) -> np.ndarray:
    """[agent, teammate], in the order in which an observation lists them."""
    return np.nonzero(~np.eye(agents, dtype=bool))[1].reshape(agents, agents - 1)


def teammate_offsets(observations: np.ndarray) -> np.ndarray:
    """[world, agent, teammate, 2], with zeros for the unseen."""
    worlds, agents, _ = observations.shape
    offsets = observations[..., LANDMARKS + 2 * agents : LANDMARKS + 4 * agents - 2]
    return offsets.reshape(worlds, agents, agents - 1, 2)


class Spread:
    def __init__(self, config: EnvConfig, worlds: int, gamma: float = 1.0) -> None:
        """The shaped reward leaves the best policy as it is under the discount `gamma`."""
        self._config, self._dynamics, self._gamma = config, DYNAMICS[config.dynamics], gamma
        self.positions, self.velocities, self.landmarks = np.zeros((3, worlds, config.agents, 2))
        self._streams = np.zeros(worlds, np.uint64)
        self._steps, self._collisions = np.zeros((2, worlds), np.int64)
        self._state = np.zeros((worlds, config.agents, 6 * config.agents), np.float32)

    def reset(self, worlds: np.ndarray, seeds: np.ndarray) -> None:
        self._streams[worlds] = seeds
        self.velocities[worlds] = self._steps[worlds] = self._collisions[worlds] = 0
        _scatter(self.positions, 1.0, self._streams, worlds)
        _scatter(self.landmarks, self._dynamics.landmark_range, self._streams, worlds)

    def observe(self) -> Arrays:
        _observe(self.positions, self.velocities, self.landmarks, self._state)
        return sensed(self._state, self._config.fov)

    def disturbed(self, actions: np.ndarray, active: np.ndarray) -> np.ndarray:
        """The actions that take effect, once noise has replaced some."""
        if self._config.noise:
            actions = actions.copy()
            _disturb(actions, active, self._config.noise, self._streams)
        return actions

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        dynamics, agents = self._dynamics, self._config.agents
        thrusts = dynamics.thrusts.take(self.disturbed(actions, active), axis=0)
        before = self._potential()
        _move(self.positions, self.velocities, thrusts, active, dynamics.velocity_first)
        distance = _uncovered(self.positions, self.landmarks) * active
        collisions = _collisions(self.positions) * active
        self._steps += active
        self._collisions += collisions
        # mpe2 weighs the shared distance and an agent's own collisions by half each.
        mean = -distance / 2 - collisions / agents
        # The older MPE adds both up over the agents, and each agent collides with itself.
        score = (2 * mean - 1) * agents * active if dynamics.summed_score else mean
        over = active & (self._steps >= self._config.spread_steps)
        shaped = (mean + self._gamma * self._potential() - before) * active
        shaped *= 3 / agents  # so that one set of learning settings suits every team
        return Outcome(score, shaped, np.zeros_like(active), over)

    def _potential(self) -> np.ndarray:
        """A rough value of the state. With it a thrust pays at once, and not steps later."""
        coasted = self.positions + _COASTING_SECONDS * self.velocities
        return -_POTENTIAL_PER_DISTANCE * _uncovered(coasted, self.landmarks)

    def measures(self) -> Arrays:
        return {"collisions": self._collisions}


@numba.njit(cache=True)
def _scatter(points: np.ndarray, reach: float, streams: np.ndarray, worlds: np.ndarray) -> None:
    for world in worlds:
        for point in range(points.shape[1]):
            for axis in range(2):
                points[world, point, axis] = reach * (2 * uniform(streams, world) - 1)


@numba.njit(cache=True)
def _disturb(actions: np.ndarray, active: np.ndarray, noise: float, streams: np.ndarray) -> None:
    for world in range(len(actions)):
        if active[world]:
            for agent in range(actions.shape[1]):
                draw = uniform(streams, world)
                if draw < noise:
                    actions[world, agent] = int(ACTIONS * draw / noise)


@numba.njit(cache=True, inline="always")
def _squared(these: np.ndarray, those: np.ndarray, world: int, this: int, that: int) -> float:
    """The squared distance between two points of a world."""
    x = these[world, this, 0] - those[world, that, 0]
    y = these[world, this, 1] - those[world, that, 1]
    return x * x + y * y


@numba.njit(cache=True, inline="always")
def _add_contact_forces(positions: np.ndarray, world: int, forces: np.ndarray) -> None:
    for agent in range(positions.shape[1]):
        for other in range(agent):
            apart = math.sqrt(_squared(positions, positions, world, agent, other))
            if 0 < apart < _CONTACT_RANGE:
                overlap = _CONTACT_MARGIN * np.logaddexp(0.0, (DIAMETER - apart) / _CONTACT_MARGIN)
                for axis in range(2):
                    away = (positions[world, agent, axis] - positions[world, other, axis]) / apart
                    forces[agent, axis] += _CONTACT_FORCE * overlap * away
                    forces[other, axis] -= _CONTACT_FORCE * overlap * away


@numba.njit(cache=True)
def _move(
    positions: np.ndarray,
    velocities: np.ndarray,
    thrusts: np.ndarray,
    active: np.ndarray,
    velocity_first: bool,
) -> None:
    contact = np.zeros(positions.shape[1:])
    for world in range(len(positions)):
        if not active[world]:
            continue
        _add_contact_forces(positions, world, contact)
        for agent in range(positions.shape[1]):
            for axis in range(2):
                before = velocities[world, agent, axis]
                force = ACCELERATION * thrusts[world, agent, axis] + contact[agent, axis]
                after = before * SPEED_KEPT + force * STEP_SECONDS
                velocities[world, agent, axis] = after
                speed = after if velocity_first else before
                positions[world, agent, axis] += speed * STEP_SECONDS
                contact[agent, axis] = 0


@numba.njit(cache=True)
def _uncovered(positions: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """Per world, the sum of each landmark's distance to its nearest agent."""
    worlds, agents, _ = positions.shape
    total = np.zeros(worlds)
    for world in range(worlds):
        for landmark in range(agents):
            nearest = math.inf
            for agent in range(agents):
                nearest = min(nearest, _squared(positions, landmarks, world, agent, landmark))
            total[world] += math.sqrt(nearest)
    return total


@numba.njit(cache=True)
def _collisions(positions: np.ndarray) -> np.ndarray:
    """Per world, the pairs of agents that overlap."""
    worlds, agents, _ = positions.shape
    pairs = np.zeros(worlds, np.int64)
    for world in range(worlds):
        for agent in range(agents):
            for other in range(agent):
                pairs[world] += _squared(positions, positions, world, agent, other) < DIAMETER**2
    return pairs


@numba.njit(cache=True)
def _observe(
    positions: np.ndarray, velocities: np.ndarray, landmarks: np.ndarray, out: np.ndarray
) -> None:
    worlds, agents, _ = positions.shape
    for world in range(worlds):
        for agent in range(agents):
            for axis in range(2):
                own = positions[world, agent, axis]
                out[world, agent, VELOCITY + axis] = velocities[world, agent, axis]
                out[world, agent, POSITION + axis] = own
                slot = LANDMARKS + axis
                for landmark in range(agents):
                    out[world, agent, slot] = landmarks[world, landmark, axis] - own
                    slot += 2
                for other in range(agents):
                    if other != agent:
                        out[world, agent, slot] = positions[world, other, axis] - own
                        slot += 2


@numba.njit(cache=True)
def _hide_teammates(observations: np.ndarray, fov: float) -> None:
    """A teammate outside the square of half-width `fov` reads as zeros."""
    worlds, agents, _ = observations.shape
    for world in range(worlds):
        for agent in range(agents):
            for teammate in range(agents - 1):
                slot = LANDMARKS + 2 * (agents + teammate)
                x, y = observations[world, agent, slot], observations[world, agent, slot + 1]
                if max(abs(x), abs(y)) > fov:
                    observations[world, agent, slot] = observations[world, agent, slot + 1] = 0
