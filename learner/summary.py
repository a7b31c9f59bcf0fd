"""Ends a run with its result beside the baselines', and an animation."""

from pathlib import Path

from rich.console import Console

from actors.animation.gif import write_gif
from actors.controllers import Player
from actors.episodes import evaluation_seeds
from actors.evaluation import Evaluation, trained_player
from actors.scoreboard import network_label, print_scoreboard
from actors.tasks.base import PresentedTask
from common.config import Config
from common.specs import Arrays
from learner.run_folder import ANIMATION_FILE


def show_summary(config: Config, task: PresentedTask, weights: Arrays, folder: Path) -> None:
    learned = trained_player(config, task, weights)
    players: dict[str, Player] = {network_label(config, task): learned}
    players |= {name: task.baseline(name, seed=0) for name in task.baselines}
    seeds = evaluation_seeds(min(task.usual_episodes, task.quick_episodes), seed=0)
    scores = {name: Evaluation(task, player, seeds).finish() for name, player in players.items()}

    film = task.film(learned, seed=0)
    write_gif(film, folder / ANIMATION_FILE)
    console = Console(markup=False, highlight=False)
    film.play_in_terminal(console)
    print_scoreboard(console, task, scores)
    print(f"Run folder: {folder}\nAnimation:  {folder / ANIMATION_FILE}")
