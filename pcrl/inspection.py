"""Plays a user's environment at random, to measure it and to find what is wrong with it."""

import contextlib
import io
import textwrap
import time
import warnings
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo.test import parallel_api_test
from rich.console import Console
from rich.table import Table

from actors.adapter.parallel import ParallelWorlds, close_quietly, make_parallel
from actors.adapter.probes import repeats, sharing
from actors.collection import row_specs, window_rows
from actors.controllers import RandomLegalActions
from actors.episodes import evaluation_seeds, play
from actors.tasks.pettingzoo import PettingZooTask
from common.config import Config
from common.errors import InputError
from common.factories import blamed_on
from common.seeds import Purpose
from common.specs import ArraySpec

Findings = dict[str, Any]
_BATCHED_WORLDS, _API_STEPS = 256, 30


class _Watched:
    """Stands in for an environment, to see what the adapter's arrays no longer show."""

    def __init__(self, env: Any) -> None:
        self._env = env
        self.strays: dict[Any, None] = {}
        self.has_rewards = self.has_team_rewards = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._env, name)

    def step(self, actions: dict) -> Any:
        result = observations, rewards, *_ = self._env.step(actions)
        for name in self._env.agents:
            if name in observations and _is_outside(
                self._env.observation_space(name), observations[name]
            ):
                self.strays[name] = None
        earned = np.array(
            [np.sum(rewards.get(name, 0)) for name in self._env.possible_agents], float
        )
        self.has_rewards |= bool(earned.any())
        self.has_team_rewards |= not abs(earned.sum()) <= 1e-6 * np.abs(earned).sum()
        return result


def _is_outside(space: spaces.Space, value: Any) -> bool:
    """By its values. Another dtype does no harm, and the adapter checks all else."""
    if isinstance(space, spaces.Dict):
        return any(_is_outside(space[key], value[key]) for key in space if key in value)
    if isinstance(space, spaces.Tuple):
        return any(map(_is_outside, space.spaces, value, strict=False))
    if not isinstance(space, spaces.Box) or isinstance(value, dict):
        return False
    values = np.ravel(value)
    return bool(((values < space.low.ravel()) | (values > space.high.ravel())).any())


def _play_at_random(task: PettingZooTask, worlds: int, seconds: float) -> Findings:
    env, player = task.source.worlds(worlds), RandomLegalActions(0)
    returns: list[float] = []
    infos: dict[str, None] = {}
    seen: set[bytes] = set()
    steps = whole_steps = refused = stuck = rounds = 0
    was_cut_off, began = False, time.perf_counter()
    while time.perf_counter() - began < seconds:
        earned, rounds = np.zeros(worlds), rounds + 1
        for reward, active in play(env, player, evaluation_seeds(worlds, rounds, Purpose.TRAINING)):
            earned, steps, raw = earned + reward, steps + int(active.sum()), env.observe()
            if len(seen) < 2:
                seen.add(raw["observations"].tobytes())
            stuck += int((raw["alive"] & ~raw["masks"].any(-1))[active].sum())
            if time.perf_counter() - began > 2 * seconds:
                break
        else:
            returns, whole_steps = returns + earned.tolist(), steps
        measures = env.measures()
        refused += int(measures.pop("refused_steps").sum())
        was_cut_off |= bool(measures.pop("cut_off").any())
        infos |= dict.fromkeys(measures)
    return {
        "steps_per_second": steps / (time.perf_counter() - began),
        "steps": steps,
        "episodes": len(returns),
        "episode_steps": whole_steps / len(returns) if returns else None,
        "random_return": float(np.mean(returns)) if returns else None,
        "infos": list(infos),
        "masks": sorted(env.rows.mask_sources),
        "refused_steps": refused,
        "empty_masks": stuck,
        "cut_off": was_cut_off,
        "frozen": len(seen) < 2,
    }


def _doubts_about_dicts(task: PettingZooTask, config: Config, seconds: float) -> Iterator[str]:
    world = task.source.worlds(1)
    assert isinstance(world, ParallelWorlds)
    world.envs = [watched := _Watched(world.envs[0])]
    deadline, player = time.perf_counter() + seconds, RandomLegalActions(0)
    for number in range(1000):
        if time.perf_counter() > deadline:
            break
        for _ in play(world, player, evaluation_seeds(1, number, Purpose.TRAINING)):
            if time.perf_counter() > deadline:
                break
    if watched.strays:
        yield f"{next(iter(watched.strays))}'s observation leaves the bounds of its space"
    if not watched.has_rewards:
        yield "random play earned no reward, so there may be nothing to learn from"
    elif not watched.has_team_rewards:
        yield "the agents' rewards add up to 0, as in a contest; pcrl trains one team on their sum"
    env = make_parallel(task.source.factory, config.env.kwargs)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            parallel_api_test(env, _API_STEPS)
    except Exception as error:
        yield f"it fails PettingZoo's parallel_api_test with {textwrap.shorten(repr(error), 200)}"
    close_quietly([env])


