"""Ends a run with its result beside the baselines', and an animation."""

from pathlib import Path

from rich.console import Console

from actors.animation import play_in_terminal, record_episode, write_gif
from actors.evaluation import Evaluation, evaluation_seeds, network_player
from actors.scoreboard import network_label, print_scoreboard
from actors.tasks import CoverageTask
from common.config import Config
from common.networks import build_network
from common.specs import Arrays
from learner.run_folder import ANIMATION_FILE


def show_summary(config: Config, task: CoverageTask, weights: Arrays, folder: Path) -> None:
    network = build_network(config, task.observer(1).spec, weights)
    learned = network_player(task, network)
    players = {network_label(config): learned}
    players |= {name: task.baseline(name, seed=0) for name in reversed(task.BASELINES)}
    seeds = evaluation_seeds(min(100, task.quick_episodes), seed=0)
    scores = {name: Evaluation(task, player, seeds).finish() for name, player in players.items()}

    episode = record_episode(task, learned, seed=0)
    write_gif(episode, folder / ANIMATION_FILE)
    console = Console(markup=False, highlight=False)
    play_in_terminal(episode, console)
    print_scoreboard(console, task, scores)
    print(f"Run folder: {folder}\nAnimation:  {folder / ANIMATION_FILE}")
