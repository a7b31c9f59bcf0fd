"""Times every command and the Python API, cold and warm, on the presets and on inputs ten times
their size. Cold is with an empty Numba cache. What compiles does not depend on an input's size."""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image
from records import RESULTS, Record, measured, pcrl, row, timed_training

from common.errors import InputError

Case = Callable[[], Record]

ROBOTS, AGENTS, FLOOR_SIDE = 180, 30, 28
# A few inserts of the preset, and as many steps on its large input.
STEPS = {"fleet-18": 4096, "spread": 13_312, "spread-ep": 13_312}
BASELINES = {"fleet-18": "greedy", "spread": "assignment", "spread-ep": "cbs"}
BUILDINGS = {"9 rooms": (3, 4), "100 rooms": (10, 40)}  # rooms a side, and robots
ACTORS_STEPS = 1_500_000
TABLES = {"100,000 items": 41_600_000, "8 GB": 8 * 10**9}
FORMS = {"_s": "{:.2f} s", "_us": "{:,.0f} µs", "_rate": "{:,.0f}/s", "_mb": "{:,.0f} MB"}


def write_floor(path: Path) -> Path:
    """Like fleet-18, it has no walls, and three cells to cover for each robot."""
    cells = np.array(list(("R" * ROBOTS + "." * 3 * ROBOTS).ljust(FLOOR_SIDE**2, "-")))
    rows = np.random.default_rng(0).permutation(cells).reshape(FLOOR_SIDE, FLOOR_SIDE)
    path.write_text("".join("".join(cells) + "\n" for cells in rows))
    return path


def write_building(path: Path, rooms: int) -> Path:
    """A square of rooms of 6 m at 0.05 m a pixel, with doors of 0.8 m at random places."""
    side, rng = 120, np.random.default_rng(0)
    free = np.ones((rooms * side + 1,) * 2, bool)
    for view in (free, free.T):
        view[::side] = False
        for wall, column in np.ndindex(rooms - 1, rooms):
            door = column * side + rng.integers(4, side - 20)
            view[(wall + 1) * side, door : door + 16] = True
    Image.fromarray(free).save(path)
    return path


def flags_of(env: Record, prefix: str = "--env.") -> list[object]:
    return [part for key, value in env.items() for part in (prefix + key, value)]


def cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def timed(case: Case) -> Record:
    began, cpu = time.monotonic(), cpu_seconds()
    figures = case()
    return {"seconds": time.monotonic() - began, "cpu_seconds": cpu_seconds() - cpu} | figures


def cold(case: Case) -> Record:
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
        return timed(case)


def last_compiled() -> float:
    folders = [Path(find_spec(name).origin).parent for name in ("actors", "replay", "pcrl")]
    if cache := os.environ.get("NUMBA_CACHE_DIR"):
        folders = [Path(cache)]
    return max((file.stat().st_mtime for at in folders for file in at.rglob("*.nbc")), default=0)


def warm(case: Case) -> Record:
    """Measured again if it had to compile, which costs less than a warm-up before every case."""
    before, record = last_compiled(), timed(case)
    return record if last_compiled() == before else timed(case)


def after(made: Path, make: Case, case: Case) -> Record:
    if not made.exists():
        make()
    return warm(case)


def command(*arguments: object) -> Record:
    pcrl(*arguments)
    return {}


