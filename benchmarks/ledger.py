"""Runs an actor or a replay server, and writes down each insert, since a kill erases counters.

python ledger.py FILE actors|replay [flags]
"""

import runpy
import sys
from collections import Counter, defaultdict
from pathlib import Path

from common.wire import Message
from replay.client import Writer
from replay.plan import STARTS
from replay.server import ReplayServer
from replay.table import Table


def _keep_ledger(file: Path) -> None:
    ledger, insert, handle = file.open("a", buffering=1), ReplayServer._insert, Writer.handle

    def counting(server: ReplayServer, table: Table, peer: bytes, message: Message) -> None:
        before, body = table.limiter.inserted, message.body
        insert(server, table, peer, message)
        rise = table.limiter.inserted - before  # of pcrl_replay_inserted_steps_total
        ledger.write(f"counted {server._table_id} {body['writer']} {body['number']} {rise}\n")

    def hearing(writer: Writer, message: Message) -> None:
        body = message.body
        if message.kind == "ack" and (sent := writer._in_flight.get(body["number"])):
            steps = sent.arrays[STARTS].sum()
            ledger.write(f"acknowledged {body['table']} {writer._id} {body['number']} {steps}\n")
        handle(writer, message)

    ReplayServer._insert, Writer.handle = counting, hearing


def _entries(file: Path) -> list[list[str]]:
    return [line.split() for line in file.read_text().splitlines()]


def audit(files: list[Path]) -> dict[str, int]:
    """Holds what actors saw acknowledged against what each life of a server counted."""
    rises, acknowledged = defaultdict(list), {}
    for kind, *insert, steps in (entry for file in files for entry in _entries(file)):
        if kind == "counted":
            rises[tuple(insert)].append(int(steps))
        else:
            acknowledged[tuple(insert)] = int(steps)
    return {
        "server_lives": len({life for life, *_ in rises}),
        "repeats_dropped": sum(counted[1:].count(0) for counted in rises.values()),
        "counted_twice": sum(any(counted[1:]) for counted in rises.values()),
        "acknowledged": len(acknowledged),
        "miscounted": sum(sum(rises[insert]) != steps for insert, steps in acknowledged.items()),
    }


def steps_of_last_life(file: Path) -> int:
    lives: Counter[str] = Counter()
    for _, life, *_, steps in _entries(file):
        lives[life] += int(steps)
    return list(lives.values())[-1]


if __name__ == "__main__":
    _keep_ledger(Path(sys.argv.pop(1)))
    runpy.run_module(sys.argv.pop(1), run_name="__main__")
