"""Spread as users run it: the commands, and the Python API on the real mpe2."""

import shutil
import tomllib

import numpy as np
import pytest
from helpers import evaluate, journal, succeed
from helpers import pcrl as command
from mpe2 import simple_spread_v4
from PIL import Image

import pcrl

QUICK = ("--max-steps", 3000, "--network.width", 16, "--actor.validation-episodes", 4)


@pytest.fixture(scope="module")
def blind(tmp_path_factory):
    run = tmp_path_factory.mktemp("blind")
    output = succeed("train", "spread-ep", "--actors", 1, "--max-steps", 300_000, "--out", run)
    return run, output


@pytest.fixture(scope="module")
def sighted(tmp_path_factory):
    run = tmp_path_factory.mktemp("sighted")
    succeed("train", "spread", "--serial", *QUICK, "--network.recurrent", "true", "--out", run)
    return run


def episode(policy, seed, announce=True, tamper=lambda observations: observations):
    env, score, history = simple_spread_v4.parallel_env(), 0, []
    observations, _ = env.reset(seed=seed)
    if announce:
        policy.reset(env.state())
    while env.agents:
        history.append(policy.act(tamper(observations)))
        observations, rewards, *_ = env.step(history[-1])
        score += np.mean(list(rewards.values()))
    return score, history


def test_agents_that_see_no_one_learn_to_cooperate(blind, tmp_path):
    run, output = blind
    assert all(name in output for name in ("per agent", "assignment", "replay", "steer", "mean"))
    video = tmp_path / "beliefs.gif"
    ours = evaluate(run, "--trace", "--video", video)
    real = evaluate(run, "--reference")
    assert real["return_mean"] == pytest.approx(ours["return_mean"], abs=0.02)
    assert real["return_mean"] > -9  # without priors, about -15
    moves = ["stay", "left", "right", "down", "up"]
    for step in ours["trace"]:
        taken = [q[moves.index(move)] for q, move in zip(step["q"], step["actions"], strict=True)]
        assert taken == pytest.approx(np.max(step["q"], 1), abs=2e-4)
    with Image.open(video) as animation:
        assert (animation.n_frames, animation.width) == (26, 900)


def test_a_loaded_policy_plays_the_real_mpe2(blind):
    policy = pcrl.load(blind[0])
    assert np.mean([episode(policy, seed)[0] for seed in range(40)]) > -9.5


def test_a_loaded_policy_applies_its_own_field_of_view(blind):
    def scrambled(observations):
        decoys = np.r_[np.zeros(10), np.ones(4), np.zeros(4)]
        return {name: seen + decoys for name, seen in reversed(observations.items())}

    policy = pcrl.load(blind[0], checkpoint="best")
    assert episode(policy, 0, tamper=scrambled) == episode(policy, 0)


def test_priors_need_the_announcement_for_each_episode(blind):
    policy = pcrl.load(blind[0])
    with pytest.raises(pcrl.InputError, match=r"needs env\.state"):
        policy.reset()
    episode(policy, 0)
    with pytest.raises(pcrl.InputError, match="begin each episode"):
        episode(policy, 1, announce=False)


def test_without_priors_reset_is_optional_and_memory_still_starts_afresh(sighted):
    policy = pcrl.load(str(sighted))
    unannounced = [episode(policy, seed, announce=False) for seed in range(4)]
    assert unannounced == [episode(policy, seed) for seed in range(4)]
    assert policy.act({}) == {}


@pytest.mark.parametrize(
    ("observations", "words"),
    [
        ({"agent_0": np.zeros(18)}, "agent_0 to agent_2"),
        ({f"agent_{n}": np.zeros(12) for n in range(3)}, "3 times 18"),
        ({f"agent_{n}": np.full(18, np.nan) for n in range(3)}, "finite"),
    ],
)
def test_bad_observations_are_named(observations, words, sighted):
    with pytest.raises(pcrl.InputError, match=words):
        pcrl.load(sighted).act(observations)


def test_a_frozen_convention_lives_on_in_the_new_run(sighted, tmp_path):
    planner, run = shutil.copytree(sighted, tmp_path / "planner"), tmp_path / "run"
    flags = ("--env.convention", planner, "--actors", 1, "--out", run)
    succeed("train", "spread-ep-paper", "--env.dynamics", "mpe2", *QUICK, *flags)
    shutil.rmtree(planner)
    succeed("train", "--out", run, "--serial", "--max-steps", 5000)
    assert journal(run)[-1]["env_steps"] >= 5000
    inside, original = (
        evaluate(*source)["return_mean"] for source in ([run, "--baseline", "frozen"], [sighted])
    )
    assert inside == original


def test_a_users_convention_trains_and_then_needs_allowing(tmp_path):
    (tmp_path / "rules.py").write_text(
        "import numpy as np\n"
        "open('imported', 'w').close()\n"
        "class Rest:\n"
        "    def __init__(self, env): pass\n"
        "    def act(self, state, first): return np.zeros(state['positions'].shape[:2], int)\n"
    )
    flags = ("--env.convention", "rules:Rest", "--actors", 1, "--out", "run")
    succeed("train", "spread", *QUICK, *flags, cwd=tmp_path)
    assert tomllib.loads((tmp_path / "run/config.toml").read_text())["algo"] == "qmix-ep"
    (tmp_path / "imported").unlink()
    for arguments in ("eval run", "train --out run --max-steps 9000", "train run/config.toml"):
        result = command(*arguments.split(), cwd=tmp_path)
        assert (result.returncode, result.stderr.count("\n")) == (2, 1)
        assert "--allow rules" in result.stderr
    with pytest.raises(pcrl.InputError, match=r'allow=\["rules"\]'):
        pcrl.load(tmp_path / "run")
    assert not (tmp_path / "imported").exists()
    assert "rules:Rest priors" in succeed("eval", "run", "--allow", "rules", "--json", cwd=tmp_path)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--env.convention none", "trained with a convention"),
        ("--env.dynamics report", "trained with env.dynamics mpe2"),
        ("--env.agents 4", "another team size"),
        ("--baseline cbs --env.dynamics report --reference", "mpe2"),
    ],
)
def test_an_evaluation_that_would_mislead_is_refused(flags, words, blind):
    result = command("eval", blind[0], *flags.split())
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert words in result.stderr
