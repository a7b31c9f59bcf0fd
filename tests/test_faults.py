"""Runs that lose processes, environments, files and disk space."""

import contextlib
import os
import random
import re
import shutil
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np
import pytest
import user_envs
from helpers import eventually, is_running, journal, pcrl, saved_counters, scrape, succeed, updates
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from actors.evaluation import despite_failures
from common import health
from common.errors import InputError
from common.keys import make_keys
from common.metrics import Metrics
from common.policy_files import DamagedCheckpoint, load_checkpoint
from common.process_options import ProcessOptions
from learner import first_batch
from learner.checkpoints import resumable, save_latest, sound_best
from learner.progress import Counters
from learner.run_folder import RunFolder, stored_config


def test_t2_a_run_on_two_shards_outlives_each_process_and_shows_no_key(spawn, free_port, tmp_path):
    make_keys(tmp_path / "keys")
    port, run, started = free_port(7), tmp_path / "run", []
    learner, *shards = (f"tcp://127.0.0.1:{port + 4 + number}" for number in range(3))
    roles = [
        ["learner", "--bind", learner, "--replay", shards[0], "--replay", shards[1], "--out", run],
        *(["replay", "--bind", shard] for shard in shards),
        ["actors", "--learner", learner],
    ]

    def start(role, *more):
        started.append(spawn(*roles[role], *more, "--keys", "keys", "--metrics-port", port + role))
        return started[-1]

    def of_shards(name):
        return [scrape(port + role).get(f"pcrl_replay_{name}", 0) for role in (1, 2)]

    first, second, _ = (start(role) for role in (1, 2, 3))
    load = ("--replay.samples-per-insert", 2, "--actor.worlds", 256)
    assert start(0, "spread", *load, "--max-steps", 150_000).wait(120) == 0
    assert min(of_shards("samples_total")) > 50_000
    assert of_shards("samples_per_insert") == pytest.approx([2, 2], rel=0.1)
    assert (of_shards("run_open"), of_shards("run_finished")) == ([0, 0], [1, 1])
    before, score = saved_counters(run), journal(run)[-1]["eval_return"]
    assert sum(of_shards("inserted_steps_total")) == pytest.approx(before["env_steps"], rel=0.1)

    leader = start(0, "--max-steps", 10**9)
    eventually(lambda: updates(port) > before["updates"])
    first.kill()
    eventually(lambda: scrape(port)["pcrl_learner_replay_shards_open"] == 1)
    on_one_shard = updates(port)
    eventually(lambda: updates(port) > on_one_shard + 100)
    metrics = [
        urllib.request.urlopen(f"http://127.0.0.1:{port + n}/metrics").read() for n in (0, 2, 3)
    ]
    leader.kill()
    assert of_shards("run_open")[1] == 1
    second.kill()
    leader.wait(), second.wait()

    killed_at = saved_counters(run)
    start(1), start(2)
    assert start(0, "--max-steps", killed_at["env_steps"] + 50_000).wait(120) == 0
    latest, lines = load_checkpoint(run / "latest.safetensors"), journal(run)
    steps = {
        one.item() for name, one in latest.parts["optimizer"].items() if name.endswith(":step")
    }
    assert steps == {lines[-1]["updates"]}
    for counter in ("updates", "env_steps", "seconds", "progress"):
        assert np.diff([line[counter] for line in lines]).min() >= 0
    later = [
        line["eval_return"]
        for line in lines
        if "eval_return" in line and line["updates"] > before["updates"]
    ]
    assert min(later) > score - 1.5  # an untrained team scores about 10 less

    shown = [
        *metrics,
        *(one.log.read_bytes() for one in started),
        *map(Path.read_bytes, run.iterdir()),
    ]
    for file in (tmp_path / "keys").iterdir():
        assert not any(file.read_bytes()[:40] in content for content in shown)


@pytest.fixture
def faulty(spawn, tmp_path):
    shutil.copy(user_envs.__file__, tmp_path)
    flags = ("--env.factory", "user_envs:Flaky", "--actors", 1, "--network.width", 16)
    return lambda *more: spawn("learner", *flags, "--out", "run", *more)


