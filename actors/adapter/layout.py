"""Lays the agents' observations out as rows of one length, whatever their spaces."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from common.errors import InputError
from common.specs import Picture

MASK = "action_mask"
MAX_ROW_SIZE = 1 << 20
_LEAST_PICTURE_SIDE = 24

Path = tuple[Any, ...]


class Part:
    """One array of an observation, taken as it is."""

    columns: slice
    picture: Picture | None = None
    is_bytes = False  # whether uint8 holds its values

    def __init__(self, path: Path, shape: tuple[int, ...]) -> None:
        self.path, self.shape = path, shape
        self.size = self.flat_size = math.prod(shape)  # in a row; and as gymnasium flattens it

    def encode(self, value: np.ndarray, leading: tuple[int, ...] = ()) -> np.ndarray:
        return value.reshape(*leading, self.size)

    def sources(self) -> np.ndarray:
        """For each of its columns, the place in the flattened value that it comes from."""
        return np.arange(self.size)


class _OneHots(Part):
    is_bytes = True

    def __init__(self, path: Path, counts: np.ndarray, starts: np.ndarray) -> None:
        super().__init__(path, (int(counts.sum()),))
        self._digits = list(zip(counts.ravel().tolist(), starts.ravel().tolist(), strict=True))

    def encode(self, value: np.ndarray, leading: tuple[int, ...] = ()) -> np.ndarray:
        code, offset = np.zeros(self.size, np.uint8), 0
        for number, (count, start) in zip(value.ravel().tolist(), self._digits, strict=True):
            if not start <= number < start + count or number % 1:
                raise ValueError(f"{number} is not one of {start} to {start + count - 1}")
            code[offset + int(number) - start] = 1
            offset += count
        return code


class _Pixels(Part):
    """Thinned to every k-th row and column, with the channels last."""

    def __init__(self, path: Path, box: spaces.Box, most_side: int) -> None:
        super().__init__(path, box.shape)
        self.is_bytes = box.dtype == np.uint8
        self._stride = math.ceil(max(_sides(box.shape)) / most_side)
        height, width = (math.ceil(side / self._stride) for side in _sides(box.shape))
        channels = self.flat_size // math.prod(_sides(box.shape))
        self.picture = Picture(
            (height, width, channels), box.low.min().item(), box.high.max().item()
        )
        self.size = height * width * channels

    def encode(self, value: np.ndarray, leading: tuple[int, ...] = ()) -> np.ndarray:
        if value.shape != (*leading, *self.shape):
            raise ValueError(f"it has the shape {value.shape}")
        if len(self.shape) == 2:
            value = value[..., None]
        elif _has_channels_first(self.shape):
            value = np.moveaxis(value, -3, -1)
        return value[..., :: self._stride, :: self._stride, :].reshape(*leading, self.size)

    def sources(self) -> np.ndarray:
        return self.encode(np.arange(self.flat_size).reshape(self.shape))


def _has_channels_first(shape: tuple[int, ...]) -> bool:
    return len(shape) == 3 and shape[0] < min(shape[1:])


def _sides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return shape[1:] if _has_channels_first(shape) else shape[:2]


def _is_picture(box: spaces.Box) -> bool:
    """A table of floats, such as a row for each entity, is none."""
    if len(box.shape) != 3 and (len(box.shape), box.dtype) != (2, np.uint8):
        return False
    reach = float(box.high.max()) - float(box.low.min())
    return min(_sides(box.shape)) >= _LEAST_PICTURE_SIDE and 0 < reach <= 1 << 16


def inner_spaces(space: spaces.Tuple | spaces.Dict) -> dict[Any, spaces.Space]:
    """Dict keys go in sorted order, so the order that they were written in never matters."""
    if isinstance(space, spaces.Tuple):
        return dict(enumerate(space.spaces))
    return {key: space[key] for key in sorted(space.spaces, key=str)}


def _parts(space: spaces.Space, path: Path, most_side: int) -> Iterator[Part]:
    if isinstance(space, spaces.Tuple | spaces.Dict):
        for key, inner in inner_spaces(space).items():
            if path or key != MASK:
                yield from _parts(inner, (*path, key), most_side)
    elif isinstance(space, spaces.Discrete):
        yield _OneHots(path, np.array(space.n), np.array(space.start))
    elif isinstance(space, spaces.MultiDiscrete):
        yield _OneHots(path, space.nvec, space.start)
    elif isinstance(space, spaces.Box) and _is_picture(space):
        yield _Pixels(path, space, most_side)
    elif isinstance(space, spaces.Box | spaces.MultiBinary):
        yield Part(path, space.shape)
    else:
        raise InputError(
            f"an observation space holds {space!r:.80}; pcrl reads gymnasium's Box, Discrete, "
            "MultiDiscrete and MultiBinary, alone or within Dict and Tuple"
        )


class Layout:
    """Pictures come first, each shape in columns of its own. Other numbers follow, padded."""

    def __init__(self, agent_spaces: Sequence[spaces.Space], most_side: int) -> None:
        self.parts = [list(_parts(space, (), most_side)) for space in agent_spaces]
        self.pictures, picture_columns = self._place_pictures()
        self.size = max(self._place_numbers(parts, picture_columns) for parts in self.parts)
        if self.size > MAX_ROW_SIZE:
            raise InputError(f"an observation has {self.size:,} numbers; the limit is 2^20")
        every = [part for parts in self.parts for part in parts]
        self.dtype = "uint8" if all(part.is_bytes for part in every) else "float32"
        shapes = {part.picture.shape if part.picture else part.shape for part in every}
        is_one_array = len(shapes) == 1 and all(len(parts) == 1 for parts in self.parts)
        self.shape = (shapes.pop() or (1,)) if is_one_array else (self.size,)

    def _place_pictures(self) -> tuple[tuple[Picture, ...], int]:
        places: dict[tuple[Picture, int], slice] = {}
        end = 0
        for parts in self.parts:
            seen: Counter[Picture] = Counter()
            for part in parts:
                if picture := part.picture:
                    seen[picture] += 1
                    if (key := (picture, seen[picture])) not in places:
                        places[key], end = slice(end, end + part.size), end + part.size
                    part.columns = places[key]
        return tuple(picture for picture, _ in places), end

    @staticmethod
    def _place_numbers(parts: list[Part], end: int) -> int:
        for part in parts:
            if not part.picture:
                part.columns, end = slice(end, end + part.size), end + part.size
        return end

    def write(self, agent: int, observation: Any, row: np.ndarray) -> None:
        """Raises KeyError, IndexError, TypeError or ValueError if it does not fit the space."""
        for part in self.parts[agent]:
            value = observation
            for key in part.path:
                value = value[key]
            if not part.path and isinstance(value, dict):
                value = value["observation"]  # beside a mask that the space leaves out
            row[part.columns] = encoded = part.encode(np.asarray(value))
            is_cast = self.dtype == "uint8" and encoded.dtype != np.uint8
            if is_cast and not np.array_equal(row[part.columns], encoded):
                raise ValueError("its values are not whole numbers from 0 to 255")

    def sources(self) -> np.ndarray:
        """[agent, column]: where each comes from in the agent's flattened observation, or -1."""
        table = np.full((len(self.parts), self.size), -1)
        for row, parts in zip(table, self.parts, strict=True):
            offset = 0
            for part in parts:
                row[part.columns] = offset + part.sources()
                offset += part.flat_size
        return table

    @property
    def flat_size(self) -> int:
        return max(sum(part.flat_size for part in parts) for parts in self.parts)
