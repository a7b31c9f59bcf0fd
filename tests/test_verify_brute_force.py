"""The verifier's geometry and waits, against sampling and against every order of events."""

import functools
import itertools

import numpy as np
import pytest
from hand_plans import metric_plan, move_pairs, plan, wait, walk, white

from pcrl.verifying import geometry, routes
from pcrl.verifying.areas import _spread, _swept
from pcrl.verifying.floors import build_floor
from pcrl.verifying.geometry import Frame, point_to_segment, segment_to_segment
from pcrl.verifying.obstacles import Pixels
from pcrl.verifying.schema import parse_plan
from pcrl.verifying.waits import wait_faults


def test_clearance_against_brute_force(monkeypatch):
    monkeypatch.setattr(geometry, "BATCH", 50)
    random = np.random.default_rng(0)
    for outside in [True, False] * 8:
        solid = random.random((9, 11)) < random.choice([0, 0.05, 0.3, 0.8])
        frame = Frame(complex(*random.normal(size=2)), 0.5 * np.exp(1j * random.uniform(0, 7)))
        starts = random.uniform(-1, 11, 40) + 1j * random.uniform(-1, 9, 40)
        ends = starts + random.choice([0, 1, 1j, 2 - 1j, 0.3 + 3j], 40)
        rows, columns = np.nonzero(np.pad(solid, 2, constant_values=outside))
        samples = np.linspace(starts, ends, 301)[..., None] - (columns - 2 + 1j * (rows - 2))
        gaps = np.hypot((abs(samples.real) - 0.5).clip(0), (abs(samples.imag) - 0.5).clip(0))
        sampled = (0.5 * gaps).min(axis=(0, 2), initial=1.2)
        exact = Pixels(solid, frame, outside).clearance(*map(frame.to_map, (starts, ends)), 1.2)
        assert ((sampled - 0.003 <= exact) & (exact <= sampled + 1e-9)).all()


def test_segments_against_brute_force():
    a, b, c, d = np.random.default_rng(0).integers(0, 4, (4, 300, 2)) @ [1, 1j] * np.exp(0.3j)
    sampled = abs(np.linspace(a, b, 61)[:, None] - np.linspace(c, d, 61)).min(axis=(0, 1))
    np.testing.assert_allclose(segment_to_segment(a, b, c, d), sampled, atol=0.05)


def test_areas_against_brute_force(monkeypatch):
    monkeypatch.setattr(geometry, "BATCH", 7)
    random, centres = np.random.default_rng(0), np.arange(14) + 1j * np.arange(12)[:, None]
    for radius in random.uniform(0.2, 5, 40):
        starts = random.uniform(-3, 16, 3) + 1j * random.uniform(-3, 14, 3)
        ends = starts + random.choice([0, 4, -3j, 2 - 5j, -6 - 0.1j], 3)
        near = point_to_segment(centres[..., None], starts, ends).min(axis=-1) <= radius
        assert (_swept(near.shape, starts, ends, radius) == near).all()
        flags = random.random(near.shape) < 0.02
        offsets = centres[..., None] + 0.5 - centres[flags]
        gaps = np.hypot((abs(offsets.real) - 0.5).clip(0), (abs(offsets.imag) - 0.5).clip(0))
        assert (_spread(flags, radius, 0.5, 0.5) == (gaps < radius).any(axis=-1)).all()


def explore(paths, waits, touch):
    """Tries every order of events. A robot's state is twice its step, plus one while it moves."""
    last, first = 2 * len(paths[0]) - 2, (0,) * len(paths)
    seen, pending, outcomes = {first}, [first], set()
    while pending:
        state = pending.pop()
        ways = [path[at // 2 : (at + 3) // 2] for path, at in zip(paths, state, strict=True)]
        if any(touch(*pair) for pair in itertools.combinations(ways, 2)):
            outcomes.add("collision")
        held = {
            each["robot"]
            for each in waits
            if state[each["robot"]] == 2 * each["step"] and state[each["for"]] < 2 * each["reached"]
        }
        free = [robot for robot, at in enumerate(state) if at < last and robot not in held]
        if not free and min(state) < last:
            return "deadlock"
        following = {(*state[:r], state[r] + 1, *state[r + 1 :]) for r in free} - seen
        seen |= following
        pending += following
    return "collision" if outcomes else "safe"


@pytest.mark.parametrize("radius", [None, 0.1, 0.25, 0.4])
def test_waits_against_every_order_of_events(radius, monkeypatch):
    monkeypatch.setattr(geometry, "BATCH", 300)
    random, outcomes = np.random.default_rng(0), []
    for _ in range(6):
        shifted = [[x, 2, *random.uniform(0.6, 1.9, 2).tolist()] for x in (1, 2)]
        document = plan("-----\n" * 5, walk(0, 0))
        if radius:
            document = metric_plan(white(25, 25), walk(0, 0), radius=radius, shifted=shifted)
        floor = build_floor(parse_plan(document))

        @functools.cache
        def touch(one, other, floor=floor):
            ends = floor.points(np.array([one[0], one[-1], other[0], other[-1]]))
            return bool(segment_to_segment(*ends) < floor.gap)

        for _ in range(8):
            cells = wander(random, touch)
            paths = list(map(tuple, cells.tolist()))
            waits = [wait(r, s, o, t + 1) for r, s, o, t in move_pairs(paths, touch) if t < s]
            waits = [each for each in waits if random.random() < 0.6]
            waits += [wait(*random.integers(0, 3, 4).tolist()) for _ in range(random.integers(3))]
            given = routes.Routes([0, 1, 2], cells, np.zeros(1, bool), [])
            found = wait_faults(parse_plan(document | {"waits": waits}).waits, given, floor)
            said = "deadlock" if "deadlock" in str(found) else "collision" if found else "safe"
            outcomes.append(explore(paths, waits, touch))
            assert said == outcomes[-1]
    assert min(outcomes.count("safe"), outcomes.count("collision")) >= 5


def wander(random, touch):
    """Four steps of three robots on 5 by 5 cells, whose moves of one step seldom touch."""
    paths = [[cell] for cell in random.choice([6, 8, 12, 16, 18], 3, replace=False).tolist()]
    for _ in range(4):
        for _ in range(30):
            moves = random.choice([0, 1, -1, 5, -5], 3).tolist()
            ways = [(path[-1], path[-1] + move) for path, move in zip(paths, moves, strict=True)]
            ways = [(a, b if 0 <= b < 25 and abs(a % 5 - b % 5) < 2 else a) for a, b in ways]
            if not any(touch(*pair) for pair in itertools.combinations(ways, 2)):
                break
        for path, (_, cell) in zip(paths, ways, strict=True):
            path.append(cell)
    return np.array(paths)
