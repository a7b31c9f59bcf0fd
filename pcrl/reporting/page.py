"""The page: a section for each environment, and in it a group of runs for each config."""

import base64
import hashlib
import json
import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from common import __version__
from common.schema import flatten
from pcrl.curves import svg_chart, with_interval
from pcrl.reporting.runs import Run

_LONGEST_VALUE, _MOST_LABEL_KEYS, _MOST_INFO_CHARTS = 60, 3, 6

Groups = Mapping[str, Sequence[Run]]


def _grouped(runs: Iterable[Run], key: Callable[[Run], Hashable]) -> list[list[Run]]:
    groups: dict[Hashable, list[Run]] = {}
    for run in runs:
        groups.setdefault(key(run), []).append(run)
    return list(groups.values())


def _shown(value: object) -> str:
    """A map's text or a frozen run is too long to show, so its digest stands in."""
    if isinstance(value, float) and math.isinf(value):
        return str(value)
    text = (
        value if isinstance(value, str) else json.dumps(value, sort_keys=True, ensure_ascii=False)
    )
    if len(text) <= _LONGEST_VALUE and "\n" not in text:
        return "unset" if value is None else text
    return f"#{hashlib.sha256(text.encode()).hexdigest()[:8]}"


def _settings(run: Run) -> dict[str, str]:
    config = run.config
    values = flatten(
        config.model_dump(exclude={"seed": True, "env": set(config.env.foreign_keys())})
    )
    values |= {f"env.kwargs.{name}": one for name, one in values.pop("env.kwargs", {}).items()}
    values["run"] = "finished" if run.is_finished else "unfinished"
    return {key: _shown(value) for key, value in values.items()}


def _title(run: Run) -> str:
    env = run.config.env
    if env.name in ("coverage", "floors"):
        return f"{env.name}, map {_shown(env.map)}"
    return env.factory or env.name


def _differences(groups: Sequence[Sequence[Run]]) -> dict[str, list[str]]:
    settings = [_settings(runs[0]) for runs in groups]
    keys = dict.fromkeys(key for one in settings for key in one)
    rows = {key: [one.get(key, "unset") for one in settings] for key in keys}
    return {key: values for key, values in rows.items() if len(set(values)) > 1}


def _labelled(groups: Sequence[Sequence[Run]]) -> Groups:
    """By policy; and where that is not enough, by what differs, or else by folder."""
    labels = []
    for runs in groups:
        policy = runs[0].summary.policy
        alike = [other for other in groups if other[0].summary.policy == policy]
        own = {key: values[alike.index(runs)] for key, values in _differences(alike).items()}
        own = {key: value for key, value in own.items() if key != "run"}
        details = [f"{key} {value}" for key, value in own.items()]
        policy += "" if runs[0].is_finished else ", unfinished"
        labels.append(
            ", ".join([policy, *(details if len(own) <= _MOST_LABEL_KEYS else [str(runs[0].path)])])
        )
    return dict(zip(labels, groups, strict=True))


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _baselines(groups: Groups) -> dict[str, dict[str, float]]:
    """Once where all groups agree on one; else for each group, whose environment then differs."""
    by_name: dict[str, dict[str, dict[str, float]]] = {}
    for label, runs in groups.items():
        for name, scores in list(runs[0].summary.scores.items())[1:]:
            by_name.setdefault(name, {})[label] = scores
    baselines = {}
    for name, by_label in by_name.items():
        if len({scores["return_mean"] for scores in by_label.values()}) == 1:
            baselines[name] = next(iter(by_label.values()))
        else:
            baselines |= {f"{name}, as for {label}": scores for label, scores in by_label.items()}
    return baselines


def _charts(groups: Groups, y_name: str) -> list[dict[str, str]]:
    keys = {key for runs in groups.values() for run in runs for line in run.lines for key in line}
    infos = sorted(key for key in keys if key.startswith("eval_info_"))[:_MOST_INFO_CHARTS]
    plots = [("environment steps", "eval_return"), ("seconds", "eval_return")]
    charts, baselines = [], _baselines(groups)
    for x, measure in plots + [("environment steps", info) for info in infos]:
        score = "return_mean" if measure == "eval_return" else measure.removeprefix("eval_")
        levels = {name: row[score] for name, row in baselines.items() if score in row}
        curves = {
            label: [series for run in runs if (series := run.series(x, measure))]
            for label, runs in groups.items()
        }
        name = y_name if measure == "eval_return" else score
        svg = svg_chart(curves, levels, x, name)
        charts.append({"name": f"{name} against {x}", "url": _data_url("image/svg+xml", svg)})
    return charts


def _result_rows(groups: Groups) -> list[list[object]]:
    rows: list[list[object]] = []
    for label, runs in groups.items():
        finals = [run.summary.trained for run in runs]
        returns, steps = ([one[key] for one in finals] for key in ("return_mean", "steps_mean"))
        episodes = int(finals[0]["episodes"])
        rows.append([label, len(runs), episodes, with_interval(returns), with_interval(steps)])
    for name, scores in _baselines(groups).items():
        means = (with_interval([scores[key]]) for key in ("return_mean", "steps_mean"))
        rows.append([name, "", int(scores["episodes"]), *means])
    return rows


def _throughput_row(run: Run) -> list[object]:
    steps, updates, seconds = (run.counters[key] for key in ("env_steps", "updates", "seconds"))
    waited = next((line["wait_share"] for line in run.lines[::-1] if "wait_share" in line), np.nan)
    amounts = (f"{one:,.0f}" for one in (steps, seconds, steps / seconds, updates / seconds))
    final = f"{run.summary.trained['return_mean']:.4g}"
    return [run.path, run.config.seed, final, *amounts, "" if np.isnan(waited) else f"{waited:.0%}"]


def _section(runs: Sequence[Run]) -> dict[str, Any]:
    groups = _labelled(_grouped(runs, lambda run: tuple(sorted(_settings(run).items()))))
    y_name = runs[0].summary.return_name
    gifs = {
        label: next((run.gif for run in some if run.gif), None) for label, some in groups.items()
    }
    differences = _differences(list(groups.values()))
    return {
        "title": _title(runs[0]),
        "return_name": y_name,
        "results": _result_rows(groups),
        "notes": list(dict.fromkeys(note for run in runs for note in run.summary.notes)),
        "charts": _charts(groups, y_name),
        "animations": {label: _data_url("image/gif", gif) for label, gif in gifs.items() if gif},
        "throughput": [_throughput_row(run) for some in groups.values() for run in some],
        "labels": list(groups),
        "differences": [[key, *values] for key, values in differences.items()],
        "shared": [row for row in _settings(runs[0]).items() if row[0] not in differences],
    }


def render_page(runs: Sequence[Run]) -> str:
    template = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    pages = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    on_one_scale = _grouped(runs, lambda run: (_title(run), run.summary.return_name))
    sections = [_section(some) for some in on_one_scale]
    return pages.from_string(template).render(
        sections=sections, runs=len(runs), version=__version__
    )