def test_t9_an_actor_that_raises_or_hangs_is_named_and_replaced(faulty, free_port, tmp_path):
    port = free_port(3)
    learner = faulty("--metrics-port", port, "--stall-seconds", 6)
    for fault, words in {
        "raise": "actor 0 ended with status 1 (ValueError: the arm fell off); starting it again",
        "hang": "the actor 0 made no step for 6 s; starting it again",
    }.items():
        eventually(lambda: updates(port) and scrape(port + 2).get("pcrl_actor_inserts_total"))
        said = len(learner.output)
        (tmp_path / f"actors-{fault}").touch()
        named = re.compile(rf'user_envs\.py", line \d+,? in step.*{re.escape(words)}', re.DOTALL)
        eventually(lambda named=named, said=said: named.search(learner.output, said))
    stalled = updates(port)
    eventually(lambda: updates(port) > stalled + 50)
    assert not is_running(int((tmp_path / "actors-simulator").read_text()))


def test_t9_the_closing_evaluation_outlives_an_environment_that_raises_and_hangs(faulty, tmp_path):
    learner = faulty("--max-steps", 2000, "--stall-seconds", 6)
    eventually((tmp_path / "run/config.toml").exists)
    for fault in ("raise", "hang"):
        (tmp_path / f"learner-{fault}").touch()
    assert learner.wait(120) == 0, learner.output
    assert re.search("the arm fell off.*no step for 6 s", learner.output, re.DOTALL)
    assert journal(tmp_path / "run")[-1]["eval_return"] == 8


def test_t9_an_environment_that_always_fails_ends_the_run_with_its_cause(faulty, tmp_path):
    (tmp_path / "actors-always-raise").touch()
    learner = faulty()
    assert learner.wait(120) == 1
    assert "ValueError: the arm fell off" in learner.output.splitlines()[-1]
    assert saved_counters(tmp_path / "run")["env_steps"] > 0  # each life did a little


def test_a_closing_evaluation_is_tried_again_but_not_for_ever():
    outcomes = iter([0, 0, 0, 2, 0, 0, 0, 0, 2])
    assert despite_failures(lambda: 1 / next(outcomes)) == 0.5
    with pytest.raises(ZeroDivisionError):
        despite_failures(lambda: 1 / next(outcomes))


def test_the_health_check_follows_the_loop(free_port):
    def status():
        try:
            return urllib.request.urlopen(f"http://127.0.0.1:{port}/healthz").status
        except urllib.error.HTTPError as error:
            return error.code

    port = free_port()
    with Metrics("test") as metrics:
        metrics.serve(ProcessOptions(metrics_port=port, stall_seconds=2))
        eventually(lambda: status() == 503)
        health.beat()
        assert status() == 200


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    run = tmp_path_factory.mktemp("finished")
    succeed("train", "table-1", "--serial", "--max-steps", 3000, "--out", run)
    return run


@pytest.fixture
def run(finished, tmp_path):
    return Path(shutil.copytree(finished, tmp_path / "run"))


def flip(path, at):
    content = bytearray(path.read_bytes())
    content[at] ^= 1
    path.write_bytes(content)


