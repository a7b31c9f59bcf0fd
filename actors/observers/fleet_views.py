"""What each robot of a fleet sees: the floor around it, its route there, and how robots slip.

A robot's frame is turned so that its guide points ahead, and mirrored so that the likelier slip
goes left. So one lesson serves eight directions. No size depends on the map or the team, and every
feature is a byte that networks read as 0 to 1.
"""

from typing import NamedTuple

import numba
import numpy as np

from actors.conventions.fleet_guides import Greedy, MendedRoutes
from actors.conventions.routes.distances import Ruler
from actors.conventions.routes.live import Drift, saved_by
from actors.conventions.routes.pieces import Pieces
from actors.conventions.traffic import Traffic, legal_moves, open_moves, traffic_of
from actors.envs.fleet import (
    MOVES,
    REMAINING,
    WAIT,
    Fleet,
    Standing,
    claim,
    may_enter,
    slip_chances,
)
from actors.envs.graph import NONE
from actors.envs.search import first_move
from actors.observers.base import TeamObserver
from actors.observers.squashing import ON, squash
from common.specs import Arrays, ArraySpec, InputSpec

_REACH = 3
_HEADINGS = np.array([[0, -1], [-1, 0], [0, 1], [1, 0]])
_SQUARE = np.mgrid[-_REACH : _REACH + 1, -_REACH : _REACH + 1].reshape(2, -1).T
# The spots that a robot sees, nearest first, and the spot that each move leads to from each.
_SPOTS = _SQUARE[abs(_SQUARE).sum(1).argsort(kind="stable")][: 2 * _REACH * (_REACH + 1) + 1]
_LEADS_TO = (_SPOTS[:, None, None] + _HEADINGS[:, None] == _SPOTS).all(-1)
_NEXT_SPOT = np.where(_LEADS_TO.any(-1), _LEADS_TO.argmax(-1), NONE)
_SEEN = len(_SPOTS)

# Where each part of an observation begins: planes of spots, numbers by action, and single ones.
_FLOOR, _UNCOVERED, _ROUTE, _GUIDED = range(0, 4 * _SEEN, _SEEN)
_SLIPS, _GAINS, _SINGLES = range(_GUIDED + 4, _GUIDED + 16, 4)
_FEW_LEFT, _MANY_LEFT, _TO_GOAL, _LENGTH, _SLACK, _EXCESS, _MEAN, _OBSERVATION_SIZE = range(
    _SINGLES, _SINGLES + 8
)


class _Outlook(NamedTuple):
    """One world's state, by robot."""

    gains: np.ndarray  # [robot, move] the progress that arriving there would be
    worth: np.ndarray  # [robot, order] the progress to expect of it
    around: np.ndarray  # [robot, spot] cells
    frames: np.ndarray  # [robot, action] moves
    useful: np.ndarray  # [robot] the moves that follow the guide or cover a cell


class _World:
    def __init__(self, fleet: Fleet, has_routes: bool) -> None:
        self.now, robots = fleet.now, len(fleet.now.working)
        self.guide = (MendedRoutes if has_routes else Greedy)(fleet)
        self.outlook = _Outlook(
            np.zeros((robots, 4)),
            np.zeros((robots, len(MOVES))),
            np.zeros((robots, _SEEN), np.int32),
            np.zeros((robots, len(MOVES)), np.int64),
            np.zeros(robots, np.int64),
        )

    def observe(self, observation: np.ndarray) -> float:
        """Fill in `observation` [turn, feature]. Returns a robot's progress in the last step."""
        now, guide, outlook = self.now, self.guide, self.outlook
        wishes = guide.wishes()
        self.traffic = traffic_of(now, wishes)
        self.team, progress = _observe(now, outlook, wishes, self.traffic.order, observation)
        if isinstance(guide, MendedRoutes):
            live, order = guide.routes, self.traffic.order
            progress += guide.steps_saved
            _add_routes(live.pieces, live.ruler, live.drift, now, outlook, order, observation)
        _add_gains(now, outlook, self.traffic.order, observation)
        return progress / self.team

    def look(self, turns: range, actions: np.ndarray, views: np.ndarray, masks: np.ndarray) -> None:
        if turns.start == 0:
            self._claims = self.traffic.holders.copy()
        if (begin := turns.start) < (end := min(turns.stop, self.team)):
            state = self.now, self.traffic, self.outlook, self._claims
            _look(*state, begin, end, actions, views, masks)