def probe(name: str, *arguments: object) -> Record:
    """Runs a function of interface_probes.py in a fresh process."""
    script = Path(__file__).with_name("interface_probes.py")
    call = [sys.executable, script, name, json.dumps(arguments, default=str)]
    printed = subprocess.run(call, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(printed.splitlines()[-1])


class Cases:
    """Each has a name, what it times, and what must be ready before the clock starts."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._runs: dict[str, Path] = {}
        self._floor = write_floor(folder / "floor.txt")
        self._inputs: dict[str, tuple[str, Record]] = {
            "fleet-18": ("fleet-18", {}),
            f"{ROBOTS} robots": ("fleet-18", {"map": self._floor}),
            "spread": ("spread", {}),
            f"spread, {AGENTS} agents": ("spread", {"agents": AGENTS}),
            "spread-ep": ("spread-ep", {}),
            f"spread-ep, {AGENTS} agents": ("spread-ep", {"agents": AGENTS}),
        }
        self.all: dict[str, Case] = {}
        self._add_light_commands()
        self._add_commands()
        self._add_plans()
        self._add_api()
        self._add_roles()

    def _add(
        self, name: str, case: Callable[..., Record], of: str = "", is_cold: bool = False
    ) -> None:
        """A case `of` an input is given a run of it."""

        def measure(timer: Callable[[Case], Record]) -> Record:
            if of and of not in self._runs:  # its training was saved earlier, or left out
                self._train(of)
            return timer(partial(case, self._runs[of]) if of else case)

        self.all[name] = partial(measure, warm)
        if is_cold:
            self.all[f"{name}, cold"] = partial(measure, cold)

    def _new(self, name: str = "out") -> Path:
        return Path(tempfile.mkdtemp(dir=self._folder), name)

    def _source(self, label: str) -> list[object]:
        preset, env = self._inputs[label]
        return [preset, *flags_of(env)]

    def _train(self, label: str) -> Record:
        run, steps = self._new(), STEPS[self._inputs[label][0]]
        _, lines = timed_training(run, *self._source(label), "--max-steps", steps)
        self._runs[label] = run
        # The first line follows the first updates, and the last the closing validation.
        return {"first_update_s": lines[0]["seconds"], "validated_s": lines[-1]["seconds"]}

    def _train_with(self, actors: int) -> Record:
        flags = ("spread", "--actors", actors, "--max-steps", ACTORS_STEPS)
        _, lines = timed_training(self._new(), *flags)
        # The second half, when the actors have started.
        first, last = lines[len(lines) // 2], lines[-2]
        rate = (last["env_steps"] - first["env_steps"]) / (last["seconds"] - first["seconds"])
        return {"first_update_s": lines[0]["seconds"], "steps_rate": rate}

    def _write(self, name: str, file: str, *arguments: object) -> Record:
        return command(name, *arguments, "--out", self._new(file))

    def _export(self, run: Path) -> Record:
        try:
            return self._write("export", "a.onnx", run)
        except subprocess.CalledProcessError as error:
            if error.returncode != InputError.status:
                raise
            return {"refused": True}  # a central policy of too many agents

    def _add_light_commands(self) -> None:
        for words in ("--help", "train --help", "presets", "presets spread", "reproduce"):
            self._add(f"pcrl {words}", partial(command, *words.split()))
        self._add("pcrl keys", lambda: command("keys", self._new()))
        mpe2, ours = "mpe2.simple_spread_v4:parallel_env", "pcrl.envs:CoverageEnv"
        for label, (factory, kwargs) in {
            "mpe2": (mpe2, {}),
            f"mpe2, {AGENTS} agents": (mpe2, {"N": AGENTS}),
            "fleet-18": (ours, {}),
            f"{ROBOTS} robots": (ours, {"map": self._floor}),
        }.items():
            flags = (factory, *flags_of(kwargs, "--env.kwargs."), "--seconds", 1)
            self._add(f"pcrl check-env: {label}", partial(command, "check-env", *flags))

    def _add_commands(self) -> None:
        for label, (preset, _) in self._inputs.items():
            is_cold = label in ("fleet-18", "spread-ep")  # spread has spread-ep's kernels
            self._add(f"pcrl train: {label}", partial(self._train, label), is_cold=is_cold)
            self._add(f"pcrl eval: {label}", partial(command, "eval"), label, is_cold)
            flags = (*self._source(label), "--baseline", BASELINES[preset], "--episodes", 10)
            name = f"pcrl eval --baseline {BASELINES[preset]}: {label}"
            self._add(name, partial(command, "eval", *flags), is_cold=label == "fleet-18")
            if preset != "spread":  # spread-ep does as much, and more
                self._add(f"pcrl export: {label}", self._export, label)
                self._add(f"pcrl report: {label}", partial(self._write, "report", "a.html"), label)
        for label in ("fleet-18", f"{ROBOTS} robots"):
            flags = (*self._source(label), "--algo", "pcrl", "vdn", "--seeds", 1, "--points", 1)
            flags += ("--episodes", 10, "--max-steps", 256)
            self._add(f"pcrl compare: {label}", partial(self._write, "compare", "out", *flags))

    def _add_plans(self) -> None:
        for label, (rooms, robots) in BUILDINGS.items():
            floor = write_building(self._folder / f"{rooms}.png", rooms)
            search, out = ("--seconds", 1), self._folder / f"plan-{rooms}"
            flags = (floor, "--resolution", 0.05, "--robots", robots, *search)
            plan = partial(command, "plan", *flags, "--out", out)
            self._add(f"pcrl plan: {label}", plan, is_cold=rooms == 3)
            mishap = ("--at", 100, "--drop", 0, *search)
            for name, case in {
                "verify": partial(command, "verify", out),
                "replan": partial(self._write, "replan", "out", out, *mishap),
            }.items():
                self.all[f"pcrl {name}: {label}"] = partial(after, out, plan, case)

    def _add_api(self) -> None:
        self._add("import pcrl", partial(probe, "imports"))
        for label, (preset, env) in self._inputs.items():
            kind = "CoverageEnv" if preset == "fleet-18" else "SpreadEnv"
            if preset != "spread-ep":
                self._add(f"pcrl.envs: {label}", partial(probe, "step", kind, env), is_cold=not env)
            play, is_cold = partial(probe, "play", kind, env), label == "fleet-18"
            self._add(f"pcrl.load, act: {label}", play, label, is_cold)
            if preset == "spread":
                self._add(f"pcrl.train: {label}", partial(probe, "train", preset, env, 3328))

    def _add_roles(self) -> None:
        self._add("python -m replay", partial(probe, "answer"), is_cold=True)
        for label, memory in TABLES.items():
            self._add(f"replay table: {label}", partial(probe, "table", memory))
        for actors in (1, 16):
            self._add(f"pcrl train --actors {actors}: spread", partial(self._train_with, actors))


def details(record: Record) -> str:
    if record.get("refused"):
        return "refused"
    return ", ".join(
        f"{key.removesuffix(unit).replace('_', ' ')} {form.format(value)}"
        for key, value in record.items()
        for unit, form in FORMS.items()
        if key.endswith(unit)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=RESULTS / "interfaces.jsonl")
    parser.add_argument("--only", default="", metavar="TEXT", help="the cases that have it")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        cases = Cases(Path(folder)).all
        if not (names := [name for name in cases if options.only in name]):
            parser.error(f"no case has {options.only!r} in its name")
        row("Case", "Seconds", "CPU seconds", "Within it")
        row(*["---"] * 4)
        for name in names:
            run = measured(options.results, name, cases[name])
            row(name, f"{run['seconds']:.2f}", f"{run['cpu_seconds']:.2f}", details(run))


if __name__ == "__main__":
    main()
