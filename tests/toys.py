"""Tiny tasks, plugged in through the environment and observer seams."""

import numpy as np

from actors.envs.base import Outcome
from actors.tasks.base import Task
from common.specs import ArraySpec, InputSpec


class Clock:
    """Reward 1 a step for `length` steps. The raw observation is the step's number."""

    def __init__(self, worlds, length, terminates):
        self.length, self.terminates = length, terminates
        self.steps = np.zeros(worlds, int)
        self.actions = []

    def reset(self, worlds, seeds):
        self.steps[worlds] = 0

    def observe(self):
        return {"step": self.steps}

    def step(self, actions, active):
        self.actions.append(actions)
        self.steps += active
        over, reward = active & (self.steps == self.length), active.astype(float)
        return Outcome(reward, reward, over & self.terminates, over & (not self.terminates))

    def measures(self):
        return {}


class ClockObserver:
    """Two agents with three actions, who see the step's number one-hot, or nothing."""

    def __init__(self, length, sees_time):
        self.codes = np.eye(length + 1, dtype=np.float32) * sees_time
        self.spec = InputSpec(2, 3, ArraySpec("float32", (2, length + 1)), ArraySpec("uint8", (0,)))

    def observe(self, raw, first):
        return {
            "observation": np.repeat(self.codes[raw["step"]][:, None], 2, axis=1),
            "order": np.tile(np.array([0, 1], np.int16), (len(first), 1)),
            "alive": np.ones((len(first), 2), bool),
        }

    def look(self, turn, actions):
        return self.spec.view.zeros(len(actions)), np.ones((len(actions), 3), bool)


class ClockTask(Task):
    most_worlds = quick_episodes = 64

    def __init__(self, length=5, terminates=False, sees_time=True, observer=ClockObserver):
        self.length, self.terminates, self.sees_time = length, terminates, sees_time
        self.observer_class = observer

    def environment(self, worlds):
        self.last_environment = Clock(worlds, self.length, self.terminates)
        return self.last_environment

    def observer(self, worlds):
        return self.observer_class(self.length, self.sees_time)
