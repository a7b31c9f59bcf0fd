"""Writes a run's measurements to metrics.jsonl and TensorBoard."""

import json
import time
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from learner.run_folder import METRICS_FILE


class Journal:
    def __init__(self, folder: Path, kept_bytes: int, env_steps: int) -> None:
        """Lines past `kept_bytes` came after the checkpoint, from training that a crash undid."""
        self._lines = (folder / METRICS_FILE).open("ab", buffering=0)
        self._lines.truncate(min(kept_bytes, self._lines.tell()))
        self.size = self._lines.seek(0, 2)
        self._events = EventFileWriter(str(folder), flush_secs=5)
        # Tells TensorBoard to drop the same stretch.
        restart = SessionLog(status=SessionLog.START)
        self._events.add_event(
            Event(wall_time=time.time(), step=env_steps + 1, session_log=restart)
        )

    def write(self, line: dict[str, float]) -> None:
        self.size += self._lines.write(json.dumps(line).encode() + b"\n")
        event = Event(wall_time=time.time(), step=int(line["env_steps"]))
        for tag, value in line.items():
            event.summary.value.add(tag=tag, simple_value=value)
        self._events.add_event(event)

    def close(self) -> None:
        self._lines.close()
        self._events.close()
