"""The shipped floors policy beside its baselines on public maps, and the time of its decisions."""

import argparse
import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean, geometric_mean, stdev

import numpy as np
from rates import one_core, yardstick
from records import RESULTS, SEEDS, Record, map_named, measured, pcrl, row

from common.process import usable_cores

TROUBLES = ("--env.slip", 0.2, "--env.failures", 0.125)
# Robots, and the episodes of each seed.
MAPS = {
    "empty-16-16.map": (8, 20),
    "random-32-32-10.map": (8, 20),
    "room-32-32-4.map": (8, 20),
    "maze-32-32-2.map": (8, 20),
    "den312d.map": (16, 6),
    "warehouse-10-20-10-2-1.map": (32, 3),
    "ht_chantry.map": (32, 3),
    "Berlin_1_256.map": (100, 1),
    "depot.yaml": (8, 4),
    "tb3_sandbox.yaml": (4, 20),
}
BASELINES = ("mended", "routes", "greedy", "untrained")


def evaluation(source: tuple, floor: Path, seed: int) -> Record:
    robots, episodes = MAPS[floor.name]
    flags = "--env.map", floor, "--env.robots", robots, "--episodes", episodes, "--seed", seed
    scores = json.loads(pcrl("eval", *source, *flags, *TROUBLES, "--json"))
    assert scores["completed"] == 1 and not scores["refused_moves"]
    return scores


def steps_table(maps: Path, results: Path, without_prior: Path) -> None:
    players = {name: ("floors", "--baseline", name) for name in BASELINES}
    players = {"floors": ("floors",), **players, "no prior": (without_prior,)}

    def run(name: str, player: str, seed: int) -> Record:
        measure = partial(evaluation, players[player], map_named(maps, name), seed)
        return measured(results, f"{name}, {player}, seed {seed}", measure)

    with ThreadPoolExecutor(usable_cores()) as pool:  # steps do not depend on the clock
        list(pool.map(lambda case: run(*case), product(MAPS, players, SEEDS)))
    row("Map", "Robots", "Episodes", "Bound", *players)
    row(*["---"] * (4 + len(players)))
    ratios: dict[str, list[float]] = {player: [] for player in players}
    for name, (robots, episodes) in MAPS.items():
        means = {one: [run(name, one, seed)["steps_mean"] for seed in SEEDS] for one in players}
        for player, steps in means.items():
            ratios[player].append(fmean(means["floors"]) / fmean(steps))
        bound = fmean(run(name, "floors", seed)["lower_bound"] for seed in SEEDS)
        cells = (f"{fmean(steps):,.0f} ± {stdev(steps):.0f}" for steps in means.values())
        row(f"`{Path(name).stem}`", robots, len(SEEDS) * episodes, f"{bound:.0f}", *cells)
    for label, over_maps in (("geometric mean", geometric_mean), ("at least", max)):
        savings = (f"{1 - over_maps(each):.1%}" for each in ratios.values())
        row(f"`floors` saves, {label}", "", "", "", *savings)


def decisions(plan: Path, seed: int) -> Record:
    """Times `next_moves` through a whole job, with slip 0.2 and one robot in eight failing."""
    import torch

    import pcrl as api

    torch.set_num_threads(1)
    rng, began = np.random.default_rng(seed), time.perf_counter()
    fleet = api.load("floors").drive(plan)
    set_up, positions, seconds = time.perf_counter() - began, fleet.positions, []
    floor = {tuple(cell) for path in json.loads(plan.read_text())["paths"] for cell in path}
    failing = rng.permutation(len(positions))[: len(positions) // 8].tolist()
    fails_at = dict(
        zip(failing, rng.integers(len(floor) // len(positions), size=len(failing)), strict=True)
    )
    while fleet.remaining_cells:
        failed = [robot for robot, step in fails_at.items() if step <= len(seconds)]
        began = time.perf_counter()
        moves = fleet.next_moves(positions, failed)
        seconds.append(time.perf_counter() - began)
        taken = {*positions.values(), *(move.target for move in moves.values())}
        for robot, (direction, target) in moves.items():
            x, y = positions[robot]
            if direction == "wait" or rng.random() > 0.2 or target == (x - 1, y):
                positions[robot] = target
            elif (x - 1, y) in floor and (x - 1, y) not in taken:
                positions[robot] = x - 1, y
    median, most, longest = (1e3 * np.quantile(seconds, (0.5, 0.99, 1))).tolist()
    times = {"mean_ms": 1e3 * fmean(seconds), "median_ms": median, "p99_ms": most}
    times |= {"longest_ms": longest, "steps": len(seconds), "set_up_seconds": set_up}
    return times | {"yardstick": yardstick()["steps"]}


def decisions_table(maps: Path, results: Path) -> None:
    keys = "mean_ms", "median_ms", "p99_ms", "longest_ms", "steps", "set_up_seconds", "yardstick"
    row("Map", "Robots", "Seed", *keys)
    row(*["---"] * (3 + len(keys)))
    for name in ("random-32-32-10.map", "Berlin_1_256.map"):
        with tempfile.TemporaryDirectory() as folder:
            robots = MAPS[name][0]
            pcrl(
                "plan",
                map_named(maps, name),
                "--robots",
                robots,
                "--iterations",
                40,
                "--out",
                folder,
            )
            for seed in SEEDS:
                measure = partial(decisions, Path(folder, "plan.json"), seed)
                with one_core():
                    run = measured(results, f"{name}, decisions, seed {seed}", measure)
                row(Path(name).stem, robots, seed, *(f"{run[key]:.4g}" for key in keys))
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maps", type=Path, help="a folder with the MovingAI and Nav2 maps")
    parser.add_argument("--results", type=Path, default=RESULTS / "floors.jsonl")
    parser.add_argument("--without-prior", type=Path, default=Path("runs/floors-without-prior"))
    options = parser.parse_args()
    # It resumes, and returns at once when it has spent its budget.
    pcrl("train", "floors", "--env.convention", "none", "--out", options.without_prior)
    decisions_table(options.maps, options.results)
    steps_table(options.maps, options.results, options.without_prior)


if __name__ == "__main__":
    main()
