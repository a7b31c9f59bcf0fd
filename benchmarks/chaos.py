"""Trains on five hosts through 50 random kills, pauses and partitions, and without them."""

import argparse
import contextlib
import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

from hosts import Host, network
from ledger import audit, steps_of_last_life
from records import EVALUATION, RESULTS, SEEDS, Record, measured, pcrl, replay_reading, row

PRESET, STEPS, FAULTS = "spread", 4_000_000, 50
# More samples and inserts for each step than the preset has, so that faults meet more traffic.
LOAD = ("--replay.samples-per-insert", 2, "--actor.worlds", 256, "--learning.tau", 0.02)
SHARDS, ACTORS = ("replay-0", "replay-1"), ("actor-0", "actor-1")
# Some outlast the 10 s after which a connection or a silent peer is given up.
LONGEST_SECONDS = {"kill": 3, "pause": 15, "partition": 15}
SCRAPE = (
    "import urllib.request as r; print(r.urlopen('http://127.0.0.1:9000/metrics').read().decode())"
)


class Role:
    def __init__(self, host: Host, log: Path, *words: object) -> None:
        self.host, self.log, self._words = host, log, words
        self.recovery: tuple[float, Callable[[], None]] | None = None
        self.start()

    def start(self) -> None:
        with self.log.open("a") as log:
            command = self.host.command(sys.executable, *self._words)
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def suffer(self, fault: str, seconds: float) -> None:
        send = self.process.send_signal
        harm, mend = {
            "kill": (self.kill, self.start),
            "pause": (partial(send, signal.SIGSTOP), partial(send, signal.SIGCONT)),
            "partition": (self.host.unplug, self.host.plug),
        }[fault]
        harm()
        self.recovery = time.monotonic() + seconds, mend

    def recover(self, at_once: bool = False) -> None:
        if self.recovery and (at_once or time.monotonic() >= self.recovery[0]):
            self.recovery[1]()
            self.recovery = None

    def exported_steps(self) -> float:
        lines = subprocess.check_output(self.host.command(sys.executable, "-c", SCRAPE), text=True)
        return replay_reading(lines, "inserted_steps_total")


def start_roles(hosts: dict[str, Host], folder: Path, seed: int) -> dict[str, Role]:
    pcrl("keys", folder / "keys")
    address = {name: f"tcp://{host.address}:5555" for name, host in hosts.items()}
    ledger = Path(__file__).with_name("ledger.py")
    commands = {
        "learner": [
            *("-m", "learner", PRESET, *LOAD, "--max-steps", STEPS, "--seed", seed),
            *("--out", folder / "run", "--bind", address["learner"]),
            *(f"--replay={address[shard]}" for shard in SHARDS),
        ]
    }
    for name in SHARDS:
        commands[name] = [ledger, folder / f"{name}.ledger", "replay", "--bind", address[name]]
    for name in ACTORS:
        commands[name] = [
            ledger,
            folder / f"{name}.ledger",
            "actors",
            "--learner",
            address["learner"],
        ]
    common = ("--keys", folder / "keys", "--metrics-port", 9000)
    return {
        name: Role(hosts[name], folder / f"{name}.log", *words, *common)
        for name, words in commands.items()
    }


def progress_of(run: Path) -> float:
    with contextlib.suppress(OSError, IndexError, ValueError):  # before, or within, a line
        return json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])["progress"]
    return 0.0


def disturb(roles: dict[str, Role], run: Path, faults: int, rng: random.Random) -> Counter[str]:
    """Until the learner has finished. Faults come at random shares of the budget, and overlap."""
    due, dealt = sorted(rng.uniform(0.01, 0.95) for _ in range(faults)), Counter[str]()
    while roles["learner"].recovery or roles["learner"].process.poll() != 0:
        time.sleep(0.05)
        for name, role in roles.items():
            role.recover()
            if not role.recovery and role.process.poll():
                raise RuntimeError(f"{name} ended by itself:\n{role.log.read_text()[-2000:]}")
        well = [name for name, role in roles.items() if not role.recovery]
        if due and well and progress_of(run) >= due[0]:
            name, fault, _ = rng.choice(well), rng.choice(list(LONGEST_SECONDS)), due.pop(0)
            roles[name].suffer(fault, rng.uniform(0, LONGEST_SECONDS[fault]))
            dealt[f"{fault} of {name.partition('-')[0]}"] += 1
    return dealt


def train(seed: int, faults: int) -> Record:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        hosts = stack.enter_context(network(["learner", *SHARDS, *ACTORS]))
        began, roles = time.monotonic(), start_roles(hosts, folder, seed)
        for role in roles.values():
            stack.callback(role.kill)
        dealt = disturb(roles, folder / "run", faults, random.Random(seed))
        seconds = time.monotonic() - began
        for name in ACTORS:
            roles[name].kill()
        for name in SHARDS:
            roles[name].recover(at_once=True)
        time.sleep(5)  # for the inserts that are still on their way
        exported = [roles[name].exported_steps() for name in SHARDS]
        written = [steps_of_last_life(folder / f"{name}.ledger") for name in SHARDS]
        return {
            "return": json.loads(pcrl("eval", folder / "run", *EVALUATION))["return_mean"],
            "seconds": round(seconds),
            "faults": dict(sorted(dealt.items())),
            **audit(list(folder.glob("*.ledger"))),
            "exported_steps": exported,
            "ledger_steps": written,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=RESULTS / "chaos.jsonl")
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    options, is_sound = parser.parse_args(), True
    counts = ("seconds", "server_lives", "acknowledged", "repeats_dropped", "miscounted")
    row("Seed", "Faults", "Return", *counts)
    for seed in options.seeds:
        calm, rough = (
            measured(options.results, f"{faults} faults: seed {seed}", partial(train, seed, faults))
            for faults in (0, FAULTS)
        )
        for run in (calm, rough):
            row(seed, sum(run["faults"].values()), f"{run['return']:.2f}", *map(run.get, counts))
            is_sound &= not (run["miscounted"] or run["counted_twice"])
            is_sound &= run["exported_steps"] == run["ledger_steps"]
        is_sound &= sum(rough["faults"].values()) == FAULTS
        is_sound &= rough["return"] >= calm["return"] - 0.05 * abs(calm["return"])
    sys.exit(0 if is_sound else "a run lost over 5% of its score, missed a fault, or miscounted")


if __name__ == "__main__":
    main()
