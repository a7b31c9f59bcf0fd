"""The epistemic layer, and what an agent's input may and may not depend on."""

import copy
from typing import NamedTuple

import numpy as np
import pytest
from helpers import configured, placed, spread_task, started, step

from actors.conventions.assignment import Assignment
from actors.conventions.beliefs import Beliefs
from actors.evaluation import trained_player
from actors.tasks import build_task

FIRST, LATER = np.array([True]), np.array([False])
THRUSTS = [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)]  # the report's


class World(NamedTuple):
    """One way that things could be, for agent 0."""

    me: tuple
    other: tuple
    other_velocity: tuple
    plausibility: int = 0


def product_update(worlds, events):
    """Each event is a precondition and a postcondition."""
    return [post(world) for world in worlds for pre, post in events if pre(world)]


def anywhere(world):
    return True


def same(a, b):
    return np.allclose(a, b, atol=1e-5)


def predict():
    def moved(thrust):
        def post(world):
            velocity = 0.75 * np.array(world.other_velocity) + 0.5 * np.array(thrust)
            return world._replace(other=world.other + 0.1 * velocity, other_velocity=velocity)

        return post

    return [(anywhere, moved(thrust)) for thrust in THRUSTS]


def announce(conventional):
    return [(anywhere, lambda w: w._replace(plausibility=same(w.other, conventional)))]


def sense(seen_at):
    return [(lambda world: same(world.other, seen_at), lambda world: world)]


def go(place):
    return [(anywhere, lambda world: world._replace(me=place))]


def test_two_agents_against_an_explicit_product_update():
    config = configured("spread-ep", env__agents=2, env__dynamics="report", env__fov=0.55)
    env = placed(build_task(config), [(0, 0), (0.65, 0)], [(0, 0.5), (1.5, 0)])
    beliefs = Beliefs(Assignment(config.env), config.env, 1)
    beliefs.update(env.observe(), FIRST)
    conventional = beliefs.plan.positions[0, :, 1]
    worlds, sizes, right = [World((0, 0), (0.65, 0), (0, 0))], [], []
    # Agent 1 obeys for a step, turns back unseen, and comes into view for three steps.
    for time, move in enumerate([1, 2, 2, 2, 1, 1], 1):
        step(env, 3 if time == 1 else 0, move)
        me, other = env.positions[0].copy()
        worlds = product_update(worlds, predict())
        worlds = product_update(worlds, announce(conventional[time]))
        if np.abs(other - me).max() <= 0.55:
            worlds = product_update(worlds, sense(other))
        worlds = product_update(worlds, go(me))
        likeliest = max(worlds, key=lambda world: world.plausibility)

        beliefs.update(env.observe(), LATER)
        assert same(beliefs.places[0, 0], [likeliest.me, likeliest.other])
        sizes.append(len(worlds))
        right.append(same(likeliest.other, other))
    assert sizes == [5, 25, 125, 1, 1, 1]
    assert right == [True, False, False, True, True, True]

    step(env, 0, 1)  # out of view again, so belief returns to the plan
    beliefs.update(env.observe(), LATER)
    assert same(beliefs.places[0, 0, 1], conventional[7])


def test_worlds_keep_their_own_time_and_plan():
    config, task = configured("spread-ep").env, spread_task()
    env, beliefs = started(task, 2), Beliefs(Assignment(config), config, 2)
    beliefs.update(env.observe(), np.array([True, True]))
    old = beliefs.plan.positions.copy()
    env.reset(np.array([1]), np.array([9], np.uint64))
    beliefs.update(env.observe(), np.array([False, True]))
    assert beliefs.time.tolist() == [1, 0]
    np.testing.assert_equal(beliefs.plan.positions[0], old[0])
    np.testing.assert_allclose(beliefs.places[1, 0], env.positions[1], atol=1e-6)


def inputs_after_moving_agent_2(config, to):
    """What the networks see and choose over three steps, when agent 2 is put elsewhere."""
    task = build_task(config)
    env = placed(task, [(0, 0), (0.35, 0.1), (-0.9, 0.9)], [(0.5, 0.5), (-0.5, 0), (0.1, -0.6)])
    policy, seen = trained_player(config, task, None)(1), []
    policy.decide(env.observe(), FIRST)
    env.positions[0, 2], env.velocities[0, 2] = to, np.array(to) / 4
    for _ in range(3):
        _, rows, q = policy.decide(env.observe(), LATER)
        seen.append({name: rows[0, :2] for name, rows in (rows | {"q": q.numpy()}).items()})
        step(env, 0, 0, 0)
    return seen


