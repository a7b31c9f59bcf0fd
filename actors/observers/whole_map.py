"""The paper's state for coverage: every cell's need of cover, then every cell's robot count."""

import numpy as np

from actors.envs.floor import MOVES, Floor
from common.errors import InputError
from common.specs import NOTHING, Arrays, ArraySpec, InputSpec

MAX_CELLS = 128 * 128


class WholeMap:
    def __init__(self, floor: Floor, worlds: int) -> None:
        cells = floor.shape[0] * floor.shape[1]
        if cells > MAX_CELLS:
            raise InputError(f"the paper's network takes maps of up to {MAX_CELLS} cells")
        self.spec = InputSpec(floor.robots, len(MOVES), ArraySpec("float16", (2 * cells,)), NOTHING)
        self._floor = floor
        self._every_move = np.ones((worlds, len(MOVES)), bool)

    def observe(self, raw: Arrays, first: np.ndarray) -> Arrays:
        positions, worlds = raw["positions"], len(first)
        planes = np.zeros((worlds, 2, len(self._floor.walls)), np.float16)
        planes[:, 0] = raw["uncovered"]
        np.add.at(planes[:, 1], (np.arange(worlds)[:, None], positions), 1)
        return {
            "order": self._floor.priority_order(positions),
            "alive": np.ones(positions.shape, bool),
            "observation": self._floor.unflatten(planes).reshape(worlds, -1),
        }

    def look(self, turn: int, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.spec.view.zeros(len(actions)), self._every_move
