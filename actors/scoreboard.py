"""Evaluations of coverage side by side, as a table."""

from collections.abc import Mapping

from rich import box
from rich.console import Console
from rich.table import Table

from actors.evaluation import Scores
from actors.tasks import CoverageTask
from common.config import Config


def network_label(config: Config) -> str:
    return f"{config.algo} (central{', guided' if config.env.guide else ''})"


def print_scoreboard(console: Console, task: CoverageTask, rows: Mapping[str, Scores]) -> None:
    """All rows come from the same episodes."""
    first = next(iter(rows.values()))
    table = Table(f"{first['episodes']} episodes", box=box.SIMPLE_HEAD)
    for heading in ("steps", "team return", "completed"):
        table.add_column(heading, justify="right")
    for name, scores in rows.items():
        table.add_row(
            name,
            f"{scores['steps_mean']:.1f} ± {scores['steps_std']:.1f}",
            f"{scores['return_mean']:.1f} ± {scores['return_std']:.1f}",
            f"{100 * scores['completed']:.4g}%",
        )
    table.add_row("lower bound", f"{first['lower_bound']:.1f}")
    console.print(table)
    if task.floor.unreachable_cells:
        console.print(f"{task.floor.unreachable_cells} unreachable cells are left out.")
