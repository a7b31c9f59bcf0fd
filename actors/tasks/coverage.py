"""Multi-robot coverage as a task."""

from collections.abc import Mapping

from actors.animation.coverage import CoverageFilm
from actors.controllers import Controller, Player, RandomActions
from actors.envs.coverage import Coverage
from actors.envs.coverage_baselines import Greedy, Nearest
from actors.envs.floor import MOVES, build_floor
from actors.episodes import record
from actors.observers.base import Observer
from actors.observers.local_views import LocalViews
from actors.observers.simultaneous import Simultaneous
from actors.observers.whole_map import WholeMap
from actors.tasks.base import PresentedTask, Scores, check_baseline, with_spread
from common.config import Config
from common.errors import InputError

# Keeps the per-world grids of one process within a few hundred MB on the largest maps.
_MOST_CELLS_AT_ONCE = 1 << 20
_CELLS_IN_A_QUICK_EVALUATION = 150_000


def coverage_columns(scores: Scores) -> dict[str, str]:
    return {
        "steps": with_spread(scores, "steps", 1),
        "team return": with_spread(scores, "return", 1),
        "completed": f"{100 * scores['completed']:.4g}%",
    }


def coverage_notes(scores: Scores, unreachable_cells: int) -> list[str]:
    notes = [f"The lower bound is {scores['lower_bound']:.1f} steps."]
    if unreachable_cells:
        notes.append(f"{unreachable_cells} unreachable cells are left out.")
    return notes


class CoverageTask(PresentedTask):
    moves: tuple[str, ...] = MOVES
    baselines: tuple[str, ...] = ("greedy", "nearest", "random")
    validation_share = 0.5

    def __init__(self, config: Config) -> None:
        self._config = config
        self.floor = build_floor(config.env)
        self.help_given = "guided" if config.env.guide else ""
        self.facts = {"unreachable_cells": self.floor.unreachable_cells}
        cells = max(len(self.floor.walls), 64 * self.floor.robots)
        self.most_worlds = max(1, _MOST_CELLS_AT_ONCE // cells)
        self.quick_episodes = max(1, _CELLS_IN_A_QUICK_EVALUATION // len(self.floor.walls))
        if config.network.kind == "paper":
            self.quick_episodes = min(self.quick_episodes, 8)  # its LSTM is 60 times the size
            if not config.is_central:
                raise InputError(f"in coverage, network.kind paper is not for {config.algo}")
            if config.env.guide:
                raise InputError("network.kind paper has no action mask: set env.guide to false")

    def environment(self, worlds: int) -> Coverage:
        return Coverage(self.floor, self._config.env.slip, worlds)

    def observer(self, worlds: int) -> Observer:
        config = self._config
        if config.network.kind == "paper":
            return WholeMap(self.floor, worlds)
        in_turn = config.algo == "pcrl"
        views = LocalViews(self.floor, config.env.guide, worlds, in_turn=in_turn)
        return views if in_turn else Simultaneous(views)

    def baseline(self, name: str, seed: int) -> Player:
        # The routes take a search for each episode, so they play only when they are asked for.
        check_baseline(name, (*self.baselines, "routes"))
        if name == "routes":
            from actors.conventions.routes.follower import RouteFollower

            return lambda worlds: RouteFollower(self.floor, worlds)
        if name == "random":
            controller: Controller = RandomActions(self.floor.robots, len(MOVES), seed)
        else:
            controller = Nearest(self.floor) if name == "nearest" else Greedy(self.floor)
        return lambda worlds: controller

    def columns(self, scores: Scores) -> dict[str, str]:
        return coverage_columns(scores)

    def footnotes(self, rows: Mapping[str, Scores]) -> list[str]:
        return coverage_notes(next(iter(rows.values())), self.floor.unreachable_cells)

    def film(self, player: Player, seed: int) -> CoverageFilm:
        positions = record(self.environment(1), player(1), seed, "positions")
        return CoverageFilm.on_floor(self.floor, self.floor.to_cover, positions)
