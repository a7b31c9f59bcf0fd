"""The commands as users run them, and the run folder that they leave."""

import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import TABLE_1, TABLE_1_ACTIONS, evaluate, journal, pcrl, succeed
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from common import policy_files
from common.errors import InputError
from common.files import write_atomically
from common.policy_files import load_checkpoint, save_checkpoint

SHORT = ("--env.slip", 0.1, "--serial", "--max-steps", 6000, "--seed", 5)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    output = succeed("train", "table-1", *SHORT, cwd=folder)
    (run,) = (folder / "runs").iterdir()
    return run, output


@pytest.fixture
def run(finished, tmp_path):
    return Path(shutil.copytree(finished[0], tmp_path / "run"))


def test_table_1_is_learned(tmp_path):
    succeed("train", "table-1", "--serial", "--max-steps", 250_000, "--out", tmp_path)
    result = evaluate(tmp_path, "--trace")
    assert [step["actions"] for step in result["trace"]] == TABLE_1_ACTIONS
    assert np.array([step["q"] for step in result["trace"]]) == pytest.approx(TABLE_1, abs=0.15)
    assert (result["return_mean"], result["steps_mean"], result["lower_bound"]) == (6, 4, 4)


def test_the_main_job_learns_across_processes(tmp_path):
    succeed("train", "--actors", 1, "--max-steps", 80_000, "--out", tmp_path)
    untrained = evaluate(tmp_path, "--baseline", "untrained")["steps_mean"]
    assert evaluate(tmp_path)["steps_mean"] <= 5 < untrained


def test_a_run_leaves_its_records(finished):
    run, output = finished
    assert all(name in output for name in ("pcrl", "greedy", "nearest", "random", "lower bound"))
    config = tomllib.loads((run / "config.toml").read_text())
    assert (config["seed"], config["env"]["slip"], config["run"]["format"]) == (5, 0.1, 1)
    assert config["run"]["torch"].startswith("2.")
    lines = journal(run)
    for key in ("seconds", "env_steps", "updates", "progress"):
        assert [line[key] for line in lines] == sorted(line[key] for line in lines)
    events = EventAccumulator(str(run)).Reload().Scalars("eval_return")
    returns = [line["eval_return"] for line in lines if "eval_return" in line]
    assert [event.value for event in events] == pytest.approx(returns)
    assert load_checkpoint(run / "best.safetensors").state["eval_return"] == max(returns)
    with Image.open(run / "episode.gif") as animation:
        assert animation.n_frames > 4


def test_a_serial_run_repeats_bit_for_bit_from_its_config(finished, spawn, tmp_path):
    run, _ = finished
    # A new interpreter, so that strings hash differently.
    assert spawn("learner", run / "config.toml", "--serial", "--out", "same").wait(120) == 0
    succeed("train", run / "config.toml", "--serial", "--seed", 6, "--out", tmp_path / "other")
    first, same, other = (
        load_checkpoint(folder / "latest.safetensors").parts
        for folder in (run, tmp_path / "same", tmp_path / "other")
    )
    np.testing.assert_equal(same, first)
    assert not np.array_equal(other["network"]["gates.bias"], first["network"]["gates.bias"])


def test_a_spent_budget_is_done_and_a_larger_one_extends(run):
    before, last = contents(run), journal(run)[-1]
    succeed("train", "table-1", *SHORT, "--out", run)
    assert contents(run) == before

    with (run / "metrics.jsonl").open("a") as file:
        file.write('{"seconds": 9999, "env_st')  # as a crash leaves it
    succeed("train", "--out", run, "--serial", "--max-steps", 12_000)
    added = [line for line in journal(run) if line["seconds"] > last["seconds"]]
    assert added[-1]["env_steps"] >= 12_000
    assert {line["epsilon"] for line in added} == {last["epsilon"]}
    assert {line["learning_rate"] for line in added} == {last["learning_rate"]} != {0}


@pytest.mark.parametrize(
    ("flags", "key"),
    [
        (["--seed", 6], "seed"),
        (["--env.robots", 3], "env.robots"),
        (["open-10", "--seed", 5], "env.map"),
    ],
)
def test_another_run_in_the_same_folder_is_refused(flags, key, run):
    before = contents(run)
    result = pcrl("train", *flags, "--out", run)
    assert result.returncode == 2
    assert f"another {key}" in result.stderr
    assert contents(run) == before


def test_a_run_stopped_before_its_last_validation_still_gets_one(run):
    checkpoint = load_checkpoint(run / "latest.safetensors")
    checkpoint.state["concluded"] = False
    save_checkpoint(run / "latest.safetensors", checkpoint)
    lines = len(journal(run))
    result = pcrl("train", "--out", run, "--serial", "--learning.rate", 0.001)
    assert "lower bound" in result.stdout
    assert "learning.rate was 0.005 in this run, and is now 0.001" in result.stderr
    assert "eval_return" in journal(run)[lines:][-1]


def test_a_users_own_files_are_not_overwritten(tmp_path):
    (tmp_path / "config.toml").write_text("seed = 1\n")
    assert pcrl("train", "table-1", "--out", tmp_path).returncode == 2
    assert contents(tmp_path) == {"config.toml": b"seed = 1\n"}


