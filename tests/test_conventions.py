import itertools

import numpy as np
import pytest
from helpers import configured, placed, spread_task, started, step
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from actors.conventions.assignment import match, steer
from actors.conventions.grid_search import MOST_NODES, find_paths
from actors.conventions.plan import chain
from actors.episodes import evaluation_seeds
from actors.evaluation import Evaluation
from actors.tasks import build_task
from actors.tasks.spread import build_convention
from common.errors import InputError
from common.networks import build_network
from common.policy_files import Checkpoint, save_checkpoint

ONE = np.array([True])


def saved_run(folder, config):
    weights = build_network(config, build_task(config).observer(1).spec).weights()
    weights["head.bias"][0] -= 9  # so that the untrained agents do not just stay
    save_checkpoint(folder / "latest.safetensors", Checkpoint(config, {"network": weights}, {}))
    return str(folder)


@pytest.fixture(scope="module", params=["assignment", "cbs", "frozen", "frozen recurrent"])
def env_config(request, tmp_path_factory):
    name = request.param
    if name.startswith("frozen"):
        config = configured("spread", network__width=16, network__recurrent="recurrent" in name)
        name = saved_run(tmp_path_factory.mktemp("frozen"), config)
    return configured("spread-ep", env__convention=name).env


# Coarse values make agents and landmarks coincide; the large ones lie far off any grid.
POINTS = arrays(float, (3, 2), elements=st.sampled_from([-40, -1, -0.1, 0, 0.15, 0.7, 1, 3]))


@settings(max_examples=25)
@given(POINTS, POINTS, POINTS)
def test_a_convention_is_comprehensive(env_config, positions, velocities, landmarks):
    env = placed(spread_task(), positions, landmarks)
    env.velocities[0] = velocities
    plan = chain(build_convention(env_config), env_config, env.observe())
    assert set(plan.actions.ravel()) <= set(range(5))
    assert np.isfinite(plan.positions).all()
    np.testing.assert_allclose(np.sort(plan.goals[0], 0), np.sort(landmarks, 0), atol=1e-5)


def test_a_convention_is_deterministic(env_config):
    """Every agent derives the same plan, whatever it has planned before or alongside."""
    convention, task = build_convention(env_config), spread_task()
    together = chain(convention, env_config, started(task, 6).observe())
    for each in (convention, build_convention(env_config)):
        alone = chain(each, env_config, started(task, 1, seed=4).observe())
        np.testing.assert_equal([part[0] for part in alone], [part[4] for part in together])


def test_a_convention_is_chainable(env_config):
    """Applied step by step in the world, it walks the plan."""
    convention, env = build_convention(env_config), started(spread_task(), seed=3)
    plan = chain(convention, env_config, env.observe())
    for time in range(25):
        actions = convention.act(env.observe(), ONE & (time == 0))
        assert actions.tolist() == plan.actions[:, time].tolist()
        step(env, *actions[0])
        np.testing.assert_allclose(env.positions, plan.positions[:, time + 1], atol=1e-5)
    assert plan.actions.any()


@pytest.mark.parametrize("dynamics", ["mpe2", "report"])
@pytest.mark.parametrize("name", ["assignment", "cbs"])
def test_a_planner_reaches_the_landmarks(name, dynamics):
    config = configured("spread-ep", env__convention=name, env__dynamics=dynamics).env
    plan = chain(build_convention(config), config, started(spread_task(), 200).observe())
    misses = np.linalg.norm(plan.positions[:, -1] - plan.goals, axis=-1)
    assert np.quantile(misses, 0.9) < 0.15


def test_the_script_scores_at_least_minus_seven_and_a_half():
    task = spread_task()
    scores = Evaluation(task, task.baseline("assignment", 0), evaluation_seeds(3000, 0)).finish()
    assert scores["return_mean"] > -7.5


def test_matching_is_optimal():
    points, targets = np.random.default_rng(0).uniform(-1, 1, (2, 20, 4, 2))
    for these, those, found in zip(points, targets, match(points, targets), strict=True):
        orders = map(list, itertools.permutations(range(4)))
        assert found.tolist() == min(orders, key=lambda o: np.square(these - those[o]).sum())


def test_the_controller_heads_for_its_target_and_brakes():
    offsets = np.array([(1, 0.2), (0, -1), (0.01, 0), (0.1, 0)])
    velocities = np.array([(0, 0), (0, 0), (0, 0), (2, 0)])
    assert steer(configured("spread").env, offsets, velocities).tolist() == [2, 3, 0, 1]