def _doubts(
    played: Findings, task: PettingZooTask, config: Config, seconds: float
) -> Iterator[str]:
    if played["cut_off"]:
        yield f"an episode was cut off at {config.env.pettingzoo_steps} steps, by env.time_limit"
    elif not played["episodes"]:
        yield f"no episode ended in {played['steps']} steps"
    if played["empty_masks"]:
        yield "some masks allow no action; such an agent is left out of that step's actions"
    if played["frozen"]:
        yield "the observations never changed"
    if not repeats(task.source):
        yield "one seed gives different episodes, so runs will not repeat"
    if warning := sharing(task.source):
        yield warning
    if not config.env.batched:
        yield from _doubts_about_dicts(task, config, seconds)


def _describe(task: PettingZooTask, config: Config) -> Findings:
    team, spec = task.team, task.spec
    memory = ArraySpec("float32", (spec.agents, config.network.width * config.network.recurrent))
    row_bytes = sum(column.nbytes for column in row_specs(config, spec, memory).values())
    overlap = 1 + (window_rows(config, spec) - 1) / config.actor.chunk_steps
    kinds: dict[int, Findings] = {}
    for name, kind, (observed, actions) in zip(team.names, team.kinds, team.spaces, strict=True):
        described = {"agents": [], "observation": str(observed), "actions": str(actions)}
        kinds.setdefault(kind, described)["agents"].append(str(name))
    state = f"{spec.state.size} numbers" if spec.state.size else "the joined observations"
    return {
        "factory": config.env.factory,
        "spaces": list(kinds.values()),
        "pictures": [picture.shape for picture in team.layout.pictures],
        "state": f"{state}, since {task.why_no_state}" if task.why_no_state else state,
        "team_reward": config.env.team_reward,
        "replay_bytes_per_step": round(row_bytes * overlap),
    }


def inspect_environment(config: Config, allow: Collection[str], seconds: float) -> Findings:
    """Faults stop or spoil training. Warnings are worth a look."""
    task = PettingZooTask(config, allow)
    findings: Findings = _describe(task, config) | {"faults": [], "warnings": []}
    worlds = min(_BATCHED_WORLDS, task.most_worlds) if config.env.batched else 1
    try:
        with blamed_on(str(config.env.factory)):
            findings |= (played := _play_at_random(task, worlds, seconds / 2))
            if played["refused_steps"]:
                share = f"{played['refused_steps']} of {played['steps']} steps"
                findings["faults"].append(
                    f"{share} have a reward or observation that is not finite"
                )
            findings["warnings"] += _doubts(played, task, config, seconds / 2)
    except InputError as error:
        findings["faults"].append(str(error))
    return findings


def print_findings(findings: Findings) -> None:
    table = Table(box=None, show_header=False)
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for kind in findings["spaces"]:
        names = kind["agents"]
        shown = names if len(names) <= 4 else [names[0], "...", f"{names[-1]} ({len(names)})"]
        table.add_row("agents", ", ".join(shown))
        table.add_row("  observation", f"{kind['observation']:.400}")
        table.add_row("  actions", f"{kind['actions']:.400}")
    for shape in findings["pictures"]:
        table.add_row("picture", "read by convolutions, at {} x {} x {}".format(*shape))
    table.add_row("state", findings["state"])
    table.add_row("replay", f"{findings['replay_bytes_per_step']:,} bytes a step")
    if "steps" in findings:
        table.add_row("masks", " and ".join(f"in {one}" for one in findings["masks"]) or "none")
        table.add_row("logged", ", ".join(findings["infos"]) or "no numeric info")
        table.add_row("speed", f"{findings['steps_per_second']:,.0f} steps/s, on one core")
    if findings.get("episodes"):
        table.add_row(
            "random play",
            f"return {findings['random_return']:.4g} ({findings['team_reward']} over agents) in "
            f"{findings['episode_steps']:.1f} steps, over {findings['episodes']} episodes",
        )
    for kind in ("warning", "fault"):
        for text in findings[f"{kind}s"]:
            table.add_row(kind, text)
    console = Console(markup=False, highlight=False)
    console.print(table)
    if not findings["faults"]:
        console.print("No fault found.")
