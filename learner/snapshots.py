"""Keeps the network at evenly spaced steps, so that runs can be compared at equal experience."""

from pathlib import Path

from common.config import Config
from common.policy_files import Checkpoint, checkpoint_path, save_checkpoint
from common.specs import Arrays
from learner.progress import Counters
from learner.run_folder import SNAPSHOTS_FOLDER


def snapshot_steps(config: Config, count: int) -> list[int]:
    """From the untrained network's 0 to the whole budget."""
    if not count:
        return []
    return sorted({(config.max_steps or 0) * number // count for number in range(count + 1)})


def snapshot_path(run: Path, steps: int) -> Path:
    return checkpoint_path(run / SNAPSHOTS_FOLDER, str(steps))


class Snapshots:
    def __init__(self, run: Path, config: Config, count: int, counters: Counters) -> None:
        self._run, self._config, self._counters = run, config, counters
        self.due_at = [one for one in snapshot_steps(config, count) if one >= counters.env_steps]
        # A run that stopped at a snapshot's very step may have kept it already.
        if counters.env_steps in self.due_at and snapshot_path(run, counters.env_steps).exists():
            self.due_at.pop(0)

    def is_due(self, debt: float) -> bool:
        """When the steps are in, and the learner has caught up with them."""
        return bool(self.due_at) and self._counters.env_steps >= self.due_at[0] and debt <= 0

    def save(self, weights: Arrays) -> None:
        path, counters = snapshot_path(self._run, self.due_at.pop(0)), self._counters
        state = {key: getattr(counters, key) for key in ("env_steps", "updates", "seconds")}
        path.parent.mkdir(exist_ok=True)
        save_checkpoint(path, Checkpoint(self._config, {"network": weights}, state))
