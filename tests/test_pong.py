"""The pong kernel and its frames, beside PettingZoo's cooperative_pong_v6."""

import numpy as np
import pytest
from helpers import configured, started, step
from PIL import Image

from actors.envs import pong
from actors.envs.pong_baselines import Tracker
from actors.envs.pong_reference import real_pong, true_state
from actors.envs.pong_screen import ScreenReader
from actors.episodes import evaluation_seeds
from actors.evaluation import Evaluation
from actors.tasks import build_task

STARTS = np.arange(pong.STARTS)


def sloppy_tracker(raw, rng):
    """Good enough for long games, and bad enough for misses and for hits on a paddle's end."""
    actions = Tracker().act(raw, None)
    return np.where(rng.random(actions.shape) < 0.3, rng.integers(3, size=actions.shape), actions)


def test_the_real_game_has_exactly_our_52_starts():
    env, seen = real_pong(configured("pong-pixels").env, "aec"), set()
    env.reset(seed=0)
    for _ in range(3000):
        env.reset()
        seen.add(tuple(true_state(env)))
    ours = started(build_task(configured("pong")), pong.STARTS).states
    assert (len(ours), len(seen)) == (52, 52)
    assert set(map(tuple, ours)) == seen


def test_from_the_real_games_own_starts_all_is_the_same_at_every_step():
    config, rng = configured("pong-pixels", env__time_limit=120), np.random.default_rng(0)
    real, ours, ends = real_pong(config.env), started(build_task(config)), set()
    for seed in range(12):
        screens, _ = real.reset(seed=seed)
        ours.reset(np.arange(1), np.zeros(1, np.uint64))
        ours.states[0] = true_state(real)
        while real.agents:
            raw = ours.observe()
            np.testing.assert_array_equal(raw["frame"][0], pong.shrunk(screens["paddle_1"]))
            actions = sloppy_tracker(raw, rng)[0]
            screens, *results, _ = real.step(dict(zip(real.agents, actions, strict=True)))
            outcome = step(ours, *actions)
            assert ours.states[0].tolist() == true_state(real).tolist()
            end = outcome.reward.item(), outcome.terminated.item(), outcome.truncated.item()
            assert results == [dict.fromkeys(real.possible_agents, value) for value in end]
            ends.add(end)
    assert ends == {(1, False, False), (1, False, True), (-100, True, False)}


@pytest.mark.parametrize(("preset", "rounds"), [("pong", 6), ("pong-pixels", 1)])
def test_the_reference_and_the_kernel_agree_on_every_start(preset, rounds):
    config = configured(preset, env__time_limit=60 if preset == "pong-pixels" else None)
    rng, end_hits = np.random.default_rng(1), 0
    for _ in range(rounds):
        ours, real = (started(build_task(config, reference=r), len(STARTS)) for r in (False, True))
        active = np.ones(len(STARTS), bool)
        while active.any():
            actions, before = sloppy_tracker(ours.observe(), rng), ours.states.copy()
            outcome = ours.step(actions, active)
            theirs = real.step(actions, active)  # the real game has no shaped reward
            np.testing.assert_equal(outcome, theirs._replace(shaped_reward=outcome.shaped_reward))
            np.testing.assert_equal(ours.observe(), real.observe())
            active &= ~(outcome.terminated | outcome.truncated)
            end_hits += (before != ours.states)[:, pong.SPEED_X : pong.PADDLE_TOPS].all(1).sum()
        np.testing.assert_equal(ours.measures(), real.measures())
    assert end_hits > 0


def test_a_move_off_the_screen_is_refused_not_clipped():
    env = started(build_task(configured("pong")))
    for _ in range(6):
        step(env, pong.UP, pong.DOWN)
    assert env.states[0, pong.PADDLE_TOPS :].tolist() == [120 - 4 * 28, 115 + 4 * 28]


@pytest.mark.parametrize(
    ("x", "y", "score", "shaped"),
    [(12, 130, 1, 0), (12, 114, 1, -0.2), (12, 156, 1, -0.4), (12, 50, 1, 0), (2, 50, -100, -1)],
)
def test_training_charges_a_miss_and_an_overhang(x, y, score, shaped):
    env = started(build_task(configured("pong")))
    env.states[0, : pong.PADDLE_TOPS] = x, y, -8, 2  # the left paddle spans 120 to 160
    outcome = step(env, pong.STAY, pong.STAY)
    assert (outcome.reward[0], outcome.shaped_reward[0]) == (score, pytest.approx(shaped))


def test_our_resize_is_nearest_neighbour():
    screen = np.random.default_rng(0).integers(256, size=(280, 480, 3), dtype=np.uint8)
    # A box that is shifted a hair settles the centres that lie exactly between two rows.
    resized = Image.fromarray(np.pad(screen, ((0, 1), (0, 1), (0, 0)))).resize(
        (84, 84), Image.Resampling.NEAREST, (0.001, 0.001, 480.001, 280.001)
    )
    np.testing.assert_array_equal(pong.shrunk(screen), np.asarray(resized)[..., 0])


@pytest.mark.parametrize("seed", [0, 7])
def test_an_evaluation_plays_each_start_once(seed):
    task = build_task(configured("pong"))
    seeds = evaluation_seeds(task.usual_episodes, seed)
    starts = pong.start_of(task.dealt(seeds))
    assert (sorted(starts), starts[0]) == (list(STARTS), pong.start_of(seeds)[0])
    tracker, idle = (
        Evaluation(task, task.baseline(name, 0), seeds).finish() for name in ("tracker", "idle")
    )
    assert (tracker["steps_mean"], tracker["return_mean"], tracker["completed"]) == (900, 900, 1)
    assert (idle["steps_mean"], idle["completed"]) == (pytest.approx(2762 / 52), 0)
    assert idle["return_mean"] == pytest.approx(idle["steps_mean"] - 1 - 100)


def test_the_state_is_read_off_the_screen_away_from_a_return():
    real, reader = real_pong(configured("pong-pixels", env__time_limit=150).env), ScreenReader()
    rng, checked = np.random.default_rng(0), 0
    for seed in range(6):
        screens, _ = real.reset(seed=seed)
        since_return, frames = 0, 0
        while real.agents:
            truth = true_state(real)
            state, first = reader.read(screens["paddle_0"])
            assert first == (frames == 0)
            since_return = 0 if first or truth[pong.X] in (0, 10, 460) else since_return + 1
            if since_return > 1:
                assert state.tolist() == truth.tolist()
                checked += 1
            actions = sloppy_tracker({"state": truth[None]}, rng)[0]
            screens, *_ = real.step(dict(zip(real.agents, actions, strict=True)))
            frames += 1
    assert checked > 500
