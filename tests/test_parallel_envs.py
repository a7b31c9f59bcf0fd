"""Our coverage and spread as PettingZoo environments."""

import warnings
from pathlib import Path

import numpy as np
import pytest
from helpers import DOWN, LEFT, RIGHT, coverage_task, started
from mpe2 import simple_spread_v4
from pettingzoo.test import parallel_api_test, parallel_seed_test

import pcrl
from actors.envs.coverage_planes import planes_of, raw_of
from pcrl.envs import CoverageEnv, SpreadEnv

MAKERS = {
    "coverage": lambda **more: CoverageEnv(slip=0.3, **more),
    "random starts": lambda **more: CoverageEnv("....\n.@..\n", robots=2, time_limit=9, **more),
    "spread": lambda **more: SpreadEnv(fov=0.5, noise=0.2, **more),
    "one agent": lambda **more: SpreadEnv(agents=1, dynamics="report", **more),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_they_pass_pettingzoos_tests_without_a_warning(make):
    with warnings.catch_warnings(action="error"):
        parallel_api_test(make(), 300)
        parallel_seed_test(make)
    env = make(render_mode="rgb_array")
    observations, _ = env.reset(seed=0)
    assert all(env.observation_space(name).contains(one) for name, one in observations.items())
    assert env.state_space.contains(env.state())
    assert env.render().shape[2] == 3


def test_coverage_by_hand():
    env = CoverageEnv("R.@\n.R-\n")
    env.reset()
    seen, rewards, ends, cuts, infos = env.step({"robot_0": RIGHT, "robot_1": DOWN})
    walls, uncovered, others, itself = np.moveaxis(seen["robot_0"], -1, 0).tolist()
    assert (walls, uncovered) == ([[0, 0, 1], [0, 0, 0]], [[0, 0, 0], [1, 0, 0]])
    assert (others, itself) == ([[0, 0, 0], [0, 1, 0]], [[0, 1, 0], [0, 0, 0]])
    assert (rewards["robot_1"], ends["robot_1"], infos["robot_1"]["completed"]) == (0.5, 0, 0)
    _, _, ends, cuts, infos = env.step({"robot_0": RIGHT, "robot_1": LEFT})
    assert (ends["robot_0"], cuts["robot_0"], infos["robot_0"]["completed"]) == (1, 0, 1)
    assert env.agents == []


def test_spread_is_mpe2_with_far_teammates_hidden():
    ours, real = SpreadEnv(fov=0.5), simple_spread_v4.parallel_env()
    ours.reset(seed=3)
    real.reset()
    first = ours.state().reshape(3, 18)
    places = [*first[:, 2:4], *(first[0, 4:10].reshape(3, 2) + first[0, 2:4])]
    for entity, place in zip(real.unwrapped.world.entities, places, strict=True):
        entity.state.p_pos = place.astype(float)
    actions = dict(zip(ours.agents, (1, 2, 4), strict=True))
    (seen, rewards, *_), (truth, real_rewards, *_) = ours.step(actions), real.step(actions)
    assert rewards["agent_2"] == pytest.approx(np.mean(list(real_rewards.values())))
    np.testing.assert_allclose(ours.state(), real.state(), atol=1e-5)
    mates = truth["agent_0"][10:14].reshape(2, 2)
    is_near = np.abs(mates).max(1, keepdims=True) <= 0.5
    assert not is_near.all()
    np.testing.assert_allclose(seen["agent_0"][10:14], (mates * is_near).ravel(), atol=1e-5)


@pytest.mark.parametrize("action", [4, -1, 1.5, None])
def test_a_bad_action_never_reaches_the_kernel(action):
    env = CoverageEnv("R..\n")
    env.reset()
    with pytest.raises(pcrl.InputError, match="robot_0 needs an action from 0 to 3"):
        env.step({"robot_0": action})


def test_planes_give_the_raw_observation_back():
    task = coverage_task("2.@.", "..R.")
    raw = started(task).observe()
    np.testing.assert_equal(raw_of(task.floor, planes_of(task.floor, raw)), raw)


def test_a_loaded_coverage_run_plays_the_parallel_env():
    policy = pcrl.load(Path(__file__).parent / "stored" / "format-1")
    env = CoverageEnv(policy.config.env.map, policy.config.env.robots)
    observations, infos = env.reset(seed=0)
    while env.agents:
        observations, *_, infos = env.step(policy.act(observations))
    assert infos["robot_0"]["completed"]
    with pytest.raises(pcrl.InputError, match="on this map"):
        policy.act({name: np.zeros((2, 2, 4)) for name in observations})
