"""Checks that the waits alone keep the robots apart, at whatever speeds they drive."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

import numpy as np
from scipy.spatial import KDTree

from common.errors import InputError
from pcrl.verifying.faults import MOST_SHOWN, first_few
from pcrl.verifying.floors import Floor
from pcrl.verifying.geometry import batches, coordinates, segment_to_segment
from pcrl.verifying.routes import Routes
from pcrl.verifying.schema import Wait

MOST_CLOCK_ENTRIES = 2**31

# A robot may be on the way between the cells `a` and `b`, which are the same for a stay, from when
# it leaves its step `leaves` (-1: from the start) until it reaches its step `reaches`.
USE = np.dtype([(name, np.intp) for name in ("robot", "leaves", "reaches", "a", "b")])


class Order:
    """What the waits make sure of. A gate is a robot's step with waits; gate 0 stands for none."""

    def __init__(self, waits: np.ndarray, team: int, length: int) -> None:
        robot, step, other, reached = waits.T
        self._length = length
        self._keys = np.append(-length, np.unique(robot * length + step))
        if len(self._keys) * team > MOST_CLOCK_ENTRIES:
            raise InputError(f"waits: too many to check for {team} robots")
        self.robots, self.steps = np.divmod(self._keys, length)
        earlier = self._gate(self.robots[1:], self.steps[1:] - 1).tolist()
        # For each gate: an earlier gate, a robot, the step it must reach, and the delay this adds.
        needs = {gate: [(before, 0, 0, 0)] for gate, before in enumerate(earlier, 1)}
        columns = [self._gate(robot, step), self._gate(other, reached - 1), other, reached]
        for gate, *need in np.column_stack([*columns, reached - step]).tolist():
            needs[gate].append(tuple(need))

        # A vector clock: the step that each robot has surely reached once a gate is passed.
        self._clocks = np.zeros((len(self._keys), team), np.min_scalar_type(length))
        delays = [0] * len(self._keys)
        graph = {gate: [need[0] for need in own] for gate, own in needs.items()}
        for gate in TopologicalSorter(graph).static_order():
            clock = self._clocks[gate]
            for before, awaited, its_step, delay in needs.get(gate, ()):
                np.maximum(clock, self._clocks[before], out=clock)
                clock[awaited] = max(clock[awaited], its_step)
                delays[gate] = max(delays[gate], delays[before] + delay)
        self._delays = np.array(delays)

    def _gate(self, robot: np.ndarray, step: np.ndarray) -> np.ndarray:
        """The robot's last gate up to this step."""
        gate = np.searchsorted(self._keys, robot * self._length + step, side="right") - 1
        return np.where(self.robots[gate] == robot, gate, 0)

    def in_time(self, uses: np.ndarray) -> np.ndarray:
        """The uses as they begin in one execution that obeys the waits."""
        times = uses["leaves"] + self._delays[self._gate(uses["robot"], uses["leaves"])]
        return uses[np.argsort(times, kind="stable")]

    def unordered(self, uses: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """For pairs of indices: whether the second use may begin before the first has ended."""
        robots = uses["robot"]
        unsure = robots[first] != robots[second]
        first, second = first[unsure], second[unsure]
        gates = self._gate(robots[second], uses["leaves"][second])
        unsure[unsure] = self._clocks[gates, robots[first]] < uses["reaches"][first]
        return unsure


def wait_faults(waits: list[Wait], routes: Routes, floor: Floor) -> list[str]:
    team, length = routes.cells.shape
    number = {robot: index for index, robot in enumerate(routes.robots)}
    rows, unreal = [], []
    for wait in waits:
        real_steps = 0 <= wait.step < length - 1 and 0 <= wait.reached < length
        if real_steps and wait.robot in number and wait.other in number:
            rows.append((number[wait.robot], wait.step, number[wait.other], wait.reached))
        else:
            unreal.append(
                f"robot {wait.robot}, step {wait.step}: its wait for robot {wait.other} to reach "
                f"step {wait.reached} names a robot or a move that the plan lacks"
            )
    faults = first_few(unreal, len(unreal), "waits that name what the plan lacks")
    try:
        order = Order(np.array(rows, np.intp).reshape(-1, 4), team, length)
    except CycleError as error:
        gates = sorted({row[:2] for row in rows})
        cycle = [gates[gate - 1] for gate in error.args[1][:0:-1]]
        names = (
            f"robot {routes.robots[robot]} at step {step} "
            f"in {floor.name(routes.cells[robot, step])}"
            for robot, step in cycle
        )
        return [*faults, "the waits deadlock: " + ", ".join(first_few(names, len(cycle), "others"))]
    if team == 1 or routes.jumps.any():
        return faults

    # A line for each move that lacks a wait, however many things it could touch.
    found: dict[tuple[int, int], str] = {}
    for uses, extent in _uses(routes, floor):
        for first, second in _unordered_touches(order.in_time(uses), extent, order, floor):
            key = second["robot"], second["leaves"]
            if key not in found:
                found[key] = (
                    _worded(first, second, routes, floor) if len(found) < MOST_SHOWN else ""
                )
    return faults + first_few(found.values(), len(found), "moves that lack a wait")


def _uses(routes: Routes, floor: Floor) -> Iterator[tuple[np.ndarray, float]]:
    """Sets of uses, in one of which every touch shows, each with the length of its longest way."""
    cells, length = routes.cells, routes.cells.shape[1]
    robot, arrival = np.nonzero(np.diff(cells, prepend=-1))
    moves_on = np.append(arrival[1:] > 0, False)
    departure = np.where(moves_on, np.roll(arrival, -1), length)
    here = cells[robot, arrival]
    # A stay includes the moves in and out. Ways on a square lattice are nearest at their ends, so
    # the stays are enough wherever no cell is shifted.
    stays = np.rec.fromarrays([robot, arrival - 1, departure, here, here], USE).view(np.ndarray)
    yield stays, 0.0

    shifted = floor.shifted[np.isin(floor.shifted, here)]
    if len(shifted):
        there = np.roll(here, -1)
        ways = [robot, departure - 1, departure, np.minimum(here, there), np.maximum(here, there)]
        uses = np.concatenate([stays, np.rec.fromarrays(ways, USE)[moves_on]])
        a, b = floor.points(uses["a"]), floor.points(uses["b"])
        longest = abs(b - a).max()
        away, _ = KDTree(coordinates(floor.points(shifted))).query(coordinates((a + b) / 2))
        yield uses[away <= floor.gap + 1.5 * longest], longest


def _unordered_touches(
    uses: np.ndarray, extent: float, order: Order, floor: Floor
) -> Iterator[tuple[np.void, np.void]]:
    """Compares each use with the last one before it of every place nearby.

    That is enough: a place is near itself, so its own uses are shown to form a chain.
    """
    total = len(uses)
    a, b = floor.points(uses["a"]), floor.points(uses["b"])
    middles, reach = coordinates((a + b) / 2), floor.gap + extent
    keys = uses["a"] * floor.rows * floor.columns + uses["b"]
    _, examples, place = np.unique(keys, return_index=True, return_inverse=True)
    history = np.append(-1, np.sort(place * total + np.arange(total)))
    places = KDTree(middles[examples], balanced_tree=False)
    neighbours = (2 * reach / floor.pitch + 1) ** 2
    for batch in batches(np.full(total, int(neighbours))):
        some = KDTree(middles[batch], balanced_tree=False)
        near = some.sparse_distance_matrix(places, reach, output_type="ndarray")
        second = near["i"] + batch.start
        before = history[np.searchsorted(history, near["j"] * total + second) - 1]
        used = before // total == near["j"]
        first, second = before[used] % total, second[used]
        unsure = order.unordered(uses, first, second)
        first, second = first[unsure], second[unsure]
        touch = segment_to_segment(a[first], b[first], a[second], b[second]) < floor.gap
        second, once = np.unique(second[touch], return_index=True)
        yield from zip(uses[first[touch][once]], uses[second], strict=True)


def _worded(first: np.void, second: np.void, routes: Routes, floor: Floor) -> str:
    robot, other = (routes.robots[use["robot"]] for use in (second, first))
    place = floor.name(routes.cells[second["robot"], second["leaves"] + 1])
    if second["leaves"] < 0:
        return f"robot {robot}, step 0: no wait can part it from robot {other} in {place}"
    move = f"robot {robot}, step {second['leaves']}: may move to {place}"
    if first["reaches"] == routes.cells.shape[1]:
        return f"{move} when robot {other} has stopped in the way"
    return f"{move} before robot {other} has reached its step {first['reaches']}; a wait is missing"
