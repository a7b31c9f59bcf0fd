"""A comparison's files: every seed's scores, their means with intervals, and the curves."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backends.backend_pdf import PdfPages

from actors.tasks.base import Scores
from common.files import write_atomically
from pcrl.comparing.trial import Point
from pcrl.curves import STYLE, Series, chart, interval

# By algorithm, and then by seed.
Curves = Mapping[str, Mapping[int, Sequence[Point]]]

_NOT_MEASURES = ("env_steps", "updates", "seconds", "episodes", "return_std", "steps_std")


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    content = io.StringIO()
    writer = csv.DictWriter(content, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows(rows)
    write_atomically(path, content.getvalue().encode())


def _measures(curves: Curves) -> list[str]:
    points = (point for seeds in curves.values() for curve in seeds.values() for point in curve)
    return list({key: None for point in points for key in point if key not in _NOT_MEASURES})


def _summary_rows(curves: Curves) -> list[dict[str, Any]]:
    rows = []
    for measure in _measures(curves):
        for algo, seeds in curves.items():
            for points in zip(*seeds.values(), strict=True):
                values = np.array([point[measure] for point in points if measure in point])
                if len(values):
                    low, high = interval(values) or ("", "")
                    row = {"measure": measure, "algo": algo, "env_steps": points[0]["env_steps"]}
                    row |= {"seeds": len(values), "mean": values.mean()}
                    rows.append(row | {"ci95_low": low, "ci95_high": high})
    return rows


def _series(seeds: Mapping[int, Sequence[Point]], x: str, y: str) -> list[Series]:
    known = ([(point[x], point[y]) for point in curve if y in point] for curve in seeds.values())
    return [Series(*np.array(pairs).T) for pairs in known if pairs]


def _write_pdf(
    path: Path,
    curves: Curves,
    labels: Mapping[str, str],
    baselines: Mapping[str, Scores],
    y_name: str,
) -> None:
    pages = [("env_steps", "return_mean"), ("seconds", "return_mean")]
    pages += [("env_steps", measure) for measure in _measures(curves) if measure != "return_mean"]
    names = {
        "env_steps": "environment steps",
        "return_mean": y_name,
        "steps_mean": "episode length",
    }
    content = io.BytesIO()
    with matplotlib.rc_context(STYLE), PdfPages(content, metadata={"CreationDate": None}) as pdf:
        for x, y in pages:
            lines = {labels[algo]: _series(seeds, x, y) for algo, seeds in curves.items()}
            values = np.concatenate([one.y for seeds in lines.values() for one in seeds])
            if y == "return_mean" or np.ptp(values):
                levels = {name: scores[y] for name, scores in baselines.items() if y in scores}
                pdf.savefig(chart(lines, levels, names.get(x, x), names.get(y, y)))
    write_atomically(path, content.getvalue())


def write_results(
    out: Path,
    curves: Curves,
    labels: Mapping[str, str],
    baselines: Mapping[str, Scores],
    y_name: str,
) -> None:
    """`labels` say how each algorithm executes, and `y_name` what a return is."""
    rows = [
        {"algo": algo, "policy": labels[algo], "seed": seed, **point}
        for algo, seeds in curves.items()
        for seed, curve in seeds.items()
        for point in curve
    ]
    write_csv(out / "seeds.csv", rows)
    write_csv(out / "summary.csv", _summary_rows(curves))
    write_csv(out / "baselines.csv", [{"baseline": name} | row for name, row in baselines.items()])
    _write_pdf(out / "curves.pdf", curves, labels, baselines, y_name)
