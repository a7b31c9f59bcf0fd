"""The spread kernel beside VMAS on one core: random actions, observations and resets included."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from peer_scripts import run_peer
from rates import one_core, per_second, yardstick
from records import RESULTS, Record, measured, median_and_range, row

from actors.envs.spread import Spread
from actors.episodes import evaluation_seeds
from common.env_config import EnvConfig

TEAMS_AND_WORLDS = ((3, 1024), (3, 32), (30, 1024))


def ours(agents: int, worlds: int) -> float:
    env = Spread(EnvConfig(name="spread", agents=agents), worlds)
    episode = np.random.default_rng(0).integers(5, size=(25, worlds, agents))
    seeds, everywhere = evaluation_seeds(worlds, 0), np.ones(worlds, bool)

    def play() -> int:
        env.reset(np.arange(worlds), seeds)
        for actions in episode:
            env.step(actions, everywhere)
            env.observe()
        return len(episode) * worlds

    return per_second(play, warm_up=1)


def vmas(python: str, agents: int, worlds: int) -> float:
    return run_peer(python, "vmas_peer.py", agents, worlds)


def side_by_side(vmas_python: str | None, agents: int, worlds: int) -> Record:
    record = {"pcrl": ours(agents, worlds), "yardstick": yardstick()["steps"]}
    if vmas_python:
        record["VMAS"] = vmas(vmas_python, agents, worlds)
    return record


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vmas-python", help="a Python that has vmas==1.5.2")
    parser.add_argument("--results", type=Path, default=RESULTS / "spread_kernel.jsonl")
    options = parser.parse_args()
    row("Agents", "Worlds", "Thousands of steps a second")
    for agents, worlds in TEAMS_AND_WORLDS:
        measure = partial(side_by_side, options.vmas_python, agents, worlds)
        runs = [
            measured(options.results, f"{agents} agents, {worlds} worlds: run {run}", measure)
            for run in range(3)
        ]
        cells = [str(agents), str(worlds)]
        for system in (name for name in ("pcrl", "VMAS", "yardstick") if name in runs[0]):
            rates = [run[system] / 1000 for run in runs]
            cells.append(f"{system} {median_and_range(rates, ',.1f')}")
        row(*cells)


if __name__ == "__main__":
    with one_core():
        main()
