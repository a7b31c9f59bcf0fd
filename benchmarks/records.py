"""Keeps each benchmark run as a line of JSON, so that an interrupted benchmark goes on."""

import json
import os
import platform
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

Record = dict[str, Any]
RESULTS = Path(__file__).parent / "results"
SEEDS = (0, 1, 2)
EVALUATION = ("--seed", 1000, "--episodes", 1000, "--json")


def _hardware() -> Record:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.partition(": ")[2] for line in lines if "model name" in line), "")
    return {
        "cpu": model or platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "python": platform.python_version(),
        "torch": metadata.version("torch"),
    }


def measured(file: Path, name: str, measure: Callable[[], Record]) -> Record:
    """The record of this name in the file; measured and added first if it is not there."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch()
    for line in file.read_text().splitlines():
        if (record := json.loads(line))["name"] == name:
            return record
    record = {"name": name, **measure(), "hardware": _hardware()}
    with file.open("a") as lines:
        lines.write(json.dumps(record) + "\n")
    return record


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def each(runs: list[Record], key: str, form: str) -> str:
    return ", ".join(format(run[key], form) for run in runs)


def median_and_range(values: list[float], form: str) -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def map_named(folder: Path, name: str) -> Path:
    if not (found := sorted(folder.rglob(name))):
        sys.exit(f"no {name} under {folder}")
    return found[0]


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


def replay_reading(page: str, name: str) -> float:
    """From a replay server's /metrics."""
    return float(page.split(f"\npcrl_replay_{name} ")[1].split()[0])


def resident_bytes(pid: int, peak: bool = False) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:" if peak else "VmRSS:")[1].split()[0]) << 10


def pcrl(*arguments: object) -> str:
    command = [sys.executable, "-m", "pcrl", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def timed_training(run: Path, *arguments: object) -> tuple[Record, list[Record]]:
    """What the whole command took, start-up and summary included, and its metrics lines."""
    began = time.monotonic()
    pcrl("train", *arguments, "--out", run)
    seconds = time.monotonic() - began
    lines = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    totals = {key: lines[-1][key] for key in ("env_steps", "updates", "wait_share")}
    return {"command_seconds": round(seconds, 1), **totals}, lines
