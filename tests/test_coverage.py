import functools
import itertools

import numpy as np
import pytest
from helpers import DOWN, LEFT, RIGHT, TABLE_1, UP, configured, coverage_task, started, step
from hypothesis import given
from hypothesis import strategies as st

from actors.episodes import evaluation_seeds
from actors.evaluation import Evaluation
from actors.tasks import build_task
from common.seeds import Purpose

SHIFTS = [(-1, 0), (0, -1), (1, 0), (0, 1)]


def places(env):
    return env.floor.rows_and_columns(env.observe()["positions"]).tolist()


def plain_step(floor, uncovered, robots, moves):
    """The rules again, on sets of cells."""
    targets = [
        (row + SHIFTS[m][0], column + SHIFTS[m][1])
        for (row, column), m in zip(robots, moves, strict=True)
    ]
    robots = [new if new in floor else old for old, new in zip(robots, targets, strict=True)]
    return uncovered - set(robots), robots, len(uncovered & set(robots)) - 0.5


def baseline_scores(name, preset, episodes=1, **changes):
    task = build_task(configured(preset, **changes))
    return Evaluation(task, task.baseline(name, 0), evaluation_seeds(episodes, 0)).finish()


def test_walls_sharing_and_the_end():
    env = started(coverage_task("@..", "2-."))
    assert step(env, UP, DOWN).reward == -0.5
    assert places(env) == [[[1, 0], [1, 0]]]
    assert step(env, RIGHT, RIGHT).reward == -0.5
    assert step(env, UP, UP).reward == 0.5  # a shared cell counts once
    assert not step(env, RIGHT, DOWN).terminated
    outcome = step(env, DOWN, LEFT)
    assert (outcome.reward, outcome.terminated, outcome.truncated) == (0.5, True, False)


@given(st.integers(0, 10**6), st.integers(1, 4))
def test_the_kernel_follows_the_plain_rules(seed, robots):
    rng = np.random.default_rng(seed)
    rows = ["......"] + ["".join(row) for row in rng.choice(list("..-@"), (3, 6))]
    env = started(coverage_task(*rows, env__robots=robots), seed=seed)
    floor = {cell for cell in np.ndindex(4, 6) if rows[cell[0]][cell[1]] != "@"}
    uncovered = set(map(tuple, np.argwhere(env.floor.unflatten(env.observe()["uncovered"][0]))))
    team = list(map(tuple, places(env)[0]))
    assert len(set(team)) == robots
    for moves in rng.integers(4, size=(30, robots)):
        uncovered, team, reward = plain_step(floor, uncovered, team, moves)
        outcome = step(env, *moves)
        assert (outcome.reward, outcome.terminated) == (reward, not uncovered)
        assert list(map(tuple, places(env)[0])) == team


def test_the_exact_table_1_follows_from_the_rules():
    floor, joint = set(np.ndindex(3, 3)), list(itertools.product(range(4), repeat=2))

    def q(uncovered, robots, moves, depth):
        uncovered, robots, reward = plain_step(floor, uncovered, robots, moves)
        return reward + value(frozenset(uncovered), tuple(sorted(robots)), depth - 1)

    @functools.cache
    def value(uncovered, robots, depth):
        if not uncovered or not depth:
            return -100 * len(uncovered)
        return max(q(uncovered, robots, moves, depth) for moves in joint)

    uncovered, robots = floor - {(2, 2)}, [(2, 2), (2, 2)]
    for expected in TABLE_1:
        table = np.reshape([q(uncovered, robots, moves, 7) for moves in joint], (4, 4))
        moves = joint[table.argmax()]
        assert [table.max(1).tolist(), table[moves[0]].tolist()] == expected.tolist()
        uncovered, robots, _ = plain_step(floor, uncovered, robots, moves)
        robots.sort()


def test_the_shaped_reward():
    env = started(coverage_task("...", "-2-"))
    # One robot splits the row in two, and the other wastes its move.
    assert step(env, UP, DOWN).shaped_reward == pytest.approx((-0.8 - 1) / 2)
    # A lone cell goes: one piece fewer and two edges under two. The other robot wastes its move.
    assert step(env, RIGHT, UP).shaped_reward == pytest.approx((0.8 + 0.3 - 1) / 2)
    # The last cell goes, and the other robot has nothing left to do.
    assert step(env, UP, LEFT).shaped_reward == pytest.approx((0.8 + 0.3 - 0.4) / 2)


def test_a_time_limit_truncates_and_an_idle_world_stands_still():
    env = started(coverage_task("R...", env__time_limit=1), worlds=2)
    outcome = env.step(np.full((2, 1), RIGHT), np.array([True, False]))
    assert outcome.truncated.tolist() == [True, False]
    assert outcome.terminated.tolist() == [False, False]
    assert outcome.reward.tolist() == [0.5, 0]
    assert places(env) == [[[0, 1]], [[0, 0]]]


def test_slip_goes_left_at_its_rate_whatever_the_batch():
    task = coverage_task(".R.", env__slip=0.3)
    many, one = started(task, worlds=4000), started(task, seed=1234)
    many.step(np.full((4000, 1), RIGHT), np.ones(4000, bool))
    step(one, RIGHT)
    assert np.mean(np.array(places(many))[:, 0, 1] == 0) == pytest.approx(0.3, abs=0.025)
    assert places(many)[1234] == places(one)[0]


@pytest.mark.parametrize(
    ("rows", "bound"),
    [
        (["..2..", "....."], 5),  # 9 cells for 2 robots
        (["9@.", "---"], 4),  # the way round the wall
    ],
)
def test_lower_bound(rows, bound):
    assert started(coverage_task(*rows)).measures()["lower_bound"] == bound


def test_robots_are_dealt_to_the_marked_starts():
    assert places(started(coverage_task("R.R", env__robots=3))) == [[[0, 0], [0, 2], [0, 0]]]


@pytest.mark.parametrize(
    ("preset", "nearest", "greedy", "bound"),
    [("table-1", 8, 4, 4), ("open-10", 99, 50, 50), ("fleet-18", 10, 5, 3)],
)
def test_baselines(preset, nearest, greedy, bound):
    assert baseline_scores("nearest", preset)["steps_mean"] == nearest
    scores = baseline_scores("greedy", preset)
    assert (scores["steps_mean"], scores["lower_bound"], scores["completed"]) == (greedy, bound, 1)


def test_baselines_with_slip_and_at_random():
    slipping = baseline_scores("nearest", "fleet-18", 1500, env__slip=0.3)
    assert slipping["episodes"] == 1500
    assert slipping["steps_mean"] == pytest.approx(14.0, abs=0.4)
    assert slipping["return_mean"] == pytest.approx(54 - slipping["steps_mean"] / 2)
    at_random = baseline_scores("random", "open-10", 20)
    assert (at_random["steps_mean"], at_random["completed"]) == (200, 0)


def test_seeds_of_different_purposes_never_meet():
    tops = [set(evaluation_seeds(500, 0, purpose) >> np.uint64(62)) for purpose in Purpose]
    assert tops == [{1}, {2}, {3}]
