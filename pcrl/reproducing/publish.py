"""Writes an experiment's table and figure, and says how its runs compare with the paper's size."""

import io
from collections import defaultdict
from importlib import import_module

import matplotlib
from rich import box
from rich.console import Console
from rich.table import Table

from common.files import write_atomically
from pcrl.comparing.results import write_csv
from pcrl.curves import STYLE, with_interval
from pcrl.reproducing.arms import ReproduceOptions, arms_of
from pcrl.reproducing.catalog import Experiment
from pcrl.reproducing.study import Cell, Sheet, Study

_HEADINGS = ("", "Published", "Our -paper preset", "Our default")
_NO_DATE = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def _text(cell: Cell) -> str:
    return cell if isinstance(cell, str) else with_interval(cell) if len(cell) else ""


def _sizes(experiment: Experiment, study: Study) -> list[str]:
    """What was trained. A -paper run that stops short of the paper's budget says so."""
    alike: defaultdict[str, list[str]] = defaultdict(list)
    for arm in arms_of(experiment.cases, study.options):
        runs, own = study.runs(arm.case, arm.is_paper), arm.case.config(arm.is_paper)
        size = f"{len(runs)} × {arm.budget.steps:,} steps on {runs[0].device}"  # noqa: RUF001
        name, full = arm.name, arm.case.paper_episodes or own.max_episodes
        if arm.is_paper and own.max_steps and arm.budget.steps < own.max_steps:
            size += f", shorter than the paper's {own.max_steps:,}"
        elif arm.is_paper and full:
            episodes = min(run.episodes for run in runs)
            size += ", shorter than the paper's" * (episodes < full)
            name += f" ({episodes:,} of {full:,} episodes)"
        alike[size].append(name)
    return [f"{size}: {', '.join(names)}." for size, names in alike.items()]


def _seed_rows(sheet: Sheet) -> list[dict[str, object]]:
    return [
        {"measure": row.measure, "published": row.published, "preset": preset}
        | {"seed": "" if isinstance(cell, str) else seed, "value": value}
        for row in sheet.rows
        for preset, cell in (("paper", row.paper), ("default", row.default))
        for seed, value in enumerate([cell] if isinstance(cell, str) else cell)
    ]


def publish(experiment: Experiment, options: ReproduceOptions) -> None:
    out, name, study = options.out, experiment.name, Study(options)
    module, function = f"{__package__}.sheets.{experiment.sheet}".rsplit(".", 1)
    out.mkdir(parents=True, exist_ok=True)
    # No label here is a user's, and a logarithmic axis writes its ticks as formulas.
    with matplotlib.rc_context(STYLE | {"text.parse_math": True}):
        sheet: Sheet = getattr(import_module(module), function)(study)
        for kind, metadata in _NO_DATE.items():
            sheet.figure.savefig(content := io.BytesIO(), format=kind, metadata=metadata)
            write_atomically(out / f"{name}.{kind}", content.getvalue())
    write_csv(out / f"{name}.csv", _seed_rows(sheet))

    cells = [
        (row.measure, row.published, _text(row.paper), _text(row.default)) for row in sheet.rows
    ]
    notes = [*sheet.notes, *_sizes(experiment, study)]
    lines = [f"| {' | '.join(row)} |" for row in (_HEADINGS, ["---"] * 4, *cells)]
    lines += ["", f"![{experiment.title}]({name}.svg)", "", *(f"- {note}" for note in notes), ""]
    write_atomically(out / f"{name}.md", "\n".join(lines).encode())

    table = Table(*_HEADINGS, title=experiment.title, box=box.SIMPLE_HEAD)
    for row in cells:
        table.add_row(*row)
    intervals = "Means, with 95% bootstrap intervals over seeds where they differ."
    Console(markup=False, highlight=False).print(table, intervals, *notes, sep="\n")
    print(f"In {out}: {name}.md, .csv, .svg and .pdf")
