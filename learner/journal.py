"""Writes a run's measurements to metrics.jsonl and TensorBoard."""

import contextlib
import json
import os
import time
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter

from learner.run_folder import METRICS_FILE


class Journal:
    def __init__(self, folder: Path, kept_bytes: int, env_steps: int) -> None:
        """Lines past `kept_bytes` came after the checkpoint, from training that a crash undid."""
        self._lines = (folder / METRICS_FILE).open("ab")
        self._lines.truncate(min(kept_bytes, self._lines.tell()))
        self.size = self._lines.seek(0, 2)
        # TensorBoard's own writer has a thread, which a full disk would end unseen.
        seconds, nanoseconds = divmod(time.time_ns(), 10**9)
        events = folder / f"events.out.tfevents.{seconds}.pcrl.{nanoseconds:09}"
        self._events = RecordWriter(events.open("xb"))
        self._add(Event(file_version="brain.Event:2"))
        # Tells TensorBoard to drop the same stretch.
        self._add(Event(step=env_steps + 1, session_log=SessionLog(status=SessionLog.START)))

    def _add(self, event: Event) -> None:
        event.wall_time = time.time()
        self._events.write(event.SerializeToString())
        self._events.flush()

    def write(self, line: dict[str, float]) -> None:
        size = self._lines.write(json.dumps(line).encode() + b"\n")
        self._lines.flush()
        self.size += size  # of whole lines only
        event = Event(step=int(line["env_steps"]))
        for tag, value in line.items():
            event.summary.value.add(tag=tag, simple_value=value)
        self._add(event)

    def close(self) -> None:
        # All was flushed, unless the disk is full: then drop the part of a line that fitted.
        for file in (self._lines, self._events):
            with contextlib.suppress(OSError):
                file.close()
        os.truncate(self._lines.name, self.size)
