"""pcrl compare"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

from common.config import Config
from common.config_files import default_preset, load_config, overlay, own_modules
from common.errors import InputError
from common.factories import ALLOW_HELP, Modules
from common.flags import CommandLine, take
from common.process import log, usable_memory
from common.schema import Settings, validate
from learner.options import Device
from pcrl.comparing.trial import (
    CURVE_FILE,
    Terms,
    Trial,
    check_can_continue,
    read_curve,
    stored_curve,
)

if TYPE_CHECKING:
    from actors.tasks.base import PresentedTask


class CompareOptions(Settings):
    out: Path | None = Field(
        None, description="The folder; finished runs in it are kept. Required."
    )
    seeds: int = Field(5, ge=1, le=1000, description="Seeds for each algorithm, from --seed on.")
    points: int = Field(
        10, ge=1, le=1000, description="Evenly spaced evaluations, after that of the untrained."
    )
    episodes: int | None = Field(
        None,
        ge=1,
        le=1_000_000,
        description="Episodes in an evaluation: if unset, 100 as in pcrl eval; fewer long ones.",
    )
    eval_seed: int = Field(0, ge=0, description="Picks those episodes, as pcrl eval's --seed does.")
    jobs: int | None = Field(
        None, ge=1, le=1024, description="Runs at a time, on a core each; if unset, all that fit."
    )
    device: Device = Field("auto", description="As for pcrl train.")
    allow: Modules = Field((), description=ALLOW_HELP)


def _parse(
    arguments: list[str], program: str
) -> tuple[str, list[str], CompareOptions, dict[str, Any]]:
    command = CommandLine(
        program,
        "Train algorithms over seeds, with equal steps, evaluation points and evaluation episodes.",
        "PRESET|FILE.toml --algo A B ... --max-steps N --out DIR",
    )
    command.add_argument("source", nargs="?", metavar="PRESET|FILE.toml", help="what all train on")
    command.add_argument(
        "--algo", nargs="+", action="extend", required=True, help="the algorithms to compare"
    )
    command.add_settings("options", CompareOptions)
    unequal = ("algo", "max_seconds", "max_episodes")
    command.add_settings("what they learn", Config, defaults=False, without=unequal)
    changes = command.given(arguments)
    source, algorithms = changes.pop("source"), changes.pop("algo")
    options = validate(CompareOptions, take(changes, CompareOptions))
    return source or default_preset(changes), list(dict.fromkeys(algorithms)), options, changes


def _configure(source: str, algo: str, changes: Mapping[str, Any]) -> Config:
    # The second time, the algorithm has the last word: qmix drops a convention that a flag gave.
    config = overlay(load_config(source), {**changes, "algo": algo})
    if not config.max_steps:
        raise InputError("give --max-steps, the steps that every run gets")
    return overlay(config, {"algo": algo, "max_steps": config.max_steps})


def compare(arguments: list[str], program: str) -> int:
    source, algorithms, options, changes = _parse(arguments, program)
    if options.out is None:
        raise InputError("give --out DIR")

    from actors.tasks import build_task
    from common.joint_size import check_training_fits
    from common.policy_files import load_trained
    from pcrl.comparing.pool import run_trials, usual_jobs

    # The results cover the folder's earlier runs too, so all must be on the same terms.
    earlier = {
        file.parent: read_curve(file.parent)
        for file in sorted(options.out.glob(f"*/seed-*/{CURVE_FILE}"))
    }
    every = list(dict.fromkeys([*algorithms, *(run.parent.name for run in earlier)]))
    configs = {algo: _configure(source, algo, changes) for algo in every}
    tasks = {}
    for algo, config in configs.items():
        tasks[algo] = build_task(config, {*options.allow, *own_modules(config, source, changes)})
        check_training_fits(config, tasks[algo].observer(1).spec, 1, usable_memory())
    task, first_seed = tasks[every[-1]], configs[every[-1]].seed  # any algorithm's would do
    episodes = options.episodes or next((one.terms.episodes for one in earlier.values() if one), 0)
    episodes = episodes or min(task.usual_episodes, max(10, task.quick_episodes))
    terms = Terms(points=options.points, episodes=episodes, eval_seed=options.eval_seed)
    pairs = {(first_seed + n, algo) for n in range(options.seeds) for algo in algorithms}
    pairs |= {(load_trained(run).config.seed, run.parent.name) for run in earlier}
    trials = {
        options.out / algo / f"seed-{seed}": overlay(configs[algo], {"seed": seed})
        for seed, algo in sorted(pairs)
    }
    for run, config in trials.items():
        check_can_continue(run, config, terms)
    unfinished = {
        run: Trial(one, terms) for run, one in trials.items() if not stored_curve(run, terms)
    }
    jobs = options.jobs or usual_jobs(trials.values())
    log.info("%d of %d runs to do, %d at a time", len(unfinished), len(trials), jobs)
    if status := run_trials(unfinished, jobs, options.device, "pcrl.comparing.trial"):
        return status
    _conclude(options.out, trials, tasks, terms)
    return 0


def _conclude(
    out: Path, trials: Mapping[Path, Config], tasks: Mapping[str, PresentedTask], terms: Terms
) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from actors.episodes import evaluation_seeds
    from actors.evaluation import Evaluation
    from actors.scoreboard import network_label, return_name
    from pcrl.comparing.results import write_results
    from pcrl.curves import with_interval

    curves: dict[str, dict[int, Any]] = {algo: {} for algo in tasks}
    labels: dict[str, str] = {}
    for run, config in trials.items():
        curves[config.algo][config.seed] = stored_curve(run, terms)
        labels[config.algo] = network_label(config, tasks[config.algo])
    seeds = evaluation_seeds(terms.episodes, terms.eval_seed)
    owners = {name: task for task in tasks.values() for name in task.baselines}
    baselines = {
        name: Evaluation(task, task.baseline(name, terms.eval_seed), seeds).finish()
        for name, task in owners.items()
    }
    y_name = next(return_name(owners[name].columns(scores)) for name, scores in baselines.items())
    write_results(out, curves, labels, baselines, y_name)

    steps = next(iter(trials.values())).max_steps
    table = Table(f"{steps:,} steps", "seeds", y_name, box=box.SIMPLE_HEAD)
    for algo, by_seed in curves.items():
        finals = [curve[-1]["return_mean"] for curve in by_seed.values()]
        table.add_row(labels[algo], str(len(finals)), with_interval(finals))
    for name, scores in baselines.items():
        table.add_row(name, "", with_interval([scores["return_mean"]]))
    note = f"Means over {terms.episodes} episodes, with 95% bootstrap intervals over seeds."
    Console(markup=False, highlight=False).print(table, note, sep="\n")
    print(f"In {out}: seeds.csv, summary.csv, baselines.csv and curves.pdf")
