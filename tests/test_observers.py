import numpy as np
import pytest
from helpers import DOWN, LEFT, RIGHT, UP, configured, coverage_task, started, step
from hypothesis import given
from hypothesis import strategies as st

from actors.envs.search import approach_all, nearest_wanted, new_search
from actors.episodes import evaluation_seeds
from actors.evaluation import Evaluation
from actors.exploration import Exploration
from actors.policy import Policy
from actors.tasks import build_task
from common.config import ExploreConfig
from common.networks import build_network

FIRST = np.array([True])


@pytest.mark.parametrize("kind", ["priority", "paper"])
@pytest.mark.parametrize(("priority", "order"), [("position", [2, 1, 3, 0]), ("id", [0, 1, 2, 3])])
def test_order_is_by_row_then_column_then_id_or_by_id_alone(kind, priority, order):
    changes = {"env__priority": priority, "env__guide": False, "network__kind": kind}
    task = coverage_task("...", ".4.", "...", **changes)
    env = started(task)
    step(env, DOWN, RIGHT, LEFT, RIGHT)
    assert task.observer(1).observe(env.observe(), FIRST)["order"].tolist() == [order]


def test_a_crop_is_centred_on_its_robot():
    task = coverage_task(".@", "R.")
    observation = task.observer(1).observe(started(task).observe(), FIRST)["observation"]
    uncovered, walls, robots = observation[0, 0, :147].reshape(3, 7, 7)
    assert np.argwhere(uncovered).tolist() == [[2, 3], [3, 4]]
    assert np.argwhere(walls == 0).tolist() == [[2, 3], [3, 3], [3, 4]]
    assert np.argwhere(robots).tolist() == [[3, 3]]


@pytest.mark.parametrize(("first_move", "left_over"), [(UP, [[2, 3]]), (RIGHT, [[1, 2]])])
def test_a_view_has_the_earlier_robots_moves_applied(first_move, left_over):
    task = coverage_task(".-", "2.")
    observer, env, actions = task.observer(1), started(task), np.array([[first_move, 0]], np.int16)
    observer.observe(env.observe(), FIRST)
    first_view, mask = observer.look(0, actions)
    second_view, _ = observer.look(1, actions)
    assert np.argwhere(first_view[0, :25].reshape(5, 5)).tolist() == [[1, 2], [2, 3]]
    assert np.argwhere(second_view[0, :25].reshape(5, 5)).tolist() == left_over
    assert mask.tolist() == [[True, False, False, True]]
    assert env.observe()["remaining"] == 2  # looking moves nothing


def test_the_guide_leads_round_a_wall():
    task = coverage_task("R@.", "---")
    observer = task.observer(1)
    observer.observe(started(task).observe(), FIRST)
    assert observer.look(0, np.zeros((1, 1), np.int16))[1].tolist() == [[False, False, True, False]]


@given(st.integers(0, 10**6), st.integers(1, 6))
def test_under_the_guide_even_random_moves_cover_a_cell_within_the_floors_diameter(seed, robots):
    rng = np.random.default_rng(seed)
    rows = ["........"] + ["".join(row) for row in rng.choice(list("..-@"), (4, 8))]
    task = coverage_task(*rows, env__robots=robots)
    env, observer = started(task, seed=seed), task.observer(1)
    policy = Policy(build_network(configured(), observer.spec), observer, 1)
    explore, idle = Exploration(ExploreConfig(start=1), 1, rng), 0
    while env.observe()["remaining"]:
        outcome = step(env, *policy.decide(env.observe(), FIRST, explore).actions[0])
        idle = 0 if outcome.reward > 0 else idle + 1
        assert idle < 40


@given(st.integers(0, 10**6))
def test_one_search_for_the_team_agrees_with_one_for_each_robot(seed):
    rows = ["........"] + [
        "".join(row) for row in np.random.default_rng(seed).choice(list("--@"), (5, 8))
    ]
    task = coverage_task(*rows, env__robots=4)
    raw, search = started(task, seed=seed).observe(), new_search(task.floor.neighbours)
    robots, wanted = raw["positions"][0], raw["uncovered"][0]
    distances, moves = np.zeros((2, 4), np.int64)
    approach_all(search, robots, wanted, distances, moves)
    each = [nearest_wanted(search, robots[robot : robot + 1], wanted) for robot in range(4)]
    assert list(zip(distances, moves, strict=True)) == each


def test_the_papers_state():
    config = configured("table-1-paper")
    task = build_task(config)
    observation = task.observer(1).observe(started(task).observe(), FIRST)["observation"]
    assert "".join(str(int(cell)) for cell in observation[0]) == "111111110000000002"


def test_one_set_of_weights_plays_any_team_and_map():
    config = configured("table-1")
    weights = build_network(config, build_task(config).observer(1).spec).weights()
    task = coverage_task(*["." * 23] * 11, env__robots=7)
    network = build_network(config, task.observer(1).spec, weights)
    evaluation = Evaluation(
        task, lambda n: Policy(network, task.observer(n), n), evaluation_seeds(3, 0)
    )
    assert evaluation.finish()["completed"] == 1
