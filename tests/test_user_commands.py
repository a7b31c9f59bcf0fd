"""A user's environment through the real commands and the Python API, from the user's folder."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import torch
import user_envs
from helpers import configured, evaluate, eventually, journal, succeed
from helpers import pcrl as command

import pcrl
from pcrl.inspection import inspect_environment

EXAMPLES = Path(__file__).parents[1] / "examples"
BRIEF = ("--max-steps", 2000, "--network.width", 16)


def python(*arguments, cwd):
    words = [sys.executable, *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, cwd=cwd, timeout=240)


def test_a_users_cycles_are_collected_as_usual_and_at_the_exit(spawn, tmp_path):
    (tmp_path / "logged.py").write_text(
        "import gc\n"
        "from mpe2 import simple_spread_v4\n"
        "class Log:\n"
        "    def __del__(self, open=open):\n"
        "        with open('log.txt', 'w') as file: file.write('kept')\n"
        "assert gc.get_threshold()[2] < 1000\n"
        "gc.disable()\n"
        "log = Log(); log.cycle = log; del log\n"
        "def make(): return simple_spread_v4.parallel_env()\n"
    )
    flags = ("--env.factory", "logged:make", "--baseline", "random", "--episodes", 1)
    assert spawn("pcrl", "eval", "pettingzoo", *flags).wait(60) == 0
    assert (tmp_path / "log.txt").read_text() == "kept"


def refusal(result):
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1), result.stderr
    return result.stderr


def users_folder(path):
    for file in (*EXAMPLES.glob("*.py"), user_envs.__file__):
        shutil.copy(file, path)
    return path


@pytest.fixture
def folder(tmp_path):
    return users_folder(tmp_path)


@pytest.fixture(scope="module")
def pads(tmp_path_factory):
    """The example, trained across processes: its folder, and what the command said."""
    folder = users_folder(tmp_path_factory.mktemp("pads"))
    flags = ("--env.factory", "pads:Pads", "--max-steps", 50_000, "--actors", 1, "--out", "run")
    result = python("-m", "learner", "pettingzoo", *flags, cwd=folder)
    assert result.returncode == 0, result.stderr
    return folder, result


def test_the_example_learns_and_logs_its_info(pads):
    folder, result = pads
    scores = evaluate("run", "--allow", "pads", cwd=folder)
    assert scores["info_success"] > 0.4  # random play has 0.05
    assert scores["team_reward"] == "mean"
    assert "return, mean over agents" in result.stdout
    assert "eval_info_success" in journal(folder / "run")[-1]
    assert (folder / "run" / "episode.gif").read_bytes().startswith(b"GIF")


def test_t15_that_observations_stand_in_for_the_state_is_said_once(pads):
    assert (pads[1].stdout + pads[1].stderr).count("joined observations") == 1


def test_a_stored_runs_factory_needs_allowing(pads, monkeypatch):
    folder, _ = pads
    for words in (("eval", "run"), ("train", "--out", "run"), ("export", "run", "--out", "p.onnx")):
        assert "add --allow pads" in refusal(command(*words, cwd=folder))
    assert "add --allow pads" in refusal(command("train", "run/config.toml", cwd=folder))
    monkeypatch.chdir(folder)
    with pytest.raises(pcrl.InputError, match=r'allow=\["pads"\]'):
        pcrl.load("run")


def test_t14_the_example_plays_an_export_with_onnxruntime_alone(pads):
    folder, _ = pads
    succeed("export", "run", "--out", "pads.onnx", "--allow", "pads", cwd=folder)
    alone = "import sys; sys.modules.update(torch=None, pcrl=None, common=None); import run_onnx"
    result = python("-c", alone, "pads.onnx", cwd=folder)
    assert int(result.stdout.split()[0]) > 40, result.stderr


def test_a_run_whose_environment_has_changed_is_refused(pads, folder):
    shutil.copytree(pads[0] / "run", folder / "run")
    code = (folder / "pads.py").read_text()
    (folder / "pads.py").write_text(
        code.replace('["ada", "bo"]', '["ada", "bo"][:1]')
        .replace("strict=True", "")
        .replace("for name in names]]", "for name in names * 2]]")
    )
    flags = ("--out", "run", "--allow", "pads", "--max-steps", 60_000, "--serial")
    result = command("train", *flags, cwd=folder)
    assert (result.returncode, "trained on another team" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    "flags",
    [
        "--env.factory pads:Pads --algo pcrl --env.order pads_parts:nearest_first "
        "--network.encoder pads_parts:encoder",
        "--env.factory pads_parts:BatchedPads --env.batched true --env.kwargs.side 4 "
        "--env.convention pads_parts:ShortestMatching",
    ],
)
def test_the_examples_parts_train_in_child_processes(flags, folder):
    assert "info_success" in succeed("train", *flags.split(), *BRIEF, "--actors", 1, cwd=folder)


def test_t1_an_environment_trains_beside_a_common_py_that_it_imports(folder):
    (folder / "common.py").write_text("STEPS = 7\n")
    (folder / "replay.py").write_text("raise SystemExit('not this one')\n")
    (folder / "mine.py").write_text(
        "from common import STEPS\nimport user_envs\n\ndef make():\n"
        "    import common\n    return user_envs.Scripted(STEPS + common.STEPS)\n"
    )
    flags = ("pettingzoo", "--env.factory", "mine:make", "--actors", 1, *BRIEF, "--out", "run")
    result = python("-m", "learner", *flags, cwd=folder)
    assert (result.returncode, "14.0 ± 0.0" in result.stdout) == (0, True), result.stderr
    scores = evaluate("run", "--allow", "mine", cwd=folder)
    assert scores["return_mean"] == 28
    script = python("-c", "import pcrl; pcrl.load", cwd=folder)
    assert script.stderr.endswith("common.py hides pcrl's package common: rename it\n")


def test_t1_a_common_folder_needs_no_init_file(folder):
    (folder / "common").mkdir()
    (folder / "common" / "config.py").write_text("STEPS = 7\n")
    (folder / "mine.py").write_text(
        "from common.config import STEPS\nimport user_envs\n"
        "make = lambda: user_envs.Scripted(STEPS)\n"
    )
    found = json.loads(succeed("check-env", "mine:make", "--seconds", 0.1, "--json", cwd=folder))
    assert found["episode_steps"] == 7


def test_the_same_command_resumes_with_what_the_first_start_found(folder):
    flags = (
        "train",
        "pettingzoo",
        "--env.factory",
        "user_envs:Stateful",
        "--serial",
        "--out",
        "run",
    )
    for steps in (500, 1500):
        succeed(*flags, "--max-steps", steps, cwd=folder)
    assert "state_size = 2" in (folder / "run/config.toml").read_text()
    assert journal(folder / "run")[-1]["env_steps"] >= 1500


def test_t1_a_turn_based_environment_is_converted_or_refused(folder):
    flags = ("train", "pettingzoo", "--serial", *BRIEF, "--env.factory")
    assert "turn-based" in refusal(command(*flags, "user_envs:TurnBased", cwd=folder))
    assert not (folder / "runs").exists()
    assert "25.0 ± 0.0" in succeed(*flags, "mpe2.simple_v3:env", cwd=folder)


def test_t13_refused_steps_are_counted_across_processes(folder):
    flags = ("--env.factory", "user_envs:Faulty", "--actors", 1, "--out", "run", *BRIEF)
    result = command("train", *flags, cwd=folder)
    assert (result.returncode, result.stderr.count("refusing steps")) == (0, 1), result.stderr
    last = journal(folder / "run")[-1]
    assert last["refused_steps"] == pytest.approx(last["env_steps"] / 3, rel=0.1)
    assert "not finite, and count as 0" in result.stdout


def test_t13_weights_that_blow_up_are_never_saved(folder):
    (folder / "wild.py").write_text(
        "import torch\nclass Wild(torch.nn.Linear):\n"
        "    def __init__(self, shape): super().__init__(*shape, 8)\n"
        "    def forward(self, x): return (1e3 * super().forward(x)).exp()\n"
    )
    flags = (
        "--env.factory",
        "user_envs:Guessing",
        "--network.encoder",
        "wild:Wild",
        "--out",
        "run",
    )
    result = command("train", *flags, "--learning.rate", 1, "--serial", *BRIEF, cwd=folder)
    assert (result.returncode, "no longer finite" in result.stderr) == (1, True)
    from safetensors.torch import load_file

    assert all(
        one.isfinite().all() for one in load_file(folder / "run/latest.safetensors").values()
    )


def test_check_env_reports_spaces_speed_and_bytes(folder):
    flags = ("--seconds", 0.2, "--env.kwargs.steps", 6)
    found = json.loads(succeed("check-env", "user_envs:Unequal", *flags, "--json", cwd=folder))
    assert [kind["actions"] for kind in found["spaces"]][:2] == [
        "Discrete(2)",
        "Discrete(4, start=10)",
    ]
    assert (found["episode_steps"], found["random_return"], found["faults"]) == (6, 12, [])
    assert found["steps_per_second"] > 0
    # Rows of 3 x (14 floats, 6 mask bytes, an order, an alive and an action), and 6 bytes more.
    assert found["replay_bytes_per_step"] == round((3 * (56 + 6 + 5) + 6) * 10 / 8)


def test_check_env_names_what_is_wrong(folder):
    result = command("check-env", "user_envs:Faulty", "--seconds", 0.2, cwd=folder)
    assert "not finite" in refusal(result)
    assert "Discrete(3)" in result.stdout
    (folder / "odd.py").write_text(
        "import random, user_envs\nclass Odd(user_envs.Scripted):\n"
        "    def observe(self, agent): return [-random.random()]\n"
        "    def reward(self, agent, action): return 'abc'.index(agent) - 1\n"
    )
    found = json.loads(succeed("check-env", "odd:Odd", "--seconds", 0.2, "--json", cwd=folder))
    words = ("different episodes", "leaves the bounds", "add up to 0")
    assert all(word in text for word, text in zip(words, found["warnings"], strict=True))


def test_check_env_tells_of_a_cut_off_before_the_last_episode(monkeypatch):
    lengths, reset = iter([100] * 30), user_envs.Scripted.reset

    def long_at_first(env, **keywords):
        env.steps = next(lengths, 2)
        return reset(env, **keywords)

    monkeypatch.setattr(user_envs.Scripted, "reset", long_at_first)
    config = configured("pettingzoo", env__factory="user_envs:Scripted", env__time_limit=3)
    found = inspect_environment(config, ["user_envs"], seconds=1)
    assert "cut off at 3 steps" in found["warnings"][0]


def test_snapshots_of_a_notebooks_environment_need_a_budget_of_steps(in_own_folder):
    with pytest.raises(pcrl.InputError, match="--snapshots needs --max-steps"):
        pcrl.train(env={"factory": "__main__:make"}, snapshots=2, max_seconds=5)


def test_a_script_trains_without_a_main_guard_from_any_folder(folder, tmp_path_factory):
    result = python(folder / "train_from_python.py", cwd=tmp_path_factory.mktemp("elsewhere"))
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("success True") + result.stdout.count("success False") == 1


@pytest.mark.parametrize("factory", ["Mine", "'script:Mine'"])
def test_an_environment_defined_in_the_script_itself_trains_once(factory, folder):
    (folder / "script.py").write_text(
        "import pcrl, user_envs\nclass Mine(user_envs.Scripted): pass\nprint('top')\n"
        f"pcrl.train(env={{'factory': {factory}}}, max_steps=500, out='run')\n"
    )
    result = python("script.py", cwd=folder)
    assert (result.returncode, result.stdout.count("top\n")) == (0, 1), result.stderr
    result = command("eval", "run", "--allow", "script", "--json", cwd=folder)
    assert (json.loads(result.stdout)["return_mean"], result.stderr) == (8, "top\n")


def test_train_returns_a_policy_that_obeys_masks_and_leaves_the_process_as_it_was(tmp_path):
    threads, handler, policies = torch.get_num_threads(), signal.getsignal(signal.SIGINT), []
    settings = {"env": {"factory": user_envs.InfoMasks}, "max_steps": 3000, "serial": True}
    worker = threading.Thread(target=lambda: policies.append(pcrl.train(out=tmp_path, **settings)))
    worker.start()
    worker.join()
    assert (torch.get_num_threads(), signal.getsignal(signal.SIGINT)) == (threads, handler)
    (policy,), env = policies, user_envs.InfoMasks()
    assert (policy.run, policy.config.env.factory) == (tmp_path, "user_envs:InfoMasks")
    observations, infos = env.reset(seed=0)
    with pytest.raises(pcrl.InputError, match="masks are in its infos"):
        policy.act(observations)
    while env.agents:
        observations, *_, infos = env.step(policy.act(observations, infos))
    assert [len(actions) for actions in env.asked] == [3, 2, 3, 2]


def test_t10_a_loaded_policy_does_not_ask_an_agent_that_has_left(tmp_path):
    pcrl.train(
        env={"factory": user_envs.Leaving}, algo="pcrl", max_steps=500, out=tmp_path, serial=True
    )
    policy, env = pcrl.load(tmp_path, allow=["user_envs"]), user_envs.Leaving()
    observations, _ = env.reset()
    while env.agents:
        observations, *_ = env.step(policy.act(observations, agents=env.agents))
    assert ["".join(actions) for actions in env.asked] == ["abc", "abc", "ac", "ac"]


def test_a_loaded_policy_with_priors_needs_the_announcement(tmp_path):
    settings = {"factory": user_envs.Hidden, "convention": user_envs.TellCoins}
    policy, env = (
        pcrl.train(env=settings, max_steps=6000, out=tmp_path, serial=True),
        user_envs.Hidden(),
    )
    for seed in range(5):
        observations, _ = env.reset(seed=seed)
        policy.reset(env.state())
        assert policy.act(observations) == env.coins
    with pytest.raises(pcrl.InputError, match=r"env\.state\(\)"):
        policy.reset()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"env": {"factory": lambda: None}}, "no name in any module"),
        ({"env": {"factory": "a:b", "kwargs": {"size": object()}}}, r"env\.kwargs\.size"),
        ({"learning": {"gama": 0.9}}, r"did you mean learning\.gamma"),
        ({"preset": "pettingzoo"}, "--env.factory"),
    ],
)
def test_train_refuses_bad_settings(settings, words):
    with pytest.raises(pcrl.InputError, match=words):
        pcrl.train(**settings)


def test_an_interrupt_saves_and_is_raised(tmp_path):
    def interrupt():
        eventually(lambda: (tmp_path / "metrics.jsonl").exists() and journal(tmp_path))
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        pcrl.train("table-1", out=tmp_path, max_seconds=100, serial=True)
    assert pcrl.load(tmp_path).config.max_seconds == 100