class FleetViews(TeamObserver):
    def __init__(self, robots: int, has_routes: bool) -> None:
        self.spec = InputSpec(
            agents=robots,
            actions=len(MOVES),
            observation=ArraySpec("uint8", (robots, _OBSERVATION_SIZE)),
            view=ArraySpec("uint8", (_SEEN,)),
        )
        self._has_routes = has_routes
        self._worlds: dict[int, _World] = {}

    def observe(self, raw: Arrays, first: np.ndarray) -> Arrays:
        shape = len(first), self.spec.agents
        observation, progress = self.spec.observation.zeros(len(first)), np.zeros(len(first))
        order, alive = np.indices(shape, np.int16)[1], np.zeros(shape, bool)
        true_actions = np.full((*shape, len(MOVES)), WAIT)
        for index, fleet in enumerate(raw["fleet"]):
            if first[index]:
                self._worlds[index] = _World(fleet, self._has_routes)
            world = self._worlds[index]
            progress[index] = world.observe(observation[index])
            robots = world.traffic.order
            order[index, : len(robots)], alive[index, : world.team] = robots, True
            true_actions[index, : world.team] = world.outlook.frames[robots[: world.team]]
        inputs = {"order": order, "alive": alive, "observation": observation}
        return inputs | {"true_actions": true_actions, "progress": progress}

    def look(self, turn: int, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        views, masks = self._look(range(turn, turn + 1), actions)
        return views[:, 0], masks[:, 0]

    def look_at_all(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._look(range(self.spec.agents), actions)

    def _look(self, turns: range, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        views = self.spec.view.zeros(len(actions), len(turns))
        masks = np.zeros((len(actions), len(turns), len(MOVES)), bool)
        for index, world in self._worlds.items():
            world.look(turns, actions[index], views[index], masks[index])
        return views, masks


@numba.njit(cache=True)
def _observe(
    now: Standing, outlook: _Outlook, wishes: np.ndarray, order: np.ndarray, observation: np.ndarray
) -> tuple[int, float]:
    progress, team = 0.0, now.working.sum()
    for robot, move in enumerate(now.orders):  # what they promised, which luck does not blur
        progress += outlook.worth[robot, move]
    chances = slip_chances(now.slips)
    for turn, robot in enumerate(order[:team]):
        out, frame, around = observation[turn], outlook.frames[robot], outlook.around[robot]
        ahead = first_move(wishes[robot], 0)
        left = 3 if chances[(ahead + 3) % 4] > chances[(ahead + 1) % 4] else 1
        for action in range(4):
            frame[action] = (ahead + left * action) % 4
        frame[WAIT] = WAIT
        around[:], around[0] = NONE, now.positions[robot]
        for spot in range(_SEEN):
            if around[spot] == NONE:
                continue
            out[_FLOOR + spot], out[_UNCOVERED + spot] = ON, ON * now.uncovered[around[spot]]
            for action in range(4):
                beside = _NEXT_SPOT[spot, action]
                if beside > spot and around[beside] == NONE:
                    around[beside] = now.neighbours[around[spot], frame[action]]
        outlook.useful[robot] = wishes[robot]
        for action, move in enumerate(frame[:WAIT]):
            cell = now.neighbours[around[0], move]
            outlook.gains[robot, move] = cell != NONE and now.uncovered[cell]
            outlook.useful[robot] |= int(outlook.gains[robot, move]) << move
            out[_GUIDED + action] = ON * (wishes[robot] >> move & 1)
            out[_SLIPS + action] = min(ON, int(2.5 * ON * chances[move]))
        out[_FEW_LEFT] = squash(now.tallies[REMAINING] / team, 2)
        out[_MANY_LEFT] = squash(now.tallies[REMAINING] / team, 12)
    return team, progress


@numba.njit(cache=True)
def _add_routes(
    pieces: Pieces,
    ruler: Ruler,
    drift: Drift,
    now: Standing,
    outlook: _Outlook,
    order: np.ndarray,
    observation: np.ndarray,
) -> None:
    """The prior: how soon its route comes to each spot, and how its length compares."""
    team, lengths = now.working.sum(), pieces.clock[pieces.last] * drift.steps_per_cost
    mean, longest = lengths.sum() / team, lengths.max()
    for turn, robot in enumerate(order[:team]):
        out, length = observation[turn], lengths[robot]
        for spot, cell in enumerate(outlook.around[robot]):
            if cell != NONE and pieces.piece_of[cell] == robot:
                out[_ROUTE + spot] = ON - squash(pieces.last[robot] - 1 - pieces.slot_of[cell], 4)
        for move in range(4):
            outlook.gains[robot, move] = saved_by(pieces, ruler, drift, robot, move)
        out[_TO_GOAL] = squash(
            length - pieces.clock[pieces.last[robot] - 1] * drift.steps_per_cost, 4
        )
        out[_LENGTH] = squash(length, 3)
        out[_SLACK] = squash(longest - length, 3)
        out[_EXCESS] = squash(max(0, length - mean), 3)
        out[_MEAN] = squash(mean, 12)


@numba.njit(cache=True)
def _add_gains(
    now: Standing, outlook: _Outlook, order: np.ndarray, observation: np.ndarray
) -> None:
    chances = slip_chances(now.slips)
    outlook.worth[:] = 0
    for turn, robot in enumerate(order[: now.working.sum()]):
        gains = outlook.gains[robot]
        by_slips, as_told = (chances * gains).sum(), max(0.0, 1 - chances.sum())
        for action, move in enumerate(outlook.frames[robot, :WAIT]):
            outlook.worth[robot, move] = by_slips + as_told * gains[move]
            observation[turn, _GAINS + action] = ON * (min(max(gains[move], -2), 6) + 2) / 8


@numba.njit(cache=True)
def _look(
    now: Standing,
    traffic: Traffic,
    outlook: _Outlook,
    claims: np.ndarray,
    begin: int,
    end: int,
    actions: np.ndarray,
    views: np.ndarray,
    masks: np.ndarray,
) -> None:
    """A view shows the spots that other robots hold, by standing or by the earlier picks."""
    order, frames = traffic.order, outlook.frames
    for turn in range(begin, end):
        if turn:
            robot = order[turn - 1]
            move = frames[robot, actions[turn - 1]]
            if move != WAIT:
                claim(now.nearness, claims, now.neighbours[now.positions[robot], move], robot)
        robot = order[turn]
        for spot, cell in enumerate(outlook.around[robot]):
            views[turn - begin, spot] = ON * (cell != NONE and not may_enter(claims, cell, robot))
        is_open = open_moves(now.neighbours, claims, now.positions[robot], robot)
        legal = legal_moves(is_open, traffic.duties[robot], outlook.useful[robot])
        for action, move in enumerate(frames[robot]):
            masks[turn - begin, action] = legal >> move & 1
