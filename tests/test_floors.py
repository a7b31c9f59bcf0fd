"""The floors environment, its masks, its guides and its observer."""

from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import DOWN, LEFT, RIGHT, UP, configured, started, step
from hypothesis import given, settings
from hypothesis import strategies as st

from actors.actor import Actor
from actors.controllers import random_legal
from actors.conventions.fleet_guides import MendedRoutes
from actors.envs.fleet import WAIT, Fleet, slip_chances
from actors.envs.generated_floors import generated_ground
from actors.envs.ground import grid_ground
from actors.envs.nearness import nearness_of
from actors.episodes import evaluation_seeds, play
from actors.evaluation import Evaluation, trained_player
from actors.exploration import Exploration
from actors.tasks import build_task
from common.config import ExploreConfig
from common.errors import InputError
from common.policy_files import load_trained

FIRST, LATER = np.array([True]), np.array([False])
TROUBLES = {"env__slip": 0.2, "env__skid": 0.1, "env__delay": 0.1, "env__failures": 0.3}


def floors_task(*rows, **changes):
    return build_task(configured("floors", env__map="\n".join(rows) + "\n", **changes))


def fleet_in(env):
    return env.observe()["fleet"][0]


def places(env):
    fleet = fleet_in(env)
    return fleet.graph.places[fleet.now.positions].tolist()


def shipped_player(task, **changes):
    weights = load_trained(Path("floors")).parts["network"]
    return trained_player(configured("floors", **changes), task, weights)


class AnyLegalMove:
    """The worst that a network could do within the masks."""

    def __init__(self, observer):
        self.observer, self.rng = observer, np.random.default_rng(0)

    def act(self, raw, first):
        inputs = self.observer.observe(raw, first)
        picks = np.zeros_like(inputs["order"])
        for turn in range(picks.shape[1]):
            picks[:, turn] = random_legal(self.observer.look(turn, picks)[1], self.rng)
        moves = np.take_along_axis(inputs["true_actions"], picks[..., None], -1)[..., 0]
        return np.take_along_axis(moves, inputs["order"].argsort(1), 1)


def test_no_robot_enters_a_cell_that_another_leaves_or_enters():
    env = started(floors_task("RR.R.", "....."))
    outcome = step(env, RIGHT, RIGHT, LEFT)
    assert places(env) == [[0, 0], [2, 0], [3, 0]]
    assert (outcome.reward[0], env.measures()["refused_moves"][0]) == (0.5, 2)


def test_a_slip_goes_left_and_stops_short_of_walls_and_robots():
    env = started(floors_task(".R.R.", "RR..R", env__slip=1.0))
    step(env, DOWN, WAIT, UP, RIGHT, UP)
    assert places(env) == [[0, 0], [3, 0], [0, 1], [1, 1], [3, 1]]
    assert env.measures()["refused_moves"][0] == 0


def test_the_rates_of_slips_skids_and_delays():
    task = floors_task("...", ".R.", "...", env__slip=0.3, env__skid=0.2, env__delay=0.25)
    env = started(task, worlds=2000)
    env.step(np.full((2000, 1), UP), np.ones(2000, bool))
    cells = [fleet.now.positions[0] for fleet in env.observe()["fleet"]]
    shares = np.bincount(cells, minlength=9)[[1, 3, 7, 5, 4]] / 2000  # up, left, down, right, still
    assert shares == pytest.approx([*(0.75 * np.array([0.55, 0.35, 0.05, 0.05])), 0.25], abs=0.03)


def test_a_failed_robot_is_an_obstacle_and_cuts_off_what_lies_behind_it():
    env = started(floors_task("R..R.."))
    fleet_in(env).fail(np.array([1]))
    assert (fleet_in(env).remaining, fleet_in(env).cut_off_cells) == (2, 2)
    assert not step(env, RIGHT, RIGHT).terminated[0]
    assert step(env, RIGHT, RIGHT).terminated[0]
    step(env, RIGHT, RIGHT)
    assert places(env) == [[2, 0], [3, 0]]


def test_a_wide_robot_that_is_walled_in_bars_the_cells_near_it():
    floor = np.array([[1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1]], bool)
    ground = grid_ground(floor, floor, 3)
    columns = ground.graph.places[:, 0]
    ground.nearness = nearness_of(10, np.argwhere(np.triu(abs(columns[:, None] - columns) < 3, 1)))
    fleet = Fleet(ground, np.array([1, 4, 9]))  # in columns 1, 4 and 10
    fleet.fail(np.array([0]))
    assert columns[fleet.now.uncovered != 0].tolist() == [7, 8, 9]


