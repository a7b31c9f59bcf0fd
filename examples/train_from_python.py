"""Trains on pads.py and plays an episode. It needs no main guard, and works in a notebook too."""

from pads import Pads

import pcrl

policy = pcrl.train(env={"factory": Pads, "kwargs": {"side": 4}}, algo="qmix", max_steps=30_000)

env = Pads(side=4)
observations, infos = env.reset(seed=1)
policy.reset()
while env.agents:
    observations, *_, infos = env.step(policy.act(observations, infos))
print(f"{policy.run}: success {infos['ada']['success']} in {env.steps} steps")
