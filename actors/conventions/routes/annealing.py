"""One round of simulated annealing, on some of the pieces."""

from typing import Any, NamedTuple

import numpy as np

from actors.conventions.routes.distances import Ruler, blocks_apart, cost, with_tolls
from actors.conventions.routes.edits import Splice, propose
from actors.conventions.routes.pieces import Pieces, bend, replace
from actors.envs.graph import NONE, inlined, kernel

# An edit that could pay only by saving more than this, in eighths of a circle, is not looked at.
_LIKELY_BEND_SAVED = 8
STRIDE = np.uint64(0x9E3779B97F4A7C15)  # of a SplitMix64 stream
_LUCK = -np.log((np.arange(4096) + 0.5) / 4096)  # exponential draws, by 12 random bits


class Prices(NamedTuple):
    """A route of n steps costs step * n + stiffness * max(0, n - knee)^2, and more for turns."""

    temperature: float
    step: float
    stiffness: float
    bend: float  # for an eighth of a circle
    over_knee: np.ndarray  # [robot] its steps less its knee
    # [robot] the threads that edit its route. Each expects the others to do as it does.
    editors: np.ndarray


@kernel
def anneal(
    pieces: Pieces,
    ruler: Ruler,
    prices: Prices,
    is_mine: np.ndarray,
    sweeps: int,
    seed: int,
    buffers: np.ndarray,
) -> None:
    """Try an edit at each slot of the marked pieces, again and again.

    It stops after the effort of `sweeps` passes in which no edit is made. So a round takes about
    the same time at any temperature, and yet reads no clock.
    """
    stream, effort = np.uint64(seed), 0
    for piece in range(len(is_mine)):
        effort += sweeps * is_mine[piece] * (pieces.last[piece] + 1 - pieces.first[piece])
    while effort > 0:
        for piece in range(len(is_mine)):
            slot = pieces.first[piece] + 0
            while is_mine[piece] and slot <= pieces.last[piece]:
                stream += STRIDE
                bits = scrambled(stream)
                effort -= attempt(pieces, ruler, prices, is_mine, piece, slot, NONE, bits, buffers)
                slot += 1


@inlined
def attempt(
    pieces: Pieces,
    ruler: Ruler,
    prices: Prices,
    is_mine: np.ndarray,
    piece: int,
    slot: int,
    cell: int,
    bits: np.uint64,
    buffers: np.ndarray,
) -> int:
    """Try a random edit, as `propose` draws it. Returns the effort, in edits proposed."""
    choices: Any = np.int64(bits >> np.uint64(12))
    one, two = propose(pieces, ruler, is_mine, piece, slot, cell, choices)
    allowance = prices.temperature * _LUCK[bits & np.uint64(4095)]
    if one[0] == NONE or not _fits(pieces, one, two):
        return 1
    return 1 + _try(pieces, ruler, prices, one, two, allowance, buffers)


