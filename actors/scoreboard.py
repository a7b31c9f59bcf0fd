"""Evaluations side by side, as a table."""

from collections.abc import Mapping

from rich import box
from rich.console import Console
from rich.table import Table

from actors.tasks.base import PresentedTask, Scores
from common.config import Config


def network_label(config: Config, task: PresentedTask) -> str:
    remarks = ("central" if config.is_central else "per agent", task.help_given)
    return f"{config.algo} ({', '.join(filter(None, remarks))})"


def return_name(columns: Mapping[str, str]) -> str:
    """The heading that says what a task's return is: the team's, or a mean or sum over agents."""
    return next(heading for heading in columns if "return" in heading)


def print_scoreboard(console: Console, task: PresentedTask, rows: Mapping[str, Scores]) -> None:
    """All rows come from the same episodes."""
    first = next(iter(rows.values()))
    table = Table(f"{first['episodes']} episodes", box=box.SIMPLE_HEAD)
    headings = list(task.columns(first))
    for number, heading in enumerate(headings):
        table.add_column(heading, justify="right", no_wrap=number < 2, overflow="fold")
    for name, scores in rows.items():
        cells = task.columns(scores)
        table.add_row(name, *(cells.get(heading, "") for heading in headings))
    console.print(table, *task.footnotes(rows), sep="\n")
