"""What the learner measures about itself, for the journal, the display and Prometheus."""

from collections import Counter, deque
from collections.abc import Mapping
from dataclasses import asdict, replace

from common.metrics import Metrics
from learner.progress import Counters

_GAUGES = {
    "loss": "The mean loss of recent updates.",
    "gap": "(max Q2 - max Q1) / max Q1 on a recent batch, for the paper's network.",
    "train_return": "The mean return of recent training episodes, exploration included.",
    "eval_return": "The mean return of the last validation.",
    "epsilon": "Epsilon at the top of the ladder.",
    "learning_rate": "The present learning rate.",
    "samples_per_insert": "Samples per step gathered, after this start's warm-up.",
    "wait_share": "The share of time spent waiting for batches, since this start's first.",
}


class Readings:
    def __init__(self, counters: Counters, warm_up: int, metrics: Metrics) -> None:
        self.latest: dict[str, float] = {}
        self._counters, self._warm_up = counters, warm_up
        # Steps arrive in bursts, so means and rates span the last few lines.
        self._earlier: deque[tuple[Counters, Counter[str]]] = deque(maxlen=5)
        self._earlier.append((replace(counters), Counter()))
        self._sums: Counter[str] = Counter()  # over this start
        add = metrics.add
        add("env_steps_total", "Steps that replay has taken in.", lambda: counters.env_steps)
        add("episodes_total", "Training episodes ended.", lambda: counters.episodes)
        add("refused_steps_total", "Steps that were not finite.", lambda: counters.refused_steps)
        add("updates_total", "Gradient updates.", lambda: counters.updates)
        add("progress", "The schedules' progress, from 0 to 1.", lambda: counters.progress)
        add("wait_seconds_total", "Time spent waiting for batches.", lambda: self._sums["waiting"])
        for name, help_text in _GAUGES.items():
            add(name, help_text, lambda name=name: self.latest.get(name))  # type: ignore[misc]

    def add(self, amounts: Mapping[str, float]) -> None:
        self._sums.update(amounts)

    def line(self) -> dict[str, float]:
        """The counters, with recent means and rates."""
        now, sums, (before, sums_before) = self._counters, self._sums, self._earlier[0]
        recent = {name: sums[name] - sums_before[name] for name in sums}
        ratios = {
            "loss": (recent.get("loss", 0), now.updates - before.updates),
            "train_return": (recent.get("returns", 0), now.episodes - before.episodes),
            "env_steps_per_second": (
                now.env_steps - before.env_steps,
                now.seconds - before.seconds,
            ),
            "updates_per_second": (now.updates - before.updates, now.seconds - before.seconds),
            "samples_per_insert": (sums["samples"], sums["steps"] - self._warm_up),
            "wait_share": (sums["waiting"], sums["running"]),
        }
        self._earlier.append((replace(now), sums.copy()))
        return asdict(now) | {name: top / low for name, (top, low) in ratios.items() if low > 0}
