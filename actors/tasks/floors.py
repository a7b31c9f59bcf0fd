"""Coverage of any floor, by a fleet that keeps apart and meets with troubles, as a task."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from actors.animation.coverage import CoverageFilm
from actors.controllers import Player, RandomActions
from actors.conventions.fleet_guides import Greedy, Guide, Guided, MendedRoutes, RoutesThenGreedy
from actors.envs.fleet import MOVES, Fleet
from actors.envs.floors import Floors
from actors.envs.generated_floors import generated_ground
from actors.envs.ground import TRAINING_HASTE, Ground, ground_of
from actors.episodes import evaluation_seeds, record
from actors.observers.fleet_views import FleetViews
from actors.tasks.base import PresentedTask, Scores, check_baseline
from actors.tasks.coverage import coverage_columns, coverage_notes
from common.config import Config
from common.errors import InputError
from common.seeds import Purpose, purpose_of

# A world's routes take up to 4 kB a cell.
_MOST_CELLS_AT_ONCE = 1 << 16
_CELLS_IN_A_QUICK_EVALUATION = 20_000
_CELLS_PER_ROBOT = 64  # on a generated floor, roughly

_GUIDES: dict[str, Callable[[Fleet], Guide]] = {
    "mended": MendedRoutes,
    "routes": RoutesThenGreedy,
    "greedy": Greedy,
}


class FloorsTask(PresentedTask):
    moves: tuple[str, ...] = MOVES
    baselines: tuple[str, ...] = tuple(_GUIDES)
    validation_share = 0.1

    def __init__(self, config: Config, ground: Ground | None = None) -> None:
        self._env = env = config.env
        self._ground = ground or (None if env.is_generated else ground_of(env))
        self._hasty = self._ground and replace(self._ground, haste=TRAINING_HASTE)
        self._robots = self._ground.robots if self._ground else env.robots or 0
        if not self._robots:
            raise InputError("generated floors need --env.robots")
        self.help_given = "masked, route prior" if env.has_priors else "masked"
        self._unreachable_cells = self._ground.unreachable_cells if self._ground else 0
        self.facts = {"unreachable_cells": self._unreachable_cells}
        cells = len(self._ground.to_cover) if self._ground else _CELLS_PER_ROBOT * self._robots
        self.most_worlds = max(1, _MOST_CELLS_AT_ONCE // cells)
        self.quick_episodes = max(1, _CELLS_IN_A_QUICK_EVALUATION // cells)
        self.usual_episodes = min(self.usual_episodes, self.quick_episodes)

    def _ground_for(self, seed: int) -> Ground:
        ground = self._hasty if purpose_of(seed) == Purpose.TRAINING else self._ground
        return ground or generated_ground(seed, self._robots)

    def environment(self, worlds: int) -> Floors:
        return Floors(self._env, self._ground_for, worlds)

    def observer(self, worlds: int) -> FleetViews:
        return FleetViews(self._robots, self._env.has_priors)

    def baseline(self, name: str, seed: int) -> Player:
        check_baseline(name, (*self.baselines, "random"))
        if name == "random":
            controller = RandomActions(self._robots, len(MOVES), seed)
            return lambda worlds: controller
        return lambda worlds: Guided(_GUIDES[name], self._robots)

    def columns(self, scores: Scores) -> dict[str, str]:
        return coverage_columns(scores)

    def footnotes(self, rows: Mapping[str, Scores]) -> list[str]:
        scores = next(iter(rows.values()))
        notes = coverage_notes(scores, self._unreachable_cells)
        if scores["failed_robots"]:
            notes.append(
                f"Failed robots in an episode: {scores['failed_robots']:.3g}. "
                f"Cells that they cut off: {scores['cut_off_cells']:.1f}."
            )
        return notes

    def film(self, player: Player, seed: int) -> CoverageFilm:
        fleets = record(self.environment(1), player(1), seed, "fleet", _snapshot)
        ground = self._ground_for(int(evaluation_seeds(1, seed)[0]))
        places = ground.graph.places[:, ::-1]
        places = places - places.min(0) + 1  # the floor alone, in a frame of wall
        walls, to_cover = np.ones(places.max(0) + 2, bool), np.zeros(places.max(0) + 2, bool)
        walls[*places.T], to_cover[*places.T] = False, ground.to_cover
        return CoverageFilm(walls, to_cover, places[fleets[:, 0]], fleets[:, 1] != 0)


def _snapshot(fleet: Fleet) -> np.ndarray:
    return np.array([fleet.now.positions, fleet.now.working])
