"""Several learners under torchrun."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import in_step
import pytest
import torch
from helpers import eventually, journal, needs_cuda, scrape, updates

from common.policy_files import load_checkpoint

TORCHRUN = ("torch.distributed.run", "--standalone", "--local-addr=127.0.0.1")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_learners_equal_one_with_all_their_batches(device):
    learners = 2 if device == "cpu" else min(2, torch.cuda.device_count())  # NCCL shares no GPU
    script = f"--nproc-per-node={learners}", in_step.__file__, device
    command = [sys.executable, "-m", *TORCHRUN, *script]
    result = subprocess.run(command, capture_output=True, text=True, timeout=240)
    assert result.returncode == 0, result.stderr
    lines = [line.split(",") for line in result.stdout.splitlines()]
    gaps = {(int(rank), case): float(gap) for rank, case, gap in lines}
    assert gaps.keys() == {(rank, case) for rank in range(learners) for case in in_step.CASES}
    assert max(gaps.values()) < 1e-3, gaps


def test_a_killed_learner_costs_the_others_no_update(spawn, free_port, tmp_path):
    port, run = free_port(4), tmp_path / "run"
    flags = ("table-1", "--max-steps", 80_000, "--out", run, "--metrics-port", port)
    torchrun = spawn(*TORCHRUN, "--nproc-per-node=2", "--max-restarts=1", "-m", "learner", *flags)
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