def test_weights_that_are_not_finite_never_replace_a_checkpoint(run):
    path = run / "latest.safetensors"
    checkpoint = load_checkpoint(path)
    checkpoint.parts["optimizer"]["gates.bias:exp_avg"][:] = np.nan
    save_checkpoint(path, checkpoint)
    result = pcrl("train", "--out", run, "--serial", "--max-steps", 12_000)
    assert result.returncode == 1
    assert "no longer finite" in result.stderr
    np.testing.assert_equal(load_checkpoint(path).parts["network"], checkpoint.parts["network"])


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    write_atomically(tmp_path / "file", b"old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        write_atomically(tmp_path / "file", b"new")
    assert contents(tmp_path) == {"file": b"old"}


def test_a_damaged_or_newer_checkpoint_is_named(run, monkeypatch):
    best = run / "best.safetensors"
    best.write_bytes(best.read_bytes()[:-9])
    with pytest.raises(InputError, match=r"best\.safetensors: damaged"):
        load_checkpoint(best)
    monkeypatch.setattr(policy_files, "FORMAT", 0)
    with pytest.raises(InputError, match="format 1, but this release reads format 0"):
        load_checkpoint(run / "latest.safetensors")


def test_eval_takes_another_map_and_writes_a_video(run, tmp_path):
    (tmp_path / "floor.map").write_text("type octile\nheight 2\nwidth 6\nmap\n....@.\n.T..@.\n")
    video = tmp_path / "new" / "episode.gif"
    result = evaluate(
        run, "--checkpoint", "best", "--env.map", tmp_path / "floor.map", "--env.robots", 3,
        "--env.guide", "true", "--episodes", 7, "--video", video,
    )  # fmt: skip
    assert (result["episodes"], result["completed"], result["unreachable_cells"]) == (7, 1, 2)
    assert result["return_mean"] == pytest.approx(4 - result["steps_mean"] / 2)
    with Image.open(video) as animation:
        assert animation.width > animation.height


def test_a_baseline_as_json():
    assert evaluate("fleet-18", "--baseline", "nearest", "--episodes", 3) == {
        "episodes": 3, "return_mean": 49, "return_std": 0, "steps_mean": 10, "steps_std": 0,
        "completed": 1, "lower_bound": 3, "unreachable_cells": 0, "policy": "nearest",
    }  # fmt: skip


@pytest.mark.parametrize("auxiliary", ["type1", "type2"])
def test_the_papers_network_trains_and_keeps_to_its_map_size(auxiliary, tmp_path):
    succeed(
        "train", "table-1-paper", "--network.width", 32, "--max-episodes", 12, "--serial",
        "--learning.auxiliary-loss", auxiliary, "--out", tmp_path,
    )  # fmt: skip
    last = journal(tmp_path)[-1]
    assert last["epsilon"] == pytest.approx(0.99992 ** last["episodes"])
    assert last["updates"] > 0
    result = pcrl("eval", tmp_path, "--env.map", "open-10")
    assert result.returncode == 2
    assert "another map size" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("trian", "did you mean train?"),
        ("train --env.slipp 1", "did you mean --env.slip?"),
        ("train --env.map bad.txt", "bad.txt: row 2, column 1"),
        ("train --out bad.txt", "--out bad.txt"),
        ("train table-1 --device cuda:9", "CUDA devices"),
        ("presets open10", "did you mean open-10?"),
        ("eval fleet-18", "give --baseline"),
        ("eval .", "no such checkpoint"),
        ("eval fleet-18 --baseline gredy", "did you mean greedy?"),
        ("eval fleet-18 --baseline greedy --video x.mp4", ".gif"),
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing(arguments, words, tmp_path):
    (tmp_path / "bad.txt").write_text("R.\n?.\n")
    result = pcrl(*arguments.split(), cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert words in result.stderr
    assert [path.name for path in tmp_path.glob("**/*") if path.name != "runs"] == ["bad.txt"]


def test_presets_are_listed_and_printed():
    assert "fleet-18-paper" in succeed("presets")
    assert tomllib.loads(succeed("presets", "table-1"))["learning"]["gamma"] == 1


@pytest.mark.parametrize("command", ["pcrl train", "pcrl eval", "learner", "actors", "replay"])
def test_help_needs_no_heavy_import(command):
    arguments = [sys.executable, "-X", "importtime", "-m", *command.split(), "--help"]
    result = subprocess.run(arguments, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "pydantic" in imported
    assert not imported & {"torch", "numba", "numpy"}


def test_a_wheel_runs_the_main_job_from_any_folder(tmp_path):
    source, site, elsewhere = tmp_path / "source", tmp_path / "site", tmp_path / "elsewhere"
    ignored = shutil.ignore_patterns(".*", "runs", "build", "*.egg-info", "__pycache__")
    shutil.copytree(Path(__file__).parents[1], source, ignore=ignored)
    build = ["wheel", "--quiet", "--no-deps", "--no-build-isolation", "-w", tmp_path, source]
    subprocess.run([sys.executable, "-m", "pip", *build], check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
        assert {"pcrl/py.typed", "pcrl/reporting/page.html"} <= set(wheel.namelist())
    elsewhere.mkdir()
    (elsewhere / "common.py").write_text("raise SystemExit('not ours')")
    script = (
        f"import sys; sys.path.insert(0, {str(site)!r}); import common.maps, pcrl.cli; "
        "assert common.maps.__file__.startswith(sys.path[0]); pcrl.cli.main()"
    )
    flags = ["train", "--actors", "1", "--max-steps", "2000", "--out", "run"]
    subprocess.run(
        [sys.executable, "-P", "-c", script, *flags], cwd=elsewhere, check=True, timeout=240
    )
    assert journal(elsewhere / "run")[-1]["updates"] > 0