@inlined
def scrambled(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def _size(splice: Splice) -> int:
    _, _, _, begin, end, next_begin, next_end = splice
    return (abs(end - begin) + (begin != NONE)) + (
        abs(next_end - next_begin) + (next_begin != NONE)
    )


@inlined
def _has_room(pieces: Pieces, splice: Splice) -> bool:
    piece, low, high = splice[:3]
    return pieces.last[piece] + _size(splice) - (high - low - 1) <= pieces.limit[piece]


@inlined
def _fits(pieces: Pieces, one: Splice, two: Splice) -> bool:
    if two[0] == NONE:
        return True
    return (
        (one[2] < two[1] or two[2] < one[1]) and _has_room(pieces, one) and _has_room(pieces, two)
    )


@inlined
def _leg(ruler: Ruler, cell: int, other: int, exact: bool) -> int:
    if exact:
        return cost(ruler, cell, other)
    return with_tolls(ruler, cell, other, blocks_apart(ruler.places, cell, other))


@inlined
def _steps_added(pieces: Pieces, ruler: Ruler, splice: Splice, exact: bool) -> int:
    """Unless `exact`, the least that it can be."""
    piece, low, high, begin, end, next_begin, next_end = splice
    if piece == NONE:
        return 0
    cells, clock = pieces.cells, pieces.clock
    steps, at = clock[low] - clock[high], low
    if begin != NONE:
        steps += _leg(ruler, cells[at], cells[begin], exact) + abs(clock[end] - clock[begin])
        at = end
    if next_begin != NONE:
        steps += _leg(ruler, cells[at], cells[next_begin], exact)
        steps += abs(clock[next_end] - clock[next_begin])
        at = next_end
    return steps + _leg(ruler, cells[at], cells[high], exact)


@inlined
def _route_cost(prices: Prices, robot: int, added: int) -> float:
    before, editors = prices.over_knee[robot], prices.editors[robot]
    excess = max(before + editors * added, 0.0) ** 2 - max(before, 0.0) ** 2
    return prices.step * added + prices.stiffness * excess / editors


@inlined
def _cost(prices: Prices, robot: int, added: int, other: int, other_added: int) -> float:
    if robot == other:
        return _route_cost(prices, robot, added + other_added)
    return _route_cost(prices, robot, added) + _route_cost(prices, other, other_added)


@kernel
def _rebent(cells: np.ndarray, places: np.ndarray, before: int, slot: int, after: int) -> int:
    """What the turn at a slot gains between two other slots."""
    old = bend(places, cells[slot - 1], cells[slot], cells[slot + 1])
    return bend(places, cells[before], cells[slot], cells[after]) - old


@inlined
def _stretch_rebent(
    cells: np.ndarray, places: np.ndarray, before: int, begin: int, end: int, after: int
) -> int:
    if begin == end:
        return _rebent(cells, places, before, begin, after)
    way = 1 if end > begin else -1
    added = _rebent(cells, places, before, begin, begin + way)
    return added + _rebent(cells, places, end - way, end, after)


@inlined
def _bend_added(cells: np.ndarray, places: np.ndarray, splice: Splice) -> int:
    piece, low, high, begin, end, next_begin, next_end = splice
    if piece == NONE:
        return 0
    added, at = _rebent(cells, places, low - 1, low, high if begin == NONE else begin), low
    if begin != NONE:
        after = high if next_begin == NONE else next_begin
        added += _stretch_rebent(cells, places, at, begin, end, after)
        at = end
    if next_begin != NONE:
        added += _stretch_rebent(cells, places, at, next_begin, next_end, high)
        at = next_end
    return added + _rebent(cells, places, at, high, high + 1)


@inlined
def _try(
    pieces: Pieces,
    ruler: Ruler,
    prices: Prices,
    one: Splice,
    two: Splice,
    allowance: float,
    buffers: np.ndarray,
) -> int:
    """Make the edit if it costs less than the allowance. The cheap tests come first.

    Returns the further effort, in edits proposed.
    """
    robot, other = pieces.robot[one[0]], pieces.robot[one[0] if two[0] == NONE else two[0]]
    added = _steps_added(pieces, ruler, one, False)
    other_added = _steps_added(pieces, ruler, two, False)
    least = _cost(prices, robot, added, other, other_added)
    if least - prices.bend * _LIKELY_BEND_SAVED >= allowance:
        return 0
    allowance -= prices.bend * _bend_added(pieces.cells, ruler.places, one)
    allowance -= prices.bend * _bend_added(pieces.cells, ruler.places, two)
    if least >= allowance:
        return 2
    added = _steps_added(pieces, ruler, one, True)
    other_added = _steps_added(pieces, ruler, two, True)
    if _cost(prices, robot, added, other, other_added) >= allowance:
        return 3
    prices.over_knee[robot] += prices.editors[robot] * added
    prices.over_knee[other] += prices.editors[other] * other_added
    if two[1] > one[1]:  # the later one first, since it shifts what follows it
        one, two = two, one
    _gather(pieces.cells, one, buffers[0])
    _gather(pieces.cells, two, buffers[1])
    written = replace(pieces, ruler, one[0], one[1], one[2], buffers[0], _size(one))
    if two[0] != NONE:
        written += replace(pieces, ruler, two[0], two[1], two[2], buffers[1], _size(two))
    return 10 + written // 16


@kernel
def _gather(cells: np.ndarray, splice: Splice, buffer: np.ndarray) -> None:
    count = 0
    for begin, end in (splice[3:5], splice[5:7]):
        if begin != NONE:
            way = 1 if end > begin else -1
            for slot in range(begin, end + way, way):
                buffer[count] = cells[slot]
                count += 1
