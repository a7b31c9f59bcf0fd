"""Times `pcrl plan` on public maps, beside the tours and times that LS-MCPP was measured at."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from rates import one_core, yardstick
from records import RESULTS, SEEDS, Record, each, map_named, measured, pcrl, row

from common.maps import load_map

# Robots, and LS-MCPP's longest closed tour and its seconds: 3,000 iterations, no cost for turns,
# before its collision stage, on one core with a yardstick of 5,200.
INSTANCES = {
    "random-32-32-10": (8, 168, 9.5),
    "room-32-32-4": (8, 178, 9.0),
    "maze-32-32-2": (8, 170, 9.2),
    "den312d": (16, 322, 9.9),
    "warehouse-10-20-10-2-1": (32, 536, 29.1),
}
PEER_YARDSTICK = 5200
OTHER_SECONDS = 2.5  # left for all that the command does beside the search
EXECUTOR = Path(__file__).parents[1] / "examples" / "execute_plan.py"


def even_starts(path: Path, robots: int) -> tuple[list[str], int]:
    """Flags that start robots evenly along the free cells' reading order, and an even share."""
    free = np.argwhere(~load_map(str(path)).walls)
    starts = free[(2 * np.arange(robots) + 1) * len(free) // (2 * robots)]
    return [f"--start={x},{y}" for y, x in starts], -(-len(free) // robots)


def plan(*arguments: object, is_on_one_core: bool = False, runs: int = 0) -> Record:
    """The whole command's time and memory. Then `pcrl verify`, and `runs` with random delays."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pcrl", "plan", *map(str, arguments), "--out", folder]
        with one_core() if is_on_one_core else nullcontext():
            began = time.monotonic()
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.monotonic() - began
        if status:
            raise subprocess.CalledProcessError(status, command)
        began = time.monotonic()
        pcrl("verify", folder)
        verify_seconds = time.monotonic() - began
        if runs:  # it fails on a collision or a deadlock
            drive = [sys.executable, EXECUTOR, folder, "--runs", str(runs)]
            subprocess.run(drive, check=True, stdout=subprocess.DEVNULL)
        document = json.loads(Path(folder, "plan.json").read_text())
    summary = document["summary"]
    return {
        "makespan": document["makespan"],
        "share": -(-summary["covered_cells"] // len(document["paths"])),
        "cells": summary["covered_cells"],
        "turns": sum(summary["turns"]),
        "covered": summary.get("covered_m2", 1) / summary.get("floor_m2", 1),
        "waits": len(document["waits"]),
        "search": document["search"],
        "seconds": round(seconds, 2),
        "megabytes": usage.ru_maxrss >> 10,
        "verify_seconds": round(verify_seconds, 2),
        "safe_runs": runs,
    }


class Tables:
    def __init__(self, maps: Path, results: Path) -> None:
        self._maps, self._results = maps, results

    def map(self, name: str) -> Path:
        return map_named(self._maps, name)

    def _runs(self, name: str, *flags: object, is_on_one_core: bool = False) -> list[Record]:
        def measure(seed: int) -> Record:
            runs = 1000 if seed == SEEDS[0] else 0
            return plan(*flags, "--seed", seed, is_on_one_core=is_on_one_core, runs=runs)

        return [measured(self._results, f"{name}, seed {s}", partial(measure, s)) for s in SEEDS]

    def beside_the_peer(self) -> None:
        with one_core():
            steps = measured(self._results, "yardstick", yardstick)["steps"]
        print(f"Yardstick: {steps:,.0f} steps/s\n")
        row("Map", "Robots", "Share", "LS-MCPP", "Its s", "Closed", "s", "Quick", "s", "Open", "s")
        row(*["---"] * 11)
        ratios: dict[str, list[float]] = {"closed": [], "quick": [], "open": []}
        for name, (robots, tour, peer_seconds) in INSTANCES.items():
            path = self.map(f"{name}.map")
            starts, share = even_starts(path, robots)
            # Never more time than the peer had, even on a slower machine.
            allowed = peer_seconds * min(1, PEER_YARDSTICK / steps)
            cells = []
            for kind, seconds in (
                ("closed", allowed),
                ("quick", OTHER_SECONDS + 0.1),
                ("open", 10),
            ):
                is_tour = kind != "open"
                flags = (path, *starts, *["--return-home"] * is_tour)
                flags += ("--seconds", round(seconds - OTHER_SECONDS, 1))
                runs = self._runs(f"{name}, {kind}", *flags, is_on_one_core=is_tour)
                ratios[kind] += [run["makespan"] / (tour if is_tour else share) for run in runs]
                cells += [each(runs, "makespan", "d"), f"{max(r['seconds'] for r in runs):.1f}"]
            row(name, robots, share, tour, peer_seconds, *cells)
        print()
        for kind, values in ratios.items():
            against = "an even share" if kind == "open" else "LS-MCPP"
            print(
                f"{kind}: {geometric_mean(values):.3f} times {against}, at most {max(values):.3f}"
            )

    def floors(self) -> None:
        berlin, depot = self.map("Berlin_1_256.map"), self.map("depot.yaml")
        cases = {
            "Berlin_1_256": (berlin, "--robots", 100),
            "Berlin_1_256, even starts": (berlin, *even_starts(berlin, 100)[0]),
            "Berlin_1_256, docked": (berlin, "--robots", 100, "--dock", "128,128"),
            "ht_chantry": (self.map("ht_chantry.map"), "--robots", 16),
            "depot": (depot, "--robots", 6),
            "depot, docked tours": (depot, "--robots", 6, "--dock", "2.5,7", "--return-home"),
            "tb3_sandbox": (self.map("tb3_sandbox.yaml"), "--robots", 2),
        }
        print()
        row("Floor", "Cells", "Share", "Makespan", "Turns", "Covered", "s", "MB", "Verify s")
        row(*["---"] * 9)
        for name, flags in cases.items():
            runs = self._runs(name, *flags)
            most = {key: max(run[key] for run in runs) for key in ("seconds", "megabytes")}
            first, spread = runs[0], (each(runs, key, "d") for key in ("makespan", "turns"))
            ends = f"{most['seconds']:.1f}", most["megabytes"], f"{first['verify_seconds']:.1f}"
            row(name, first["cells"], first["share"], *spread, f"{first['covered']:.0%}", *ends)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maps", type=Path, help="a folder with the MovingAI and Nav2 maps")
    parser.add_argument("--results", type=Path, default=RESULTS / "routes.jsonl")
    options = parser.parse_args()
    tables = Tables(options.maps, options.results)
    plan(tables.map("tb3_sandbox.yaml"), "--robots", 2)  # compiles
    tables.beside_the_peer()
    tables.floors()


if __name__ == "__main__":
    main()