@pytest.mark.parametrize("layout", ["sorted", "raw"])
@pytest.mark.parametrize("fov", [0, 0.5])
@pytest.mark.parametrize("convention", ["none", "assignment", "cbs"])
def test_an_unseen_teammate_does_not_leak(convention, fov, layout):
    config = configured(
        "spread",
        env__convention=convention,
        env__fov=fov,
        env__layout=layout,
        network__recurrent=True,
        network__previous_action=True,
    )
    here, there, near = (
        inputs_after_moving_agent_2(config, to) for to in [(-0.9, 0.9), (0.7, -0.8), (0, 0.4)]
    )
    np.testing.assert_equal(there, here)
    assert np.array_equal(near[0]["observation"], here[0]["observation"]) == (fov == 0)


def test_the_mixers_state_does_hold_the_unseen():
    task = spread_task(env__fov=0, env__layout="raw")
    raw = started(task).observe()
    np.testing.assert_equal(task.observer(1).state(raw), started(spread_task()).observe()["state"])


@pytest.mark.parametrize("own_prior", [True, False])
def test_the_reports_layout(own_prior):
    task = build_task(configured("spread-ep-paper", env__own_prior=own_prior))
    env = placed(task, [(0, 0), (1, 0), (0, 1)], [(-1, 0), (1, 1), (0, 1)])
    observer = task.observer(1)
    observer.observe(env.observe(), FIRST)
    step(env, 0, 1, 0)  # the plan has agent 0 go left and agent 1 up; agent 1 goes right
    sensed = [0.5, 0, 1.05, 0, -2.05, 0, -0.05, 1, -1.05, 1] + [0] * 8
    priors = [-1.1, 0] + [-0.05, 0.05] * own_prior + [-1.05, 1]
    assert len(sensed + priors) == (24 if own_prior else 22)
    inputs = observer.observe(env.observe(), LATER)["observation"]
    np.testing.assert_allclose(inputs[0, 1], sensed + priors, atol=1e-6)


def test_the_sorted_layout_by_hand():
    task = spread_task(env__fov=0.5)
    env = placed(task, [(0, 0), (1, 1), (0, -0.4)], [(0, 1), (0.3, -0.4), (3, 0)])
    env.velocities[0, 0] = (0.1, 0.2)
    inputs = task.observer(1).observe(env.observe(), FIRST)
    # The nearest landmark lies down and a little right, so (x, y) shows as (-y, x).
    own = [-0.2, 0.1, 0, 0]
    landmarks = [0.4, 0.3, 0.5, 0.3, -1, 0, 1, 1.4, 0, 3, 3, 2]
    teammates = [0.4, 0, 0, 0, 0.4, 1] + [0] * 6
    np.testing.assert_allclose(inputs["observation"][0, 0], own + landmarks + teammates, atol=1e-6)
    # Its left, right, down and up are the world's up, down, left and right.
    assert inputs["true_actions"][0, 0].tolist() == [0, 4, 3, 1, 2]


@pytest.mark.parametrize("dynamics", ["mpe2", "report"])
@pytest.mark.parametrize("preset", ["spread", "spread-ep"])
def test_a_policy_plays_a_turned_and_renumbered_world_alike(preset, dynamics):
    config = configured(preset, env__dynamics=dynamics)
    task, turn = build_task(config), np.array([[0, 1], [-1, 0]])
    env = started(task, seed=5)
    other = copy.deepcopy(env)
    other.positions[0], other.landmarks[0] = env.positions[0, ::-1] @ turn, env.landmarks[0] @ turn
    start = env.positions.copy()
    for world in (env, other):
        policy = trained_player(config, task, None)(1)
        for time in range(6):
            step(world, *policy.act(world.observe(), FIRST & (time == 0))[0])
    np.testing.assert_allclose(other.positions[0], env.positions[0, ::-1] @ turn, atol=1e-6)
    assert np.abs(env.positions - start).max() > 0.1


def test_a_film_shows_beliefs_that_part_from_the_truth():
    task = build_task(configured("spread-ep"))
    obeying, straying = (task.film(task.baseline(name, 0), 0) for name in ("replay", "random"))
    np.testing.assert_allclose(obeying.believed[:, 0], obeying.believed[:, 1], atol=1e-5)
    np.testing.assert_equal(straying.believed[:, 0, 1:], obeying.believed[:, 0, 1:])
    assert np.abs(straying.believed[-1, 0, 0] - straying.believed[-1, 1, 0]).max() > 0.2
    assert len(list(straying.frames())) == 26
