"""pcrl reproduce"""

from collections.abc import Sequence
from pathlib import Path

from common.errors import InputError, near_match
from common.flags import CommandLine
from common.policy_files import checkpoint_path
from common.process import log
from common.schema import validate
from learner.run_folder import check_writable
from pcrl.comparing.pool import run_trials, usual_jobs
from pcrl.comparing.trial import check_can_continue
from pcrl.reproducing.arms import Arm, ReproduceOptions, arms_of
from pcrl.reproducing.catalog import Experiment, experiments
from pcrl.reproducing.findings import read_findings


def _chosen(names: Sequence[str], known: Sequence[Experiment]) -> list[Experiment]:
    groups = {"all": list(known)} | {one.name: [one] for one in known}
    for one in known:
        groups.setdefault(one.source, []).append(one)
    for name in names:
        if name.lower() not in groups:
            hint = near_match(name, groups) or "; `pcrl reproduce` lists them"
            raise InputError(f"no experiment named {name}{hint}")
    return list({one.name: one for name in names for one in groups[name.lower()]}.values())


def _list(known: Sequence[Experiment], options: ReproduceOptions) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    def cost(chosen: Sequence[Experiment]) -> list[str]:
        arms = arms_of((case for one in chosen for case in one.cases), options)
        seconds = (sum(arm.seconds for arm in arms if arm.is_paper == is_it) for is_it in (0, 1))
        minutes = [f"{max(1, one / 60):,.0f}" if one else "0" for one in seconds]
        return [str(sum(arm.budget.seeds for arm in arms)), *minutes]

    table = Table("name", "experiment", box=box.SIMPLE_HEAD)
    for heading in ("runs", "minutes", "-paper"):
        table.add_column(heading, justify="right")
    groups = {"pcrl": "The PCRL paper: all above", "priors": "Epistemic priors: the last three"}
    for source, title in groups.items():
        for one in _chosen([source], known):
            table.add_row(one.name, one.title, *cost([one]))
        table.add_row(source, title, *cost(_chosen([source], known)), end_section=True)
    table.add_row("all", "Both, with shared runs counted once", *cost(known))
    Console(markup=False, highlight=False).print(
        table,
        "Minutes are rough, for one core: our default presets, and then their -paper twins.",
        "Most -paper runs are shorter than the papers': see --seeds and --max-steps.",
        sep="\n",
    )


def _check_has_network(run: Path) -> None:
    if not checkpoint_path(run, "latest").exists():
        raise InputError(
            f"{run} is needed as a planner but has no checkpoint; delete it to retrain"
        )


def _train(arms: Sequence[Arm], options: ReproduceOptions) -> int:
    runs = [(arm, seed) for arm in arms for seed in range(arm.budget.seeds)]
    left = [(arm, seed) for arm, seed in runs if not read_findings(arm.run(seed), arm.config(seed))]
    for arm, seed in left:
        if arm.planner and (arm.planner, seed) not in left:
            _check_has_network(arm.planner.run(seed))
    jobs = options.jobs or usual_jobs(arm.config(seed) for arm, seed in left)
    log.info("%d of %d runs to do, %d at a time", len(left), len(runs), jobs)
    left.sort(key=lambda run: -run[0].seconds / run[0].budget.seeds)  # so that no core idles long
    for needs_another in (False, True):
        stage = [(arm, seed) for arm, seed in left if bool(arm.case.convention) == needs_another]
        trials = {arm.run(seed): arm.trial(seed) for arm, seed in stage}
        for run, trial in trials.items():
            check_can_continue(run, *trial)
        if status := run_trials(trials, jobs, options.device, "pcrl.reproducing.probes"):
            return status
    return 0


def reproduce(arguments: list[str], program: str) -> int:
    command = CommandLine(
        program,
        "Train what an experiment of the papers needs, and write its table and figure. "
        "Without a name, list the experiments and their cost.",
        "[NAME ...]",
    )
    command.add_argument("names", nargs="*", metavar="NAME", help="also pcrl, priors or all")
    command.add_settings("options", ReproduceOptions)
    given = command.given(arguments)
    names = given.pop("names")
    options = validate(ReproduceOptions, given)
    known = experiments(options.fovs)
    if not names:
        _list(known, options)
        return 0
    chosen = _chosen(names, known)
    check_writable(options.out)
    if status := _train(arms_of((case for one in chosen for case in one.cases), options), options):
        return status

    from pcrl.reproducing.publish import publish

    for experiment in chosen:
        publish(experiment, options)
    return 0