def paths_between(starts, goals, most_nodes=MOST_NODES):
    return find_paths(np.array([starts]), np.array([goals]), most_nodes)[0]


def total_length(paths):
    return sum(np.flatnonzero(path != path[-1]).max(initial=-1) + 1 for path in paths)


def conflicts(paths):
    return sum(
        ((a[1:] == b[1:]) | ((a[1:] == b[:-1]) & (a[:-1] == b[1:]))).sum()
        for a, b in itertools.combinations(paths, 2)
    )


@pytest.mark.parametrize(
    ("starts", "goals", "length"),
    [
        ([8, 1], [10, 17], 5),  # a crossing: one waits
        ([0, 1], [1, 0], 4),  # a swap: one goes round
        ([0, 3], [3, 0], 8),  # head on
        ([8, 10], [12, 10], 6),  # one rests in the other's way
        ([7, 63], [8, 0], 22),  # no short cut round the edge
    ],
)
def test_search_finds_the_shortest_paths_without_conflict(starts, goals, length):
    paths = paths_between(starts, goals)
    assert (total_length(paths), conflicts(paths)) == (length, 0)


CELLS = st.lists(st.sampled_from([0, 1, 2, 7, 8, 9, 10, 16, 17, 18, 56, 63]), unique=True,
                 min_size=3, max_size=3)  # fmt: skip


@given(CELLS, CELLS, st.sampled_from([1, 4, MOST_NODES]))
def test_paths_are_walkable_even_when_the_search_is_cut_short(starts, goals, most_nodes):
    paths = paths_between(starts, goals, most_nodes)
    assert (paths[:, 0].tolist(), paths[:, -1].tolist()) == (starts, goals)
    assert (np.abs(np.diff(paths // 8)) + np.abs(np.diff(paths % 8))).max() <= 1
    assert conflicts(paths) <= conflicts(paths_between(starts, goals, 1))


def test_a_search_without_nodes_leaves_the_conflict():
    assert conflicts(paths_between([0, 3], [3, 0], most_nodes=1)) == 1


@pytest.mark.parametrize("agents", [1, 40, 70])
def test_cbs_answers_for_any_team(agents):
    task = spread_task(env__agents=agents)
    assert task.baseline("cbs", 0)(1).act(started(task).observe(), ONE).shape == (1, agents)


def test_a_frozen_run_must_fit(tmp_path):
    run = saved_run(tmp_path, configured("spread", env__agents=2))
    with pytest.raises(InputError, match=r"env\.agents 2, and this one 3"):
        build_task(configured("spread-ep", env__convention=run))
    with pytest.raises(InputError, match=r"env\.frozen is damaged"):
        build_task(configured("spread-ep", env__convention="frozen", env__frozen="AAAA"))


USERS_CODE = """
class Always:
    def __init__(self, answer): self.answer = answer
    def act(self, state, first):
        state["landmarks"][:] = 0
        return state["positions"][..., 0].astype(int) * 0 + self.answer

def right(env): return Always(2)
def out_of_range(env): return Always(5)
def floats(env): return Always(0.5)
def nothing(env): return None
def no_argument(): return Always(0)
constant = 3
"""


@pytest.fixture
def users_plan(tmp_path, monkeypatch):
    (tmp_path / "users_rules.py").write_text(USERS_CODE)
    monkeypatch.syspath_prepend(tmp_path)

    def plan(factory, allow=("users_rules",)):
        config = configured("spread-ep", env__convention=f"users_rules:{factory}").env
        return chain(build_convention(config, allow), config, started(spread_task()).observe())

    return plan


def test_a_users_convention(users_plan):
    plan = users_plan("right")
    assert (plan.actions[:, :-1] == 2).all()
    assert plan.goals.all()
    with pytest.raises(InputError, match="add --allow users_rules"):
        users_plan("right", allow=["users"])


@pytest.mark.parametrize(
    ("factory", "words"),
    [
        ("out_of_range", "integers 0 to 4"),
        ("floats", "integers 0 to 4"),
        ("nothing", "a method act"),
        ("constant", "not a function"),
        ("no_argument", "one argument"),
        ("absent", "no attribute 'absent'"),
    ],
)
def test_a_faulty_convention_is_named(factory, words, users_plan):
    with pytest.raises(InputError, match=f"users_rules:{factory}.*{words}"):
        users_plan(factory)
