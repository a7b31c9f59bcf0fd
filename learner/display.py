"""Shows training as it goes: a live panel in a terminal, and plain lines elsewhere."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from common.process import log
from learner.progress import Counters, Every


def _status(share: float, counters: Counters, latest: Mapping[str, float]) -> list[str]:
    work = (
        f"{min(share, 1):4.0%}  {counters.seconds:.0f} s  {counters.env_steps:,} steps  "
        f"{counters.updates:,} updates"
    )
    if not counters.updates:
        return [work, "waiting for the first batch"]
    formats = {
        "env_steps_per_second": "{:,.0f} steps/s",
        "loss": "loss {:.3g}",
        "eval_return": "validation: return {:.4g}",
        "eval_steps": "in {:.1f} steps",
    }
    return [work, "  ".join(formats[key].format(latest[key]) for key in formats if key in latest)]


@contextlib.contextmanager
def progress_display(
    counters: Counters, latest: Mapping[str, float]
) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with the share of the budget that is used."""
    console = Console(stderr=True, force_jupyter=False)
    if not sys.stderr.isatty():  # a notebook asks for colour, but cannot move the cursor
        lines = Every(share=0.1, seconds=60)

        def write_line(share: float) -> None:
            if lines.is_due(share, counters.seconds):
                log.info("  ".join(_status(share, counters, latest)))

        yield write_line
        return

    frames = Every(share=1, seconds=0.2)
    with Live(console=console, auto_refresh=False) as live:

        def draw(share: float) -> None:
            if frames.is_due(share, counters.seconds):
                status = Text("\n".join(_status(share, counters, latest)))
                bar = ProgressBar(total=1, completed=share, width=min(72, console.width))
                live.update(Group(bar, Text(), status), refresh=True)

        yield draw
