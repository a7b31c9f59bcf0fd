"""Pong as users run it: the commands, and the Python API on the real game."""

import json
import math

import numpy as np
import pettingzoo
import pytest
from helpers import configured, evaluate, journal, started, step, succeed
from helpers import pcrl as command
from PIL import Image

import pcrl
from actors.envs.pong_reference import real_pong, serve
from actors.evaluation import trained_player
from actors.tasks import build_task
from common.policy_files import load_trained

SHORT = ("--env.time-limit", 100)


@pytest.fixture(scope="module")
def from_state(tmp_path_factory):
    run = tmp_path_factory.mktemp("state")
    return run, succeed("train", "pong", "--actors", 1, "--max-steps", 150_000, "--out", run)


@pytest.fixture(scope="module")
def from_pixels(tmp_path_factory):
    run = tmp_path_factory.mktemp("pixels")
    succeed("train", "pong-pixels", "--serial", "--max-steps", 150_000, "--out", run)
    return run


def game(policy, start, steps=200):
    """The actions of one real game, with no call to reset."""
    env, history = real_pong(configured("pong-pixels", env__time_limit=steps).env), []
    screens, _ = env.reset()
    serve(env, start)
    while env.agents:
        actions = policy.act(screens)
        history.append([actions["paddle_0"], actions["paddle_1"]])
        screens, *_ = env.step(actions)
    return history


def test_paddles_learn_from_the_state_and_score_the_same_in_the_real_game(from_state, tmp_path):
    run, output = from_state
    assert all(word in output for word in ("52 episodes", "central", "tracker", "idle", "frames"))
    ours = evaluate(run, "--video", tmp_path / "game.gif")
    result = command("eval", run, "--json", "--reference")
    assert (json.loads(result.stdout), result.stderr) == (ours, "")
    assert ours["episodes"] == 52
    assert ours["steps_mean"] > 500  # idle paddles last 53
    with Image.open(tmp_path / "game.gif") as animation:
        assert animation.width == 480
        assert animation.n_frames > 20
    assert not any("gap" in line for line in journal(run))


def test_paddles_learn_from_our_frames_and_play_the_real_games_alike(from_pixels):
    assert evaluate(from_pixels)["steps_mean"] > 250
    flags = ("--json", "--trace", "--episodes", 8, *SHORT)
    assert succeed("eval", from_pixels, *flags) == succeed(
        "eval", from_pixels, *flags, "--reference"
    )


def test_a_loaded_pixel_policy_acts_on_real_screens_as_on_our_frames(from_pixels):
    policy = pcrl.load(from_pixels)
    task = build_task(policy.config)
    weights = load_trained(from_pixels, "latest").parts["network"]
    for start in (3, 30):
        history, env = game(policy, start), started(task, seed=start)
        player = trained_player(policy.config, task, weights)(1)
        for frame, actions in enumerate(history):
            assert player.act(env.observe(), np.array([frame == 0]))[0].tolist() == actions
            step(env, *actions)


def test_a_loaded_state_policy_plays_from_real_screens(from_state):
    policy = pcrl.load(from_state[0])
    assert np.mean([len(game(policy, start)) for start in range(0, 52, 9)]) > 150


@pytest.mark.parametrize(
    ("screen", "words"),
    [
        (np.zeros((280, 480, 3), np.uint8), "rgb_array"),
        (np.zeros((84, 84, 3), np.uint8), r"\(280, 480, 3\)"),
        ("screen", "uint8"),
    ],
)
def test_a_bad_screen_is_named(screen, words, from_pixels):
    with pytest.raises(pcrl.InputError, match=words):
        pcrl.load(from_pixels).act({"paddle_0": screen, "paddle_1": screen})


@pytest.mark.parametrize(
    "other", [{"cake_paddle": True}, {"left_paddle_speed": 12}, {"render_ratio": 1}], ids=str
)
def test_another_game_of_pong_is_refused(other, from_state):
    settings = {"cake_paddle": False, "left_paddle_speed": 28, "right_paddle_speed": 28} | other
    name = "butterfly/cooperative_pong-v6"
    env = pettingzoo.make("parallel", name, render_mode="rgb_array", **settings)
    env.reset(seed=0)
    screens, *_ = env.step({"paddle_0": 1, "paddle_1": 1})
    with pytest.raises(pcrl.InputError, match=r"cake_paddle=False|280, 480"):
        pcrl.load(from_state[0]).act(screens)


@pytest.mark.parametrize(
    ("arguments", "has_gap"),
    [("pong-paper", True), ("pong-pixels-paper", True), ("pong-pixels-paper --algo dqn", False)],
)
def test_the_paper_presets_train_and_log_the_gap(arguments, has_gap, tmp_path):
    quick = ("--network.width", 16, "--learning.batch-size", 8, "--replay.samples-per-insert", 1)
    flags = (*quick, *SHORT, "--max-steps", 600, "--actor.validation-episodes", 2)
    succeed("train", *arguments.split(), *flags, "--serial", "--out", tmp_path)
    assert {math.isfinite(line.get("gap", math.nan)) for line in journal(tmp_path)} == {has_gap}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--env.pixels false", "trained with env.pixels True"),
        ("--env.frames 3", "trained with env.frames 2"),
        ("--env.frames 3 --env.pixels false", "env.frames needs env.pixels"),
        ("--env.slip 0.1", "env.slip is for coverage"),
        ("--env.time-limit 100001", "up to 100000 steps"),
        ("--baseline traker", "did you mean tracker"),
    ],
)
def test_an_evaluation_that_would_mislead_is_refused(flags, words, from_pixels):
    result = command("eval", from_pixels, *flags.split())
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert words in result.stderr
