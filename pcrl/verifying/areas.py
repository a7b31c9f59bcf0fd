"""Measures a plan on the map's own pixels, by their centres. Lengths are in pixels here."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage

from pcrl.verifying.coverage import largest_pieces
from pcrl.verifying.floors import MetricFloor
from pcrl.verifying.geometry import TOLERANCE, batches, pixels_at
from pcrl.verifying.routes import Routes

MOST_PIECES = 20


@dataclass(frozen=True)
class Areas:
    """In square metres. The floor is the sum of the next three."""

    floor: float
    covered: float
    missed: float
    unreachable: float
    pieces: list[tuple[float, float, float]]  # the largest unreachable ones: area, and x, y inside
    missed_pixels: np.ndarray  # [image row, column]
    unreachable_pixels: np.ndarray
    kept_out_pixels: np.ndarray


def measure_areas(routes: Routes, floor: MetricFloor) -> Areas:
    frame, pixels = floor.walls.frame, _floor_pixels(floor)
    ways = []
    for cells in (*routes.cells, *routes.driven):
        points = frame.from_map(floor.points(cells[np.diff(cells, prepend=-1) != 0]))
        ways.append([np.append(points[:1], points[:-1]), points])
    starts, ends = np.concatenate(ways, axis=1)
    covered = pixels & _swept(pixels.shape, starts, ends, _in_pixels(floor, floor.pitch / 2))

    # The pixel of slack must not quite carry across a wall that is one pixel thick.
    reach = max(floor.radius, floor.pitch / 2) / frame.spacing + 1 - 1e-6
    left = pixels & ~covered
    missed = left & _spread(_drivable(routes, floor, pixels), reach)
    unreachable = left & ~missed
    each, pieces = frame.spacing**2, []
    for size, inside in largest_pieces(unreachable, MOST_PIECES):
        point = complex(frame.to_map(np.array(inside)))
        pieces.append((size * each, point.real, point.imag))
    return Areas(
        floor=int(pixels.sum()) * each,
        covered=int(covered.sum()) * each,
        missed=int(missed.sum()) * each,
        unreachable=int(unreachable.sum()) * each,
        pieces=pieces,
        missed_pixels=missed,
        unreachable_pixels=unreachable,
        kept_out_pixels=~floor.walls.solid & ~pixels,
    )


def _in_pixels(floor: MetricFloor, metres: float) -> float:
    return (metres + TOLERANCE) / floor.walls.frame.spacing


def _floor_pixels(floor: MetricFloor) -> np.ndarray:
    pixels = ~floor.walls.solid
    if floor.keepout and floor.keepout.frame == floor.walls.frame:
        solid = floor.keepout.solid[: pixels.shape[0], : pixels.shape[1]]
        pixels[: solid.shape[0], : solid.shape[1]] &= ~solid
    elif floor.keepout:
        height, width = pixels.shape
        for rows in batches(np.full(height, width)):
            centres = np.arange(width) + 1j * np.arange(height)[rows, None]
            pixels[rows] &= ~floor.keepout.hold(floor.walls.frame.to_map(centres))
    return pixels


def _drivable(routes: Routes, floor: MetricFloor, pixels: np.ndarray) -> np.ndarray:
    """The pixels that a robot's centre can get to from the paths, regardless of the grid."""
    frame, radius = floor.walls.frame, _in_pixels(floor, floor.radius - 2 * TOLERANCE)
    solid = np.pad(~pixels, 1, constant_values=True)
    if floor.keepout and floor.keepout.frame.spacing < frame.spacing:
        # A fine mask's lines may pass between the centres of the map's pixels.
        rim = frame.from_map(floor.keepout.frame.to_map(floor.keepout.rim.centres))
        solid[pixels_at(rim + (1 + 1j), solid.shape)] = True
    # The middle of a door is a pixel's centre or its edge, so a robot may stand on either.
    fits = np.zeros_like(pixels)
    for x, y in product((0, 0.5), repeat=2):
        fits |= ~_spread(solid, radius, complex(x, y), half_side=0.5)[1:-1, 1:-1]
    if len(floor.blocked.centres):
        centres = frame.from_map(floor.blocked.centres)
        fits &= ~_swept(fits.shape, centres, centres, radius + floor.blocked.radius / frame.spacing)
    seeds = pixels_at(frame.from_map(floor.points(np.unique(routes.cells))), fits.shape)
    fits[seeds] = pixels[seeds]
    labels, count = ndimage.label(fits)
    reached = np.zeros(count + 1, bool)
    reached[labels[seeds]] = True
    return reached[labels] & fits


def _spread(
    flags: np.ndarray, radius: float, offset: complex = 0, half_side: float = 0
) -> np.ndarray:
    """Where a pixel's centre + `offset` is nearer than `radius` to a square about a flagged one."""

    def shifts(size: int, offset: float) -> list[tuple[float, slice, slice]]:
        most = min(int(radius) + 2, size - 1)
        return sorted(
            (
                max(abs(by + offset) - half_side, 0),
                slice(max(by, 0), size + min(by, 0)),
                slice(max(-by, 0), size - max(by, 0)),
            )
            for by in range(-most, most + 1)
        )

    # From the disc's outermost rows inwards, each of which is at least as wide as the last.
    near, widened = np.zeros_like(flags), np.zeros_like(flags)
    sideways = shifts(flags.shape[1], offset.real)[::-1]
    for rise, to_rows, from_rows in reversed(shifts(flags.shape[0], offset.imag)):
        while sideways and np.hypot(sideways[-1][0], rise) < radius:
            _, to_columns, from_columns = sideways.pop()
            widened[:, to_columns] |= flags[:, from_columns]
        near[to_rows] |= widened[from_rows]
    return near


def _swept(
    shape: tuple[int, ...], starts: np.ndarray, ends: np.ndarray, radius: float
) -> np.ndarray:
    """The pixels within `radius` of a segment. Each segment sweeps one run of every row."""
    height, width = shape
    tops = np.ceil(np.minimum(starts.imag, ends.imag) - radius).clip(0, height).astype(np.intp)
    bottoms = np.floor(np.maximum(starts.imag, ends.imag) + radius).clip(-1, height - 1)
    counts = (bottoms.astype(np.intp) + 1 - tops).clip(0)
    changes = np.zeros((height, width + 1), np.int32)
    for batch in batches(counts):
        each = counts[batch]
        rows = np.repeat(tops[batch] - np.cumsum(each) + each, each) + np.arange(each.sum())
        a, b = (np.repeat(points[batch], each) - 1j * rows for points in (starts, ends))
        # Where the row crosses the round ends and the straight sides; NaN where it does not.
        with np.errstate(invalid="ignore", divide="ignore"):
            crossings = []
            for end, sign in ((a, 1), (b, -1)):
                half = np.sqrt(radius**2 - end.imag**2)
                side = a + sign * 1j * radius * (b - a) / abs(b - a)
                along = -side.imag / (b - a).imag
                on_side = np.where(
                    abs(along - 0.5) <= 0.5, side.real + along * (b - a).real, np.nan
                )
                crossings += [end.real - half, end.real + half, on_side]
            first = np.ceil(np.fmin.reduce(crossings)).clip(0, width)
            after = np.floor(np.fmax.reduce(crossings) + 1).clip(0, width)
        some = first < after
        for columns, change in ((first, 1), (after, -1)):
            where = rows[some] * (width + 1) + columns[some].astype(np.intp)
            np.add.at(changes.ravel(), where, np.int32(change))
    return np.cumsum(changes, axis=1, out=changes)[:, :-1] > 0
