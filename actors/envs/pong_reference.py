"""The real cooperative pong behind the environment seam, to check a result without our kernel."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pettingzoo

from actors.envs import pong
from actors.envs.base import Outcome
from common.env_config import EnvConfig
from common.specs import Arrays


def real_pong(config: EnvConfig, api: str = "parallel") -> Any:
    """With the paper's settings. Its screen stays black unless the config has pixels."""
    return pettingzoo.make(
        api,
        "butterfly/cooperative_pong-v6",
        ball_speed=pong.BALL_SPEED,
        left_paddle_speed=pong.PADDLE_SPEED,
        right_paddle_speed=pong.PADDLE_SPEED,
        cake_paddle=False,
        bounce_randomness=False,
        max_cycles=config.pong_steps,
        max_reward=config.pong_steps,
        off_screen_penalty=pong.MISS_REWARD,
        render_mode="rgb_array" if config.pixels else None,
    )


def serve(env: Any, start: int) -> None:
    """Aim the ball of a game that was just reset."""
    game = env.unwrapped.env
    game.ball.reset(game.area.center, pong.SERVE_ANGLES[start])


def true_state(env: Any) -> np.ndarray:
    """The game publishes only its screen, so this reads its sprites."""
    game = env.unwrapped.env
    ball, paddles = game.ball, (game.p0.rects[0].top, game.p1.rects[0].top)
    return np.array([*ball._rect.topleft, *np.floor(ball._speed), *paddles], np.int32)


class ReferencePong:
    """Steps each game turn by turn, since the parallel API copies two more screens a step."""

    def __init__(self, config: EnvConfig, worlds: int) -> None:
        self._envs = [real_pong(config, "aec") for _ in range(worlds)]
        self._raw = {"state": np.zeros((worlds, 6), np.int32)}
        if config.pixels:
            self._raw["frame"] = np.zeros((worlds, pong.FRAME_SIDE, pong.FRAME_SIDE), np.uint8)
        self._completed = np.zeros(worlds, bool)

    def _look(self, world: int) -> None:
        env = self._envs[world]
        self._raw["state"][world] = true_state(env)
        if "frame" in self._raw:
            self._raw["frame"][world] = pong.shrunk(env.observe("paddle_0"))

    def reset(self, worlds: np.ndarray, seeds: np.ndarray) -> None:
        self._completed[worlds] = False
        with _without_render_warnings():
            for world, start in zip(worlds, pong.start_of(seeds), strict=True):
                self._envs[world].reset()
                serve(self._envs[world], start)
                self._look(world)

    def observe(self) -> Arrays:
        return self._raw

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        reward, missed, timed_out = np.zeros(len(active)), *np.zeros((2, len(active)), bool)
        with _without_render_warnings():
            for world in np.flatnonzero(active).tolist():
                env = self._envs[world]
                for action in actions[world]:
                    env.step(action)
                _, reward[world], missed[world], timed_out[world], _ = env.last(observe=False)
                self._look(world)
        self._completed |= timed_out
        return Outcome(reward, reward, missed, timed_out)

    def measures(self) -> Arrays:
        return {"completed": self._completed}


@contextlib.contextmanager
def _without_render_warnings() -> Iterator[None]:
    """The game renders at every step, and warns each time that it was not asked to."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*without specifying any render mode")
        yield
