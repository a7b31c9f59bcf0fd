"""Runs that earlier releases stored must open whole. Never regenerate one: migrate it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import evaluate, journal, succeed

STORED = sorted(path.parent for path in Path(__file__).parent.glob("stored/*/config.toml"))


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_a_stored_run_plays_as_it_did_and_resumes(stored, tmp_path):
    run = shutil.copytree(stored, tmp_path / "run")
    then = json.loads(stored.with_suffix(".json").read_text())["trace"]
    now = evaluate(run, "--trace")["trace"]
    assert [step["actions"] for step in now] == [step["actions"] for step in then]
    q_now, q_then = (np.array([step["q"] for step in trace], float) for trace in (now, then))
    np.testing.assert_allclose(q_now, q_then, atol=1e-4)

    before = journal(run)
    succeed("train", "--out", run, "--serial", "--max-steps", before[-1]["env_steps"] + 2000)
    assert journal(run)[: len(before)] == before
    assert journal(run)[-1]["updates"] > before[-1]["updates"]
