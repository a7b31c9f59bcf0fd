"""Small PettingZoo environments, as users might write them. Each raises on an illegal action."""

import contextlib
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv

if TYPE_CHECKING:
    from numbers import Integral


class Scripted(ParallelEnv):
    """Three agents see the time for four steps, and earn 1, 2 and 3 a step. Subclasses differ."""

    possible_agents = ("a", "b", "c")
    observed = spaces.Box(0, 100, (1,))
    moves = spaces.Discrete(3)
    made = closed = 0

    def __init__(self, steps=4, terminates=False):
        self.steps, self.terminates, self.asked = steps, terminates, []
        type(self).made += 1

    def close(self):
        type(self).closed += 1

    def observation_space(self, agent):
        return self.observed

    def action_space(self, agent):
        return self.moves

    def observe(self, agent):
        return np.array([self.time], np.float32)

    def info(self, agent):
        return {}

    def reward(self, agent, action):
        return self.possible_agents.index(agent) + 1

    def playing(self):
        return list(self.possible_agents)

    def check(self, actions):
        assert list(actions) == self.agents
        assert all(self.action_space(name).contains(one) for name, one in actions.items())

    def reset(self, seed=None, options=None):
        self.time, self.rng = 0, np.random.RandomState(seed)  # which takes only 32 bits
        self.agents = self.playing()
        return {a: self.observe(a) for a in self.agents}, {a: self.info(a) for a in self.agents}

    def step(self, actions):
        self.check(actions)
        self.asked.append(dict(actions))
        rewards = {name: self.reward(name, actions.get(name)) for name in self.agents}
        self.time += 1
        playing, over = self.playing(), self.time == self.steps
        names = [name for name in self.possible_agents if name in (*playing, *self.agents)]
        self.agents = [] if over else playing
        return (
            {name: self.observe(name) for name in names},
            {name: rewards.get(name, 0) for name in names},
            {name: name not in playing or (over and self.terminates) for name in names},
            dict.fromkeys(names, over and not self.terminates),
            {name: self.info(name) for name in names},
        )


class Leaving(Scripted):
    """b leaves in the second step, with a reward of 5. There is no other."""

    def playing(self):
        return ["a", "b", "c"] if self.time < 2 else ["a", "c"]

    def reward(self, agent, action):
        return 5 * (agent == "b" and self.time == 1)

    def state(self):
        return np.ones(len(self.agents))


class Joining(Scripted):
    def playing(self):
        return ["a", "c"] if self.time < 2 else ["a", "b", "c"]


class Silent(Scripted):
    """Ends with no last observations, as the environment of PettingZoo's tutorial does."""

    def step(self, actions):
        observations, *others = super().step(actions)
        return observations if self.agents else {}, *others


class InfoMasks(Scripted):
    """Random masks; b's allows nothing in odd steps. An action pays its number."""

    def info(self, agent):
        return {"action_mask": self.mask(agent)}

    def mask(self, agent):
        mask = self.rng.permutation([0, 1, self.rng.randint(2)]).astype(np.int8)
        self.masks = getattr(self, "masks", {}) | {
            agent: mask * (agent != "b" or self.time % 2 == 0)
        }
        return self.masks[agent]

    def check(self, actions):
        assert list(actions) == [name for name in self.agents if self.masks[name].any()]
        assert all(self.masks[name][action] for name, action in actions.items())

    def reward(self, agent, action):
        return action or 0


class ObservedMasks(InfoMasks):
    observed = spaces.Dict(observation=Scripted.observed, action_mask=spaces.MultiBinary(3))

    def info(self, agent):
        return {}

    def observe(self, agent):
        return {"observation": super().observe(agent), "action_mask": self.mask(agent)}


class Unequal(Scripted):
    """Nested spaces that differ by agent, with keys that come in any order."""

    def observation_space(self, agent):
        inner = [("z", spaces.Box(-9, 9, (2,))), ("y", spaces.Discrete(3, start=1))]
        nested = [("team", spaces.Dict(inner)), ("flags", spaces.MultiBinary(2))]
        pair = spaces.Tuple((spaces.Discrete(2), spaces.MultiDiscrete([2, 3])))
        return {"a": spaces.Dict(nested), "b": spaces.Dict(nested[::-1]), "c": pair}[agent]

    def action_space(self, agent):
        several = spaces.MultiDiscrete([2, 3])
        return {"a": spaces.Discrete(2), "b": spaces.Discrete(4, start=10), "c": several}[agent]

    def shuffled(self, **values):
        return {str(key): values[key] for key in self.rng.permutation(list(values))}

    def observe(self, agent):
        if agent == "c":
            return 1, np.array([0, 2])
        return self.shuffled(team=self.shuffled(z=np.array([7.0, self.time]), y=3), flags=[1, 0])


