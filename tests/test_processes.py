"""Whole runs across real processes and sockets."""

import contextlib
import os
import signal
import socket
import stat
import urllib.request
from pathlib import Path
from unittest import mock

import pytest
from helpers import eventually, is_running, journal, pcrl, saved_counters, scrape, succeed, updates

from learner import launcher
from learner.options import TrainOptions

SMALL = ("--network.width", 16)
ENDLESS = ("table-1", "--max-seconds", 600, "--out", "run")


def socket_folder(replay_pid):
    arguments = Path(f"/proc/{replay_pid}/cmdline").read_text().split("\0")
    return Path(arguments[arguments.index("--bind") + 1].removeprefix("ipc://")).parent


@pytest.mark.parametrize("actors", [1, 8])
def test_t5_the_ratio_holds_for_any_number_of_actors(actors, spawn, free_port, tmp_path):
    port = free_port(10)
    learner = spawn(
        "learner", *ENDLESS, "--actors", actors, "--replay.samples-per-insert", 4,
        "--actor.worlds", 32, *SMALL, "--metrics-port", port,
    )  # fmt: skip
    ports = range(port + 2, port + 2 + actors)
    eventually(lambda: all(scrape(p).get("pcrl_actor_env_steps_total") for p in ports), 180)
    enough = 22_000 + 6000 * actors  # for the inserts in flight to count little
    eventually(lambda: scrape(port + 1)["pcrl_replay_inserted_steps_total"] > enough, 180)
    replay = scrape(port + 1)
    steps = replay["pcrl_replay_inserted_steps_total"] - 2000
    assert replay["pcrl_replay_samples_total"] / steps == pytest.approx(4, rel=0.1)
    assert replay["pcrl_replay_samples_per_insert"] == pytest.approx(4, rel=0.1)
    learner.terminate()
    assert learner.wait(60) == 143
    counters = saved_counters(tmp_path / "run")
    assert counters["updates"] * 128 / (counters["env_steps"] - 2000) == pytest.approx(4, rel=0.1)


@pytest.mark.parametrize(
    "flags",
    [
        "--learning.batch-size 1 --replay.warm-up 0 --replay.capacity 1 --actor.chunk-steps 1 "
        "--actor.worlds 1",
        "--replay.capacity 2 --replay.warm-up 100000 --learning.batch-size 512",
        "--replay.samples-per-insert 0.01 --learning.n-step 9 --replay.memory 20kB",
    ],
)
@pytest.mark.parametrize("mode", ["--serial", "--actors=1"])
def test_t6_tiny_settings_advance(flags, mode, tmp_path):
    succeed("train", "table-1", "--max-steps", 200, "--out", tmp_path, mode, *flags.split())
    last = journal(tmp_path)[-1]
    assert last["env_steps"] >= 200
    assert last["updates"] > 0


@pytest.mark.parametrize(
    "flags", ["--replay.memory 100", "--replay.samples-per-insert 0", "--learning.batch-size 0"]
)
def test_t6_impossible_settings_are_refused_at_the_start(flags, spawn):
    learner = spawn("learner", "table-1", "--actors", 1, *flags.split())
    assert learner.wait(60) == 2
    assert learner.output.count("\n") == 1


def test_actors_beyond_the_cores_start_once_steps_arrive_and_as_others_have_loaded(monkeypatch):
    started = []
    monkeypatch.setattr(launcher, "usable_cores", lambda: 2)
    monkeypatch.setattr(launcher, "_SECONDS_BETWEEN_LOOKS", 0)
    monkeypatch.setattr(launcher, "Child", lambda *_: started.append(mock.Mock()) or started[-1])
    counts = []
    with launcher.Launcher(TrainOptions(), 5, 1 << 20, 1) as children:
        for loaded, has_steps in (
            (0, False),
            (3, False),
            (3, True),
            (3, True),
            (4, True),
            (6, True),
        ):
            for number, child in enumerate(started):
                child.is_loading = number >= loaded
            if has_steps:
                children.note_progress()
            children.supervise()
            counts.append(len(started))
    assert counts == [3, 3, 5, 5, 6, 6]  # with the replay server


def test_t8_a_killed_launcher_leaves_no_child_and_no_port(spawn, free_port):
    port = free_port(5)
    learner = spawn(
        "learner", *ENDLESS, "--actors", 2, "--metrics-port", port,
        "--bind", f"tcp://127.0.0.1:{port + 4}",
    )  # fmt: skip
    eventually(lambda: updates(port) and scrape(port + 2) and scrape(port + 3))
    children = learner.children()
    assert len(children) == 3
    learner.kill()
    learner.wait()
    eventually(lambda: not any(map(is_running, children)), seconds=10)
    for taken in range(port, port + 5):
        socket.create_server(("127.0.0.1", taken)).close()


