"""The spread kernel, beside the real mpe2 and beside numbers worked by hand."""

import numpy as np
import pytest
from helpers import configured, placed, spread_task, started, step
from mpe2 import simple_spread_v4

from actors.envs.spread import teammate_offsets
from actors.episodes import evaluation_seeds
from actors.evaluation import Evaluation
from actors.tasks import build_task


@pytest.mark.parametrize("agents", [1, 2, 3, 7])
def test_the_kernel_steps_as_mpe2_does(agents):
    real, rng = simple_spread_v4.parallel_env(N=agents), np.random.default_rng(agents)
    task, collisions = spread_task(env__agents=agents), 0
    for seed in range(8):
        real.reset(seed=seed)
        world = real.unwrapped.world
        for agent in world.agents:
            agent.state.p_pos *= 0.3 if seed % 2 else 1  # a crowd, for collisions
        ours = placed(
            task,
            [agent.state.p_pos for agent in world.agents],
            [landmark.state.p_pos for landmark in world.landmarks],
        )
        while real.agents:
            np.testing.assert_allclose(ours.observe()["state"].ravel(), real.state(), atol=1e-6)
            actions = rng.integers(5, size=agents)
            outcome = step(ours, *actions)
            _, rewards, ended, cut_off, _ = real.step(dict(zip(real.agents, actions, strict=True)))
            assert outcome.reward[0] == pytest.approx(np.mean(list(rewards.values())), abs=1e-8)
            assert outcome.terminated[0] == ended["agent_0"]
            assert outcome.truncated[0] == cut_off["agent_0"]
        collisions += ours.measures()["collisions"][0]
    assert collisions >= 4 * (agents - 1)


@pytest.mark.parametrize("baseline", ["assignment", "steer"])
def test_the_reference_plays_the_same_episodes(baseline):
    config = configured("spread-ep", env__noise=0.3, env__agents=4, env__time_limit=12)
    ours, real = (
        Evaluation(task, task.baseline(baseline, 0), evaluation_seeds(10, 0)).finish()
        for task in (build_task(config), build_task(config, reference=True))
    )
    assert real == pytest.approx(ours)
    assert real["collisions"] > 0
    assert real["steps_mean"] == 12


def test_the_reports_dynamics_by_hand():
    task = spread_task(env__dynamics="report")
    env = placed(task, [(0, 0), (1, 0), (1, 1)], [(0.05, 0.5), (0.95, 0), (1, 1.05)])
    # Actions 1, 2 and 3 are +x, -x and +y, and move an agent by 0.05 in the same step.
    outcome = step(env, 1, 2, 3)
    np.testing.assert_allclose(env.positions[0], [(0.05, 0), (0.95, 0), (1, 1.05)])
    assert outcome.reward[0] == pytest.approx(3 * (-0.5 - 1))

    env = placed(task, [(0, 0), (0.1, 0), (5, 0)], [(-0.2, 0), (0.3, 0), (5, 0)])
    env.velocities[0, :2] = [(2 / 0.75, 0), (-2 / 0.75, 0)]  # just cancels the push of 20
    assert step(env, 0, 0, 0).reward[0] == pytest.approx(3 * -0.4 - 3 - 2)


@pytest.mark.parametrize(("dynamics", "reach"), [("mpe2", 1), ("report", 0.8)])
def test_starts_are_uniform(dynamics, reach):
    env = started(spread_task(env__dynamics=dynamics), worlds=4000)
    for points, side in ((env.positions, 1), (env.landmarks, reach)):
        assert np.abs(points).max() <= side
        quartiles = np.quantile(points, [0.25, 0.5, 0.75], axis=0)
        np.testing.assert_allclose(quartiles.T / side, [[[-0.5, 0, 0.5]] * 3] * 2, atol=0.06)


@pytest.mark.parametrize(("dynamics", "score"), [("mpe2", -26.5), ("report", -218.1)])
def test_random_play_scores_as_published(dynamics, score):
    task = spread_task(env__dynamics=dynamics)
    scores = Evaluation(task, task.baseline("random", 0), evaluation_seeds(5000, 0)).finish()
    assert scores["return_mean"] == pytest.approx(score, rel=0.02)


@pytest.mark.parametrize(
    ("fov", "seen"),
    [(0, [[0, 0], [0, 0], [0, 0]]), (0.5, [[1, 0], [1, 1], [0, 1]]), ("inf", [[1, 1]] * 3)],
)
def test_the_field_of_view_is_a_square_that_hides_agents_only(fov, seen):
    env = placed(spread_task(env__fov=fov), [(0, 0), (0.45, 0.45), (0.55, 0.1)], [(2, 2)] * 3)
    raw = env.observe()
    offsets = teammate_offsets(raw["observations"])[0]
    np.testing.assert_equal(offsets, teammate_offsets(raw["state"])[0] * np.c_[seen][..., None])
    np.testing.assert_equal(raw["observations"][..., :10], raw["state"][..., :10])


def test_noise_replaces_an_action_with_any_of_the_five():
    env = started(spread_task(env__noise=0.25), worlds=20_000)
    told = np.full((20_000, 3), 2)
    taken = env.disturbed(told, np.ones(20_000, bool))
    shares = np.bincount(taken.ravel()) / taken.size
    assert shares == pytest.approx([0.05, 0.05, 0.8, 0.05, 0.05], abs=0.005)
    assert (told == 2).all()


def test_a_world_depends_on_its_seed_alone_and_can_sit_a_step_out():
    task = spread_task(env__noise=0.5, env__dynamics="report")
    alone, batch = started(task, 1, seed=2), started(task, 3)
    outcome = batch.step(np.ones((3, 3), int), np.array([True, True, False]))
    assert not any(part[2] for part in outcome[:4])
    batch.step(np.ones((3, 3), int), np.ones(3, bool))
    step(alone, 1, 1, 1)
    np.testing.assert_equal(batch.observe()["state"][2], alone.observe()["state"][0])


def test_agents_on_one_spot_stay_finite():
    env = placed(spread_task(), [(0, 0)] * 3, [(0, 0)] * 3)
    assert step(env, 0, 0, 0).reward[0] == -1
    assert np.isfinite(env.observe()["state"]).all()


def test_shaping_adds_the_same_to_every_discounted_return():
    task, rng = spread_task(learning__gamma=0.5, env__time_limit=40), np.random.default_rng(0)
    added = []
    for _ in range(3):
        env = started(task)
        outcomes = [step(env, *rng.integers(5, size=3)) for _ in range(40)]
        added.append(sum(0.5**t * (o.shaped_reward - o.reward)[0] for t, o in enumerate(outcomes)))
    assert added == pytest.approx([added[0]] * 3)
    assert added[0] > 1
