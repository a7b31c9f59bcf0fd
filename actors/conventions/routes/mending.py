"""A little annealing between two steps of a fleet, on routes that are laid out as in `live.py`."""

import numpy as np

from actors.conventions.routes.annealing import STRIDE, Prices, attempt, scrambled
from actors.conventions.routes.distances import Ruler
from actors.conventions.routes.pieces import Pieces
from actors.envs.graph import NONE, inlined, kernel

_TEMPERATURE = 0.02  # in steps
_BEND = 0.03  # for an eighth of a circle; without it, a plan's lanes would soon zigzag
_NEAR_EDITS, _NEAR_SLOTS = 60, 3  # of each route's edits, the last stay this near its robot
_FAR_EVERY = 16  # edits, one is with a cell anywhere on a route
_LEAST_PRICE = 0.2  # of a step on a route far below the mean; at the mean it is 1


def prices_for(lengths: np.ndarray, working: np.ndarray, step: float) -> Prices:
    """`step` is what a step costs. Long routes may differ more, since slips will scatter them."""
    mean = lengths.sum() / np.count_nonzero(working)
    tolerance = step * (1 + (mean / step) ** 0.5) / 2  # above the mean: it doubles the price
    over_knee = lengths + (tolerance * (1 - _LEAST_PRICE) - mean)
    editors, stiffness = np.ones(len(lengths), np.int64), 0.5 / tolerance
    return Prices(_TEMPERATURE * step, _LEAST_PRICE, stiffness, _BEND * step, over_knee, editors)


@inlined
def _draw(stream: np.ndarray) -> np.uint64:
    stream[0] += STRIDE
    return scrambled(stream[0])


@inlined
def _below(stream: np.ndarray, limit: int) -> int:
    return np.int64((_draw(stream) >> np.uint64(32)) * np.uint64(limit) >> np.uint64(32))  # type: ignore[return-value]


@kernel
def mend(
    pieces: Pieces,
    ruler: Ruler,
    prices: Prices,
    working: np.ndarray,
    edits: int,
    stream: np.ndarray,
    buffers: np.ndarray,
) -> None:
    """Try this many edits on each route: anywhere, and last where its robot is."""
    first, last, cells = pieces.first, pieces.last, pieces.cells
    longest = prices.over_knee.argmax()
    for robot in range(len(working)):
        for left in range(edits * working[robot], 0, -1):
            slots, cell = last[robot] - first[robot] + 1, NONE
            slot = last[robot] - _below(
                stream, slots if left > _NEAR_EDITS else min(slots, _NEAR_SLOTS)
            )
            # Late in the work the cells lie far apart, and few have a near partner.
            if left % _FAR_EVERY == 0:
                giver = (robot, robot, longest, _below(stream, len(working)))[_below(stream, 4)]
                size, regions = last[giver] - first[giver] - 1, ruler.regions
                if not size or regions[cells[last[giver]]] != regions[cells[last[robot]]]:
                    continue
                cell = cells[first[giver] + 1 + _below(stream, size)]
                if giver != robot:  # another's cell is tried at the route's end
                    slot = first[robot] + _below(stream, 2)
            attempt(pieces, ruler, prices, working, robot, slot, cell, _draw(stream), buffers)
