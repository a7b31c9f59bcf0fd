"""pcrl eval"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from common.config import Config
from common.config_files import PRESETS, SHIPPED, load_config, overlay, own_modules
from common.env_config import EnvConfig
from common.errors import InputError
from common.factories import ALLOW_HELP, Modules
from common.flags import CommandLine, take
from common.schema import Settings, validate
from pcrl.outputs import prepare_output, reserve_stdout

if TYPE_CHECKING:
    from actors.envs.ground import Ground


class EvalOptions(Settings):
    episodes: int | None = Field(
        None,
        ge=1,
        le=1_000_000,
        description="Episodes to play: if unset, 100; in pong each of its 52 starts once; "
        "in floors as many as have 20,000 cells in all.",
    )
    seed: int = Field(0, ge=0, description="Picks the episodes; none is ever trained on.")
    checkpoint: Literal["latest", "best"] = Field(
        "latest", description="The run's last weights, or those that validated best."
    )
    baseline: str | None = Field(
        None,
        description="Play a baseline instead of a run's checkpoint: random, or untrained (the "
        "network at its first weights); in coverage, nearest, greedy or routes; in floors, "
        "greedy, routes or mended; in spread, assignment, cbs, replay, steer or the run's "
        "convention; in pong, tracker or idle.",
    )
    reference: bool = Field(
        False, description="Play in the real mpe2 or PettingZoo game instead of our kernel."
    )
    allow: Modules = Field((), description=ALLOW_HELP)
    video: Path | None = Field(None, description="Write the first episode to this GIF.")
    trace: bool = Field(False, description="Add the first episode's Q values and actions.")
    as_json: bool = Field(False, alias="json", description="Print one JSON object.")


def evaluate(arguments: list[str], program: str) -> int:
    command = CommandLine(
        program, "Play greedy episodes, and report their steps and returns.", "RUN"
    )
    command.add_argument(
        "source",
        metavar="RUN",
        help="a run folder, or floors for the weights that come with pcrl; "
        "with --baseline, any preset or TOML file",
    )
    command.add_settings("options", EvalOptions)
    command.add_settings("changes to the run's environment", EnvConfig, "env.", defaults=False)
    changes = command.given(arguments)
    source = changes.pop("source")
    options = validate(EvalOptions, take(changes, EvalOptions))
    _check(source, options)
    json_file = reserve_stdout() if options.as_json else None

    from rich.console import Console

    from actors.animation.gif import write_gif
    from actors.controllers import Player
    from actors.episodes import evaluation_seeds
    from actors.evaluation import Evaluation, trained_player
    from actors.scoreboard import network_label, print_scoreboard
    from actors.tasks import build_task
    from common.policy_files import checkpoint_path, load_checkpoint, load_trained
    from pcrl.trace import print_trace, trace_episode

    checkpoint = None
    if not options.baseline:
        checkpoint = load_trained(Path(source), options.checkpoint)
    elif Path(source).is_dir() and source not in PRESETS:
        checkpoint = load_checkpoint(checkpoint_path(Path(source), options.checkpoint))
    config = checkpoint.config if checkpoint else load_config(source)
    ground = _ground_from_the_planner(config, changes)
    config = overlay(config, changes)
    if checkpoint and options.baseline in (None, "untrained"):
        _check_same_inputs(checkpoint.config.env, config.env)
    allow = {*options.allow, *own_modules(config, source, changes)}
    task = build_task(config, allow, options.reference, ground)
    result: dict[str, Any] = {"policy": options.baseline or network_label(config, task)}
    player: Player
    if options.baseline in (None, "untrained") or config.env.frozen:
        import torch

        torch.set_num_threads(1)  # micro-steps are too small to share out
    if options.baseline in (None, "untrained"):
        weights = checkpoint.parts["network"] if checkpoint and not options.baseline else None
        player = learned = trained_player(config, task, weights)
        if options.trace:
            result["trace"] = trace_episode(task, learned(1), options.seed)
    else:
        player = task.baseline(str(options.baseline), options.seed)

    seeds = evaluation_seeds(options.episodes or task.usual_episodes, options.seed)
    scores = Evaluation(task, player, seeds).finish()
    if options.as_json:
        print(json.dumps({**scores, **task.facts, **result}), file=json_file, flush=True)
    else:
        console = Console(markup=False, highlight=False)
        if options.trace:
            print_trace(console, result["trace"], task.moves)
        print_scoreboard(console, task, {result["policy"]: scores})
    if options.video:
        write_gif(task.film(player, options.seed), options.video)
    return 0


def _ground_from_the_planner(config: Config, changes: dict[str, Any]) -> Ground | None:
    """Takes env.map out of the changes, if it names a plan or a map that no config can hold."""
    from common.maps import is_for_the_planner

    if config.env.name != "floors" or not is_for_the_planner(changes.get("env.map", "")):
        return None

    from pcrl.planning.grounds import ground_named

    name = changes.pop("env.map")
    return ground_named(name, overlay(config, changes).env.robots, "env.robots" in changes)


def _check_same_inputs(trained: EnvConfig, asked: EnvConfig) -> None:
    """Refuse changes under which a network's inputs or actions would mean something else."""
    for key in ("name", "dynamics", "layout", "own_prior", "pixels", "frames", "picture_side"):
        if (then := getattr(trained, key)) != getattr(asked, key):
            raise InputError(f"this network was trained with env.{key} {then}, and needs it")
    if trained.has_priors != asked.has_priors:
        raise InputError(f"this network was trained with{'out' * asked.has_priors} a convention")


def _check(source: str, options: EvalOptions) -> None:
    """Refuse at once what would otherwise fail after the episodes."""
    if not (options.baseline or source.lower() in SHIPPED or Path(source).is_dir()):
        hint = "; to score a preset, give --baseline" if source in PRESETS else ""
        raise InputError(f"{source}: no such run folder{hint}")
    if options.trace and options.baseline not in (None, "untrained"):
        raise InputError(f"--trace needs a network, and {options.baseline} has none")
    if options.video:
        prepare_output("--video", options.video, ".gif")
