"""Learning curves over seeds: their bootstrap intervals, and their charts."""

import io
import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter
from scipy import stats

_RESAMPLES = 10_000
_GRID_POINTS = 100
# Okabe and Ito's colours, which most colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_DASHES = ("--", ":", "-.", (0, (6, 2, 1, 2, 1, 2)), (0, (9, 3)))
# Names stay text; and publishers ask for TrueType, where the default is Type 3.
STYLE: dict = {"text.parse_math": False, "pdf.fonttype": 42, "svg.hashsalt": "pcrl", "font.size": 9}
STYLE |= {"axes.spines.top": False, "axes.spines.right": False, "axes.grid": True}
STYLE |= {"grid.alpha": 0.25, "grid.linewidth": 0.5}


class Series(NamedTuple):
    """One seed's measurements, in order of x."""

    x: np.ndarray
    y: np.ndarray


def interval(values: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The 95% percentile bootstrap interval of the mean over seeds [seed, ...]. One has none."""
    if len(values) < 2:
        return None
    result = stats.bootstrap(
        (values,), np.mean, n_resamples=_RESAMPLES, batch=1000, method="percentile", rng=0
    )
    return result.confidence_interval


def _four_digits(value: np.floating | np.ndarray) -> str:
    """Up to a million without an exponent."""
    rounded = float(f"{value:.4g}")
    return f"{rounded:g}"


def with_interval(values: Sequence[float]) -> str:
    ends, varies = interval(np.array(values)), np.ptp(values) > 0
    mean = _four_digits(np.mean(values))
    return f"{mean} ({' to '.join(map(_four_digits, ends))})" if varies and ends else mean


def aligned(seeds: Sequence[Series], held: bool) -> tuple[np.ndarray, np.ndarray]:
    """x [point] and y [seed, point], over the stretch that every seed has reached. If `held`,
    a seed that ended early keeps its last value instead."""
    x = seeds[0].x
    if not all(np.array_equal(one.x, x) for one in seeds):
        first = max(one.x[0] for one in seeds)
        last = (max if held else min)(one.x[-1] for one in seeds)
        x = np.linspace(first, last, _GRID_POINTS if first <= last else 0)
    return x, np.array([np.interp(x, *one) for one in seeds])


def draw(
    axes: Axes,
    curves: Mapping[str, Sequence[Series]],
    baselines: Mapping[str, float],
    x_name: str,
    y_name: str,
) -> dict[str, Line2D]:
    """Each label's mean, its interval as a band, and its seeds as thin lines. Returns the lines
    for a legend."""
    lines = {}
    for number, (label, seeds) in enumerate(curves.items()):
        if not seeds:
            continue
        colour, (x, y) = _COLOURS[number % len(_COLOURS)], aligned(seeds, x_name == "seconds")
        dashes = ("-", *_DASHES)[number // len(_COLOURS) % len(_DASHES)]
        if len(x) and (ends := interval(y)):
            axes.fill_between(x, *ends, color=colour, alpha=0.18, linewidth=0)
        for one in seeds if len(seeds) > 1 else ():
            axes.plot(*one, color=colour, alpha=0.35, linewidth=0.5)
        marker = "o" if len(x) <= 25 else ""
        (lines[label],) = axes.plot(x, y.mean(0), color=colour, ls=dashes, marker=marker, ms=2.5)
    for number, (label, level) in enumerate(baselines.items()):
        lines[label] = axes.axhline(level, color="0.4", lw=1, ls=_DASHES[number % len(_DASHES)])
    axes.set(xlabel=x_name, ylabel=y_name, xlim=(0, None))
    axes.xaxis.set_major_formatter(EngFormatter(sep="") if "steps" in x_name else "{x:g}")
    return lines


def chart(
    curves: Mapping[str, Sequence[Series]], baselines: Mapping[str, float], x_name: str, y_name: str
) -> Figure:
    """Draw and save it under `STYLE`."""
    figure = Figure(figsize=(5.5, 3.4 + 0.1 * (len(curves) + len(baselines))), layout="constrained")
    lines = draw(figure.subplots(), curves, baselines, x_name, y_name)
    labels = [textwrap.fill(label, 80) for label in lines]
    columns = 1 if max(map(len, labels), default=0) > 36 else 2
    figure.legend(lines.values(), labels, loc="outside lower center", ncols=columns, frameon=False)
    return figure


def svg_chart(
    curves: Mapping[str, Sequence[Series]], baselines: Mapping[str, float], x_name: str, y_name: str
) -> bytes:
    content = io.BytesIO()
    with matplotlib.rc_context(STYLE):
        figure = chart(curves, baselines, x_name, y_name)
        figure.savefig(content, format="svg", metadata={"Date": None})
    return content.getvalue()