def test_ctrl_c_saves_and_the_run_resumes(spawn, free_port, tmp_path):
    port, run = free_port(3), tmp_path / "run"
    learner = spawn("learner", *ENDLESS, "--actors", 1, "--metrics-port", port)
    seen = eventually(lambda: updates(port))
    children = learner.children()
    sockets = socket_folder(children[0])
    assert stat.S_IMODE(sockets.stat().st_mode) == 0o700

    rival = spawn("learner", "--out", "run")
    assert rival.wait(60) == 2
    assert "in use by another learner" in rival.output

    os.killpg(learner.pid, signal.SIGINT)
    assert learner.wait(60) == 130
    assert "Traceback" not in learner.output
    assert not any(map(is_running, children))
    assert not sockets.exists()
    before = saved_counters(run)
    assert before["updates"] >= seen

    budget = before["env_steps"] + 3000
    succeed("train", "--out", run, "--max-steps", budget)
    after = saved_counters(run)
    assert after["env_steps"] >= budget
    assert after["updates"] > before["updates"]
    assert after["seconds"] > before["seconds"]


def test_children_that_die_are_replaced(spawn, free_port):
    port = free_port(3)
    learner = spawn("learner", *ENDLESS, "--actors", 1, "--metrics-port", port)
    eventually(lambda: updates(port))
    for child in learner.children():
        os.kill(child, signal.SIGKILL)
    eventually(lambda: scrape(port)["pcrl_learner_replay_losses_total"] == 1)
    stalled = updates(port)
    eventually(lambda: updates(port) > stalled + 100)


@pytest.mark.parametrize("order", ["actors replay learner", "learner actors replay"])
def test_roles_start_apart_in_any_order_and_serve_two_runs(order, spawn, free_port, tmp_path):
    port = free_port(5)
    replay, learner = f"tcp://localhost:{port + 3}", f"tcp://127.0.0.1:{port + 4}"
    (tmp_path / "hall.txt").write_text("R...\n.@.R\n")
    flags = {
        "replay": ["--bind", replay],
        "actors": ["--learner", learner],
        "learner": ["--bind", learner, "--replay", replay, "--max-steps", 30_000, *SMALL],
    }
    ports, roles = dict(zip(flags, range(port, port + 3), strict=True)), {}
    for role in order.split():
        more = ["--env.map", "hall.txt", "--out", "one"] if role == "learner" else []
        roles[role] = spawn(role, *flags[role], *more, "--metrics-port", ports[role])
        eventually(lambda role=role: scrape(ports[role]))
        with urllib.request.urlopen(f"http://127.0.0.1:{ports[role]}/healthz") as health:
            assert health.status == 200
        if role == "learner":
            assert roles[role].children() == []
            (tmp_path / "hall.txt").unlink()  # the map travels with the config
    assert roles["learner"].wait(120) == 0, roles["learner"].output
    assert sum("eval_return" in line for line in journal(tmp_path / "one")) > 2
    assert scrape(ports["actors"])["pcrl_actor_weights_version"] > 100

    second = spawn("learner", "table-1", *flags["learner"], "--out", "two")
    assert second.wait(120) == 0, second.output
    for role in ("actors", "replay"):
        roles[role].terminate()
        assert roles[role].wait(30) == 143


def test_a_start_whose_peers_never_come_fails_and_spends_no_budget(spawn, free_port, tmp_path):
    succeed("train", "table-1", "--serial", "--max-steps", 100, "--out", tmp_path / "run")
    before, port = saved_counters(tmp_path / "run"), free_port(2)
    learner = spawn(
        "learner", "--out", "run", "--max-seconds", before["seconds"] + 1,
        "--bind", f"tcp://127.0.0.1:{port}", "--replay", f"tcp://127.0.0.1:{port + 1}",
    )  # fmt: skip
    assert learner.wait(60) == 1
    assert "waiting for a replay server" in learner.output
    assert saved_counters(tmp_path / "run") == before


def test_t6_a_warm_up_beyond_the_time_budget_is_named(tmp_path):
    flags = ("--serial", "--max-seconds", 1, "--replay.warm-up", 10**9, "--out", tmp_path)
    training, evaluation = pcrl("train", "table-1", *flags), pcrl("eval", tmp_path)
    assert (training.returncode, "replay.warm_up" in training.stderr) == (2, True)
    assert (evaluation.returncode, "no update yet" in evaluation.stderr) == (2, True)


def test_a_child_that_always_fails_ends_the_run(spawn):
    learner, killed = spawn("learner", *ENDLESS, "--actors", 1), set()

    def kill_each_actor():
        for child in set(learner.children()) - killed:
            with contextlib.suppress(OSError):
                if "\0actors\0" in Path(f"/proc/{child}/cmdline").read_text():
                    os.kill(child, signal.SIGKILL)
                    killed.add(child)
        return learner.poll()

    assert eventually(kill_each_actor) == 1
    assert "actor 0 keeps ending" in learner.output
