"""The edits that local search tries. Each makes two cells that lie near each other follow.

An edit is two splices. A splice keeps the slots `low` and `high` of a piece, and fills the gap
between them with up to two stretches of present slots, each from one slot to another in either
direction: (piece, low, high, from, to, from, to). NONE stands for a stretch or splice not used.
"""

from typing import Any

import numpy as np

from actors.conventions.routes.distances import Ruler
from actors.conventions.routes.pieces import Pieces
from actors.envs.graph import NONE, inlined

Splice = tuple[int, int, int, int, int, int, int]
UNUSED = (NONE, NONE, NONE, NONE, NONE, NONE, NONE)

# Side by side comes up twice as often as two steps apart.
_RANKS = np.array([0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 4, 5, 6, 7])


@inlined
def _splice(piece: int, low: int, high: int, begin: int, end: int) -> Splice:
    whole: Any = np.int64  # one type for all splices
    return whole(piece), whole(low), whole(high), whole(begin), whole(end), NONE, NONE


@inlined
def _near(pieces: Pieces, ruler: Ruler, slot: int, bits: int) -> tuple[int, int]:
    """The piece and slot of a cell near that of `slot`, or NONE."""
    cell = pieces.cells[slot]
    other = NONE if cell == NONE else ruler.candidates[cell, _RANKS[bits & 15]]
    if other == NONE:
        return NONE, NONE
    return pieces.piece_of[other], pieces.slot_of[other]


@inlined
def _end(pieces: Pieces, piece: int, way: int) -> int:
    """The slot of the fixed cell that lies this way."""
    return pieces.last[piece] if way > 0 else pieces.first[piece]


@inlined
def _filled(piece: int, slot: int, other_slot: int, begin: int, end: int) -> Splice:
    """The gap between two slots gets a stretch, whose `begin` comes next to `slot`."""
    if slot < other_slot:
        return _splice(piece, slot, other_slot, begin, end)
    return _splice(piece, other_slot, slot, end, begin)


@inlined
def _partner(pieces: Pieces, ruler: Ruler, slot: int, cell: int, bits: int) -> tuple[int, int]:
    if cell == NONE:
        if bits >> 11 & 255:
            return _near(pieces, ruler, slot, bits >> 7)
        cell = (bits >> 20) % len(pieces.slot_of)  # now and then, so that idle robots find work
    return pieces.piece_of[cell], pieces.slot_of[cell]


@inlined
def propose(
    pieces: Pieces, ruler: Ruler, is_mine: np.ndarray, piece: int, slot: int, cell: int, bits: int
) -> tuple[Splice, Splice]:
    """An edit that joins a slot to a cell, or if NONE to one near it. It takes 52 random bits."""
    side, way, kind = 1 - (bits & 2), 1 - (bits >> 1 & 2), bits >> 3 & 15
    other_piece, other = _partner(pieces, ruler, slot, cell, bits)
    if other_piece == NONE or not is_mine[other_piece] or other == slot:
        return UNUSED, UNUSED
    if slot == _end(pieces, piece, side):
        side = -side
    if kind < 4 and piece == other_piece:
        return _reversal(piece, slot, other, side), UNUSED
    if kind < 8 and kind >= 4 and piece == other_piece:
        return _moved_loop(pieces, ruler, is_mine, piece, slot, other, bits >> 19)

    # The stretch from `other` to `far` comes next to `slot`, in place of all up to `kept`.
    far, kept = other + way * (bits >> 19 & 1) * (1 + (bits >> 20 & 1)), slot + side
    if kind < 3:
        far, kept = _end(pieces, other_piece, way) - way, _end(pieces, piece, side)
    elif kind < 10:
        closing_piece, closing = _near(pieces, ruler, other - way, bits >> 21)
        if closing_piece != other_piece or closing == other:
            return UNUSED, UNUSED
        way = 1 if closing > other else -1
        far = closing - way
    elif kind < 12 and piece != other_piece:
        far = other + way * (bits >> 25 & (1 << (bits >> 33 & 7)) - 1)
    if not pieces.first[other_piece] < far < pieces.last[other_piece]:
        return UNUSED, UNUSED
    if kind in (10, 11) and piece != other_piece:
        kept_piece, kept = _near(pieces, ruler, far, bits >> 21)
        if kept_piece != piece or kept == slot:
            return UNUSED, UNUSED
        side = 1 if kept > slot else -1
    arrives = _filled(piece, slot, kept, other, far)
    if kept == slot + side:
        return arrives, _filled(other_piece, other - way, far + way, NONE, NONE)
    if bits >> 36 & 3 == 0:
        return arrives, _filled(other_piece, other - way, far + way, kept - side, slot + side)
    return arrives, _filled(other_piece, other - way, far + way, slot + side, kept - side)


@inlined
def _reversal(piece: int, slot: int, other: int, side: int) -> Splice:
    low, high = min(slot, other) - (side < 0), max(slot, other) + (side > 0)
    return _splice(piece, low, high, high - 1, low + 1) if high - low > 2 else UNUSED


@inlined
def _moved_loop(
    pieces: Pieces, ruler: Ruler, is_mine: np.ndarray, piece: int, slot: int, other: int, bits: int
) -> tuple[Splice, Splice]:
    """Short-cut from `slot` to `other`, close what lay between into a loop, and join that in
    elsewhere. A tour that never crosses itself changes its shape in no simpler way."""
    low, high = min(slot, other), max(slot, other)
    if high - low < 4:
        return UNUSED, UNUSED
    opening = low + 1 + (bits >> 8 & 0xFFFF) * (high - low - 2) // 0x10000
    host, anchor = _near(pieces, ruler, opening, bits)
    if host == NONE or not is_mine[host]:
        return UNUSED, UNUSED
    leaves = _splice(piece, low, high, NONE, NONE)
    if bits & 16:
        return leaves, (host, anchor, anchor + 1, opening, low + 1, high - 1, opening + 1)
    return leaves, (host, anchor - 1, anchor, opening + 1, high - 1, low + 1, opening)