DAMAGE = {
    "cut short": lambda path: os.truncate(path, 5000),
    "emptied": lambda path: os.truncate(path, 0),
    "a bit of a weight": lambda path: flip(path, -1000),
    "a bit of a counter": lambda path: flip(path, path.read_bytes().index(b"updates") + 11),
    "deleted": Path.unlink,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_latest_checkpoint_is_restored_and_kept(damage, run):
    latest = run / "latest.safetensors"
    sound = latest.read_bytes()
    DAMAGE[damage](latest)
    damaged = [latest.read_bytes()] if latest.exists() else []
    with pytest.raises(InputError):
        load_checkpoint(latest)
    with RunFolder(run, "", stored_config(run)) as folder:
        assert folder.latest.state["counters"]["updates"] > 0
    assert latest.read_bytes() == sound
    assert [file.read_bytes() for file in run.glob("*.damaged-*")] == damaged


def test_with_no_sound_checkpoint_nothing_is_touched(run):
    for name in ("latest", "backup"):
        flip(run / f"{name}.safetensors", -1)
    before = {file: file.read_bytes() for file in run.iterdir()}
    result = pcrl("train", "--out", run)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "no sound backup" in result.stderr
    assert {file: file.read_bytes() for file in run.iterdir()} == before


def test_a_damaged_best_checkpoint_does_not_stop_a_run(run):
    flip(run / "best.safetensors", -1)
    with pytest.raises(DamagedCheckpoint, match="checksum"):
        load_checkpoint(run / "best.safetensors")
    assert sound_best(run) is None
    assert (run / "best.safetensors.damaged-1").exists()


def test_check_writes_nothing_and_knows_the_stored_run(run, tmp_path):
    before = {file: file.read_bytes() for file in run.iterdir()}
    result = pcrl("train", "--check", "--out", run, "--env.robots", 3)
    assert (result.returncode, "another env.robots" in result.stderr) == (2, True)
    assert pcrl("train", "--check", "--out", run / "config.toml/below").returncode == 2
    succeed("train", "table-1", "--check", "--out", tmp_path / "new")
    assert {file: file.read_bytes() for file in tmp_path.glob("*/*")} == before


def test_a_run_killed_in_its_closing_scores_ends_without_its_peers(run, free_port):
    latest, port = load_checkpoint(run / "latest.safetensors"), free_port(2)
    latest.state["concluded"] = False
    save_latest(run, latest)
    addresses = ("--bind", f"tcp://127.0.0.1:{port}", "--replay", f"tcp://127.0.0.1:{port + 1}")
    succeed("train", "--out", run, *addresses)
    assert load_checkpoint(run / "latest.safetensors").state["concluded"]
    assert saved_counters(run)["updates"] == latest.state["counters"]["updates"]


def test_a_run_killed_before_its_summary_writes_it_next_time(run):
    summary = (run / "summary.json").read_text()
    (run / "summary.json").unlink()
    succeed("train", "--out", run)
    assert (run / "summary.json").read_text() == summary


def test_a_run_resumed_too_late_to_warm_up_ends_well(monkeypatch):
    monkeypatch.setattr(first_batch, "_GRACE_SECONDS", 0)
    watch = first_batch.FirstBatchWatch(None, env_steps=900, has_deadline=True)
    assert not watch.has_ended(0.99, Counters(env_steps=950, updates=7))
    assert watch.has_ended(1.0, Counters(env_steps=950, updates=7))
    with pytest.raises(InputError, match="after 50 steps"):
        watch.has_ended(1.0, Counters(env_steps=950))


def test_a_run_writes_through_no_link(run, tmp_path):
    (victim := tmp_path / "victim").write_text("precious")
    (run / ".config.toml.partial").symlink_to(victim)
    with RunFolder(run, "", stored_config(run)) as folder:
        folder.write_config()
    (run / "metrics.jsonl").unlink()
    (run / "metrics.jsonl").symlink_to(victim)
    with pytest.raises(InputError, match="symbolic link"), RunFolder(run, "", folder.config):
        pass
    assert victim.read_text() == "precious"


def test_tensorboard_reads_the_journal(run):
    events = EventAccumulator(str(run)).Reload().Scalars("updates")
    assert [event.value for event in events] == [line["updates"] for line in journal(run)]


SAVE_FOR_EVER = """
import pathlib, sys
from common.policy_files import load_checkpoint
from learner.checkpoints import save_latest
run = pathlib.Path(sys.argv[1])
checkpoint = load_checkpoint(run / "latest.safetensors")
while True:
    checkpoint.state["counters"]["updates"] += 1
    save_latest(run, checkpoint)
    print(checkpoint.state["counters"]["updates"], flush=True)
"""


def test_a_kill_at_any_moment_of_a_save_loses_no_checkpoint(run):
    rng = random.Random(0)
    for _ in range(6):
        command = [sys.executable, "-c", SAVE_FOR_EVER, run]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as saver:
            first = saver.stdout.readline()
            time.sleep(rng.uniform(0, 0.03))
            saver.kill()
            confirmed = int((first + saver.stdout.read()).split()[-1])
        latest, is_backup = resumable(run)
        assert latest.state["counters"]["updates"] >= confirmed and not is_backup
        assert load_checkpoint(run / "backup.safetensors").state["counters"]["updates"] >= confirmed


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk]).returncode:
        pytest.skip("mounting a small disk needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_stops_the_run_with_every_update_saved(small_disk, spawn, free_port):
    port, run = free_port(), small_disk / "run"
    flags = ("--serial", "--out", run, "--metrics-port", port)
    learner = spawn("learner", "table-1", "--max-steps", 2_000_000, *flags)
    eventually(lambda: updates(port))
    with contextlib.suppress(OSError):
        (small_disk / "filler").write_bytes(bytes(8 << 20))
    seen = updates(port)
    assert learner.wait(60) == 1
    assert "Traceback" not in learner.output
    assert f"cannot write to {run}: No space left" in learner.output.splitlines()[-1]
    saved = saved_counters(run)
    assert saved["updates"] >= max([seen, *(line["updates"] for line in journal(run))])

    (small_disk / "filler").unlink()
    assert spawn("learner", *flags, "--max-steps", saved["env_steps"] + 2000).wait(60) == 0
    assert journal(run)[-1]["updates"] > saved["updates"]
