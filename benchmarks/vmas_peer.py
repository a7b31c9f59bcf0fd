"""Prints VMAS's simple_spread steps a second. It runs in a Python of its own."""

import itertools
import sys

import torch
import vmas
from rates import per_second

if __name__ == "__main__":
    agents, worlds = map(int, sys.argv[1:])
    torch.set_num_threads(1)
    env = vmas.make_env("simple_spread", worlds, continuous_actions=False, seed=0, n_agents=agents)
    episode = [list(torch.randint(5, (agents, worlds, 1))) for _ in range(25)]
    moves = itertools.cycle(enumerate(episode))

    def step() -> int:
        time, actions = next(moves)
        if time == 0:
            env.reset()
        env.step(actions)
        return worlds

    print(per_second(step, warm_up=worlds))
