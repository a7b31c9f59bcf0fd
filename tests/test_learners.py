"""Several learners under torchrun."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import in_step
import pytest
from helpers import eventually, journal, scrape, updates

from common.policy_files import load_checkpoint

TORCHRUN = ("torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2")


def test_two_learners_equal_one_with_the_doubled_batch():
    command = [sys.executable, "-m", *TORCHRUN, in_step.__file__]
    result = subprocess.run(command, capture_output=True, text=True, timeout=240)
    assert result.returncode == 0, result.stderr
    lines = [line.split(",") for line in result.stdout.splitlines()]
    gaps = {(rank, case): float(gap) for rank, case, gap in lines}
    assert gaps.keys() == {(rank, case) for rank in "01" for case in in_step.CASES}
    assert max(gaps.values()) < 1e-3, gaps


def test_a_killed_learner_costs_the_others_no_update(spawn, free_port, tmp_path):
    port, run = free_port(4), tmp_path / "run"
    flags = ("table-1", "--max-steps", 80_000, "--out", run, "--metrics-port", port)
    torchrun = spawn(*TORCHRUN, "--max-restarts=1", "-m", "learner", *flags)
    try:
        eventually(lambda: scrape(port + 1).get("pcrl_follower_updates_total", 0) > 20)
        assert scrape(port + 2)["pcrl_replay_learners"] == 2
        seen = updates(port)
        for child in torchrun.children():
            if b"\0RANK=1\0" in Path(f"/proc/{child}/environ").read_bytes():
                os.kill(child, signal.SIGKILL)
        eventually(lambda: "resuming" in torchrun.output)
        assert load_checkpoint(run / "latest.safetensors").state["counters"]["updates"] >= seen
        assert torchrun.wait(120) == 0, torchrun.output
    finally:
        torchrun.terminate()  # unlike SIGKILL, it reaches the learners
        torchrun.wait(60)
    last = journal(run)[-1]
    assert last["updates"] * 2 * 128 / last["env_steps"] == pytest.approx(4, rel=0.2)
    assert last["samples_per_insert"] == pytest.approx(4, rel=0.15)
