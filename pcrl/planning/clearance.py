"""Where a round robot can drive: exact distances from straight moves to pixels taken as squares."""

from dataclasses import dataclass, field

import numpy as np

from actors.envs.graph import inlined, kernel
from pcrl.planning.occupancy import Raster

SLACK = 1e-7  # metres, so that rounding does not decide an exact fit


class _Layer:
    def __init__(self, raster: Raster, walls: np.ndarray, is_walled_in: bool) -> None:
        self._raster, self._is_walled_in = raster, is_walled_in
        self._sums = np.zeros(np.add(walls.shape, 1), np.int32)
        np.cumsum(walls, axis=0, out=self._sums[1:, 1:])
        np.cumsum(self._sums, axis=1, out=self._sums)

    def strike_out(self, clear: np.ndarray, moves: np.ndarray, radius: float) -> None:
        pixels, reach = self._raster.to_pixels(moves), radius / self._raster.resolution
        _strike_out(clear, self._sums, pixels.reshape(-1, 4), reach, self._is_walled_in)


@dataclass
class Space:
    raster: Raster
    keepout: Raster | None
    radius: float
    discs: list[tuple[np.ndarray, float]] = field(default_factory=list)  # obstacles

    def __post_init__(self) -> None:
        self._layers = [_Layer(self.raster, ~self.raster.free, is_walled_in=True)]
        if self.keepout:
            self._layers.append(_Layer(self.keepout, self.keepout.occupied, is_walled_in=False))

    def is_clear(self, begins: np.ndarray, ends: np.ndarray | None = None) -> np.ndarray:
        """[...]: whether a robot can drive between points [..., 2], or without `ends` stand."""
        moves = np.stack(np.broadcast_arrays(begins, begins if ends is None else ends), axis=-2)
        shape, moves = moves.shape[:-2], moves.reshape(-1, 2, 2)
        clear = np.ones(len(moves), bool)
        for layer in self._layers:
            layer.strike_out(clear, moves, self.radius - SLACK)
        for centre, size in self.discs:
            clear &= gaps(centre, moves[:, 0], moves[:, 1]) >= size + self.radius - SLACK
        return clear.reshape(shape)


def gaps(points: np.ndarray, begins: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """[...] distances from points to segments, all [..., 2]."""
    along, offsets = ends - begins, points - begins
    share = (offsets * along).sum(-1) / (along * along).sum(-1).clip(min=1e-24)
    return np.linalg.norm(offsets - share.clip(0, 1)[..., None] * along, axis=-1)


@kernel
def _strike_out(
    clear: np.ndarray, sums: np.ndarray, moves: np.ndarray, reach: float, is_walled_in: bool
) -> None:
    """`moves` are in pixels. `sums` counts the walls above and left of each pixel corner."""
    rows, columns = sums.shape[0] - 1, sums.shape[1] - 1
    for index in range(len(moves)):
        x, y, to_x, to_y = moves[index, 0], moves[index, 1], moves[index, 2], moves[index, 3]
        left, right = min(x, to_x) - reach, max(x, to_x) + reach
        top, bottom = min(y, to_y) - reach, max(y, to_y) + reach
        if is_walled_in and (min(left, top) < 0 or right > columns or bottom > rows):
            clear[index] = False
        if clear[index] and min(right, bottom) > 0 and left < columns and top < rows:
            box = int(max(top, 0)), int(min(bottom + 1, rows))
            box_across = int(max(left, 0)), int(min(right + 1, columns))
            clear[index] = not _touches(sums, box, box_across, (x, y, to_x, to_y), reach)


Move = tuple[float, float, float, float]


@inlined
def _walls_in(sums: np.ndarray, top: int, bottom: int, left: int, right: int) -> int:
    return sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]


@inlined
def _touches(
    sums: np.ndarray, rows: tuple[int, int], columns: tuple[int, int], move: Move, reach: float
) -> bool:
    left, right = columns
    if not _walls_in(sums, rows[0], rows[1], left, right):
        return False
    for row in range(*rows):
        if _walls_in(sums, row, row + 1, left, right):
            for column in range(left, right):
                is_wall = _walls_in(sums, row, row + 1, column, column + 1)
                if is_wall and _squared_gap(move, column + 0.5, row + 0.5) < reach * reach:
                    return True
    return False


@inlined
def _squared_gap(move: Move, middle_x: float, middle_y: float) -> float:
    """From a move to the pixel with this middle."""
    x, y = move[0] - middle_x, move[1] - middle_y
    across, down = move[2] - move[0], move[3] - move[1]
    overlaps = max(abs(2 * x + across) - abs(across), abs(2 * y + down) - abs(down)) <= 1
    if overlaps and abs(x * down - y * across) <= (abs(across) + abs(down)) / 2:
        return 0.0
    least = np.inf
    for end in range(2):
        outside_x, outside_y = abs(x + end * across) - 0.5, abs(y + end * down) - 0.5
        least = min(least, max(outside_x, 0.0) ** 2 + max(outside_y, 0.0) ** 2)
    for corner in range(4):
        to_x, to_y = corner % 2 - 0.5 - x, corner // 2 - 0.5 - y
        share = (to_x * across + to_y * down) / max(across * across + down * down, 1e-24)
        share = min(max(share, 0.0), 1.0)
        least = min(least, (to_x - share * across) ** 2 + (to_y - share * down) ** 2)
    return least