@pytest.mark.parametrize(("share", "failed"), [(0.125, 1), (0.5, 4), (1.0, 7)])
def test_the_share_of_robots_that_fail(share, failed):
    task = floors_task(*["." * 12] * 12, env__robots=8, env__failures=share)
    scores = Evaluation(task, task.baseline("greedy", 0), evaluation_seeds(5, 0)).finish()
    assert (scores["failed_robots"], scores["completed"]) == (failed, 1)


def test_generated_floors_mix_teams_and_slips_in_every_direction():
    env = started(build_task(configured("floors")), worlds=60)
    assert {len(fleet.now.working) for fleet in env.observe()["fleet"]} >= {2, 4, 6, 8}
    troubles = [episode.troubles for episode in env._episodes.values()]
    assert {one.slips.argmax() for one in troubles if np.ptp(one.slips)} == {UP, LEFT, DOWN, RIGHT}
    assert any(one.delays.any() for one in troubles) and any(one.failures for one in troubles)
    told = started(build_task(configured("floors", env__slip=0.2)), worlds=10)
    assert {(*one.troubles.slips, one.troubles.failures) for one in told._episodes.values()} == {
        (0, 0.2, 0, 0, 0)
    }


def test_no_evaluation_plays_a_training_floor():
    grounds = [generated_ground(purpose << 62 | 5, 8) for purpose in (1, 2, 3)]
    assert len({ground.graph.places.tobytes() for ground in grounds}) == 3


def check_episode(task, controller, seed, least_apart=1):
    """By its own geometry and flood: robots keep apart, and all within reach gets covered."""
    env, seeds = task.environment(1), evaluation_seeds(1, seed)
    env.reset(np.arange(1), seeds)
    ground, paths = fleet_in(env).ground, [places(env)]
    paths = np.array(paths + [places(env) for _ in play(env, controller, seeds)])
    others = ~np.eye(paths.shape[1], dtype=bool)
    for earlier, later in ((paths, paths), (paths[:-1], paths[1:])):
        apart = np.linalg.norm(earlier[:, :, None] - later[:, None], axis=-1)
        assert (apart[:, others] >= least_apart).all()
    assert (abs(np.diff(paths, axis=0)).sum(-1) <= 1).all()
    working, cells = fleet_in(env).now.working, ground.graph.places
    is_open = (np.linalg.norm(cells[:, None] - paths[-1, ~working], axis=-1) >= least_apart).all(1)
    floor, reached = set(map(tuple, cells[is_open].tolist())), set()
    rim = set(map(tuple, paths[-1, working].tolist()))
    while rim:
        reached |= rim
        around = {one for x, y in rim for one in ((x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1))}
        rim = around & floor - reached
    wanted = set(map(tuple, cells[ground.to_cover].tolist())) & reached
    assert wanted <= set(map(tuple, paths.reshape(-1, 2).tolist()))
    assert env.measures()["refused_moves"][0] == 0


def players(task):
    guides = [task.baseline(name, 0) for name in task.baselines]
    return [*guides, shipped_player(task), lambda worlds: AnyLegalMove(task.observer(worlds))]


def random_ground(rng, robots):
    floor = rng.random((7, 9)) > rng.uniform(0, 0.35)
    floor[3] = floor[:, 4] = True
    ground = grid_ground(floor, floor, robots)
    ground.haste = 20
    return ground


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.integers(1, 12))
def test_every_player_keeps_apart_and_finishes(seed, robots):
    ground = random_ground(np.random.default_rng(seed), robots)
    task = build_task(configured("floors", env__map="table-1", **TROUBLES), ground=ground)
    for player in players(task):
        check_episode(task, player(1), seed)


@settings(max_examples=6)
@given(st.integers(0, 10**6), st.integers(2, 3))
def test_so_do_robots_that_are_wider_than_a_cell(seed, robots):
    ground = random_ground(np.random.default_rng(seed), robots)
    cells = ground.graph.places
    is_near = np.linalg.norm(cells[:, None] - cells, axis=-1) < 2
    ground.nearness = nearness_of(len(cells), np.argwhere(np.triu(is_near, 1)))
    task = build_task(configured("floors", env__map="table-1", **TROUBLES), ground=ground)
    for player in players(task):
        check_episode(task, player(1), seed, least_apart=2)


def test_a_crowd_in_a_corridor_gets_done():
    task = floors_task("5........", "@@@@.@@@@", "@@@@.@@@@")
    for player in players(task):
        check_episode(task, player(1), 0)