class Faulty(Scripted):
    """One reward or observation is not finite, at the given time."""

    def __init__(self, what="reward", when=1, **keywords):
        super().__init__(**keywords)
        self.what, self.when = what, when

    def is_due(self, what):
        return self.what == what and self.when in (self.time, "always")

    def observe(self, agent):
        return np.array([np.inf]) if self.is_due("observation") else super().observe(agent)

    def reward(self, agent, action):
        return np.nan if self.is_due("reward") else super().reward(agent, action)


class Stateful(Scripted):
    def state(self):
        return np.array([[self.time, 50.0]])


class BrokenState(Scripted):
    def state(self):
        raise RuntimeError


class Reporting(Scripted):
    def info(self, agent):
        last = {"success": agent == "a"} if self.time == self.steps else {}
        return last | {"level": self.time * self.reward(agent, 0), "text": "x", "list": [1]}


class Guessing(Scripted):
    """Each agent earns for naming the coin that it sees, through any offset and scale."""

    moves = spaces.Discrete(2)
    observed = spaces.Box(-np.inf, np.inf, (2,))

    def __init__(self, offset=0.0, scale=1.0, prize=1.0):
        super().__init__(steps=2, terminates=True)
        self.offset, self.scale, self.prize, self.coins = offset, scale, prize, {}

    def observe(self, agent):
        self.coins[agent] = self.rng.randint(2)
        return np.array([self.offset + self.scale * self.coins[agent], 1000 * self.rng.rand()])

    def reward(self, agent, action):
        return self.prize * (action == self.coins[agent])


class Pictures(Guessing):
    """The coin is a bright patch's side, in a picture with its channels first."""

    observed = spaces.Dict(
        image=spaces.Box(0, 255, (3, 50, 120), np.uint8), hint=spaces.Discrete(2)
    )

    def observe(self, agent):
        super().observe(agent)
        image = np.zeros((3, 50, 120), np.uint8)
        image[0, 10:40, 60 * self.coins[agent] :][:, :50] = 255
        return {"image": image, "hint": 1}


class Hidden(Guessing):
    """Only the state shows the coins."""

    def observe(self, agent):
        self.coins[agent] = self.rng.randint(2) if self.time == 0 else self.coins[agent]
        return np.zeros(2)

    def state(self):
        return np.array(list(self.coins.values()))


class TellCoins:
    def __init__(self, settings):
        pass

    def plan(self, start):
        return start["state"][:, None, :, None]


class Continuous(Scripted):
    moves = spaces.Box(-1, 1, (2,))


class Wordy(Scripted):
    observed = spaces.Text(5)


class Misshapen(Scripted):
    observed = spaces.Box(0, 9, (2,))


class OldApi(Scripted):
    def step(self, actions):
        return super().step(actions)[:4]


class TeamReward(Scripted):
    def step(self, actions):
        observations, _, *others = super().step(actions)
        return observations, {"team": 1}, *others


class Sharing(Scripted):
    count = np.zeros(1)

    def observe(self, agent):
        self.count[:] = self.time and self.count + 1
        return self.count


class GlobalChance(Scripted):
    def reset(self, seed=None, options=None):
        np.random.seed(seed)
        return super().reset(seed)

    def observe(self, agent):
        return np.random.rand(1)


class Crashing(Scripted):
    def reward(self, agent, action):
        return 1 / 0


class TurnBased(AECEnv):
    possible_agents = ("a", "b")


_SHARED = Scripted()


def shared():
    return _SHARED


def annotated_for_type_checkers(steps: Integral = 4):
    return Scripted(steps=steps)


def nothing():
    pass


def backwards(settings):
    return lambda now: [2, 1, 0]


def repeating(settings):
    return lambda now: [0, 0, 1]


def encoder(shape):
    from torch import nn

    frozen = nn.Linear(int(np.prod(shape)), 16).requires_grad_(False)
    return nn.Sequential(nn.Flatten(), frozen, nn.BatchNorm1d(16), nn.Dropout(0.1), nn.Tanh())


class Flaky(Scripted):
    """It does what a file in the working folder is named, such as actors-hang, and uses it up."""

    def step(self, actions):
        role = Path(sys.argv[0]).parent.name
        self.lifetime_steps = getattr(self, "lifetime_steps", 0) + 1
        if Path(f"{role}-always-raise").exists() and self.lifetime_steps > 40:
            raise ValueError("the arm fell off")
        with contextlib.suppress(FileNotFoundError):
            Path(f"{role}-raise").unlink()
            raise ValueError("the arm fell off")
        with contextlib.suppress(FileNotFoundError):
            Path(f"{role}-hang").unlink()
            subprocess.run(f"echo $$ > {role}-simulator; exec sleep 300", shell=True)
        return super().step(actions)
