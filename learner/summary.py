"""Ends a run with its result beside the baselines', and an animation."""

import json
import sys
from pathlib import Path
from typing import Any

from rich.console import Console

from actors.animation.gif import Film, write_gif
from actors.controllers import Player
from actors.episodes import evaluation_seeds
from actors.evaluation import Evaluation, despite_failures, trained_player
from actors.scoreboard import network_label, print_scoreboard
from actors.tasks.base import PresentedTask
from common.config import Config
from common.errors import InputError
from common.files import write_atomically
from common.policy_files import FORMAT
from common.process import log
from common.specs import Arrays
from learner.run_folder import ANIMATION_FILE, SUMMARY_FILE


def summarize(config: Config, task: PresentedTask, weights: Arrays) -> dict[str, Any]:
    """The network's row comes first. With its cells and notes, it can be shown without the task."""
    players: dict[str, Player] = {
        network_label(config, task): trained_player(config, task, weights)
    }
    players |= {name: task.baseline(name, seed=0) for name in task.baselines}
    seeds = evaluation_seeds(min(task.usual_episodes, task.quick_episodes), seed=0)
    scores = {name: Evaluation(task, player, seeds).finish() for name, player in players.items()}
    cells = {name: task.columns(row) for name, row in scores.items()}
    return {"scores": scores, "cells": cells, "notes": task.footnotes(scores)}


def film_of(config: Config, task: PresentedTask, weights: Arrays) -> Film | None:
    try:
        return task.film(trained_player(config, task, weights), seed=0)
    except InputError as error:
        log.info("no animation: %s", error)
        return None


def show_summary(
    config: Config, task: PresentedTask, weights: Arrays, folder: Path, updates: int
) -> None:
    summary = despite_failures(lambda: summarize(config, task, weights))
    console = Console(markup=False, highlight=False, force_jupyter=False)
    if film := despite_failures(lambda: film_of(config, task, weights)):
        write_gif(film, folder / ANIMATION_FILE)
    record = {"format": FORMAT, "updates": updates, **summary}
    write_atomically(folder / SUMMARY_FILE, json.dumps(record).encode())
    if film and sys.stdout.isatty():
        film.play_in_terminal(console)
    print_scoreboard(console, task, summary["scores"])
    print(f"Run folder: {folder}")
    if film:
        print(f"Animation:  {folder / ANIMATION_FILE}")