def test_live_routes_hold_each_cell_once_and_know_their_lengths():
    task = floors_task(*["....@....."] * 4, *["." * 10] * 4, env__robots=4, **TROUBLES)
    env = started(task, seed=3)
    fleet, controller = fleet_in(env), task.baseline("mended", 0)(1)
    first = FIRST
    while fleet.remaining:
        actions, first = controller.act(env.observe(), first), LATER
        live = controller._guides[0].routes
        routes, tolls = live.pieces.routes(), live.ruler.tolls
        assert sorted(routes.cells) == np.flatnonzero(fleet.now.uncovered).tolist()
        for robot, route in enumerate(routes.split()):
            stops = np.append(route, fleet.now.positions[robot])
            steps = sum(fleet.graph.spread(stops[[i]])[0][stops[i + 1]] for i in range(len(route)))
            crossed = abs(np.diff(fleet.graph.places[stops], axis=0)).sum(0)
            assert live.pieces.lengths()[robot] == tolls @ [steps, *crossed]
        env.step(actions, FIRST)
    assert fleet.failures


def test_a_failed_robots_route_goes_to_another_and_around_it():
    fleet = fleet_in(started(floors_task("RR.", "---")))
    guide = MendedRoutes(fleet)
    assert guide.routes.pieces.lengths().tolist() == [0, 12]
    fleet.fail(np.array([1]))
    assert guide.wishes().tolist() == [1 << DOWN, 0]
    assert guide.routes.pieces.lengths().tolist() == [4 * 12, 0]


def test_slips_are_estimated_and_priced():
    task = floors_task(*["." * 20] * 20, env__robots=8, env__slip=0.2)
    env, controller = task.environment(1), task.baseline("mended", 0)(1)
    for _ in play(env, controller, evaluation_seeds(1, 0)):
        pass
    assert slip_chances(fleet_in(env).now.slips) == pytest.approx([0, 0.2, 0, 0], abs=0.05)
    live = controller._guides[0].routes
    live.expect(np.array([0, 0.2, 0, 0]))
    # A cell takes 1 step to the left, and 5/3 in the other directions.
    steps = np.array([15, 12, 15, 12]) * live.drift.steps_per_cost + live.drift.upstream
    assert live.ruler.tolls.tolist() == [12, 0, 3]
    assert steps == pytest.approx([5 / 3, 1, 5 / 3, 5 / 3])


def test_following_a_route_costs_nothing_and_each_step_earns_its_own_progress():
    config = configured("floors", env__map="R....\n", actor__worlds=1, actor__chunk_steps=4)
    chunks, _ = Actor(config, build_task(config), key=0).collector.collect()
    assert chunks["reward"][0, :4] == pytest.approx([0, 0, 0, 0])
    assert chunks["discount"][0, :4].tolist() == [1, 1, 1, 0]


def test_all_turns_at_once_pick_what_one_after_another_would():
    task = floors_task(*["." * 9] * 9, env__robots=30, **TROUBLES)
    never = Exploration(ExploreConfig(start=0, tie_tolerance=0), 2, np.random.default_rng(0))
    for player in shipped_player(task), trained_player(configured("floors"), task, None):
        at_once, in_turn = player(2), player(2)
        env, twin = started(task, worlds=2), started(task, worlds=2)
        for number in range(6):
            first = np.full(2, number == 0)
            quick = at_once.decide(env.observe(), first)
            slow = in_turn.decide(twin.observe(), first, never)
            assert (quick.actions == slow.actions).all()
            assert (quick.rows["view"] == slow.rows["view"]).all()
            torch.testing.assert_close(quick.q, slow.q, atol=1e-4, rtol=1e-4)
            env.step(quick.actions, np.ones(2, bool))
            twin.step(quick.actions, np.ones(2, bool))


def test_the_shipped_policy_beats_its_baselines_and_its_untrained_self():
    config = configured("floors", env__robots=16, env__slip=0.2, env__failures=0.125)
    task, seeds = build_task(config), evaluation_seeds(8, 7)
    each = {name: task.baseline(name, 0) for name in ("greedy", "routes")}
    each |= {"untrained": trained_player(config, task, None), "floors": shipped_player(task)}
    steps = {
        name: Evaluation(task, one, seeds).finish()["steps_mean"] for name, one in each.items()
    }
    assert steps["floors"] < 0.8 * steps["greedy"]
    assert steps["floors"] < 0.95 * min(steps["routes"], steps["untrained"])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"algo": "qmix"}, "floors is for pcrl"),
        ({"env__convention": "cbs"}, "floors takes routes or none"),
        ({"env__slip": 0.6, "env__skid": 0.6}, "add up to more than 1"),
        ({"env__guide": False}, "env.guide is for coverage"),
        ({"env__map": "3.\n"}, "no room for 3 robots"),
    ],
)
def test_settings_that_make_no_sense(changes, cause):
    with pytest.raises(InputError, match=cause):
        build_task(configured("floors", **changes))
