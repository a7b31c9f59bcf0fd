"""Plays pads.py with an exported policy, on onnxruntime alone: no pcrl and no torch.

pcrl export runs/pads --out pads.onnx --allow pads
python run_onnx.py pads.onnx
"""

import json
import sys

import numpy as np
import onnxruntime
from pads import Pads

model = onnxruntime.InferenceSession(sys.argv[1])
shapes = {one.name: one.shape for one in model.get_inputs()}
is_central = json.loads(model.get_modelmeta().custom_metadata_map["execution"]) == "central"


def inputs_of(observation):
    """The mask apart, and the other keys flattened in sorted order."""
    numbers = [observation[key].ravel() for key in sorted(observation) if key != "action_mask"]
    return {"observation": np.concatenate(numbers), "mask": observation["action_mask"] > 0}


class Robot:
    """QMIX, VDN and IQL: each robot runs the model by itself, on what it alone sees."""

    def __init__(self, number):
        self.own = {"agent": np.array([number])}
        if "memory" in shapes:
            self.own["memory"] = np.zeros((1, shapes["memory"][1]), np.float32)

    def act(self, observation):
        batch = {name: array[None] for name, array in inputs_of(observation).items()}
        action, _, *memory = model.run(None, batch | self.own)
        if memory:
            self.own["memory"] = memory[0]
        return action[0]


def team_actions(observations):
    """PCRL and DQN: one call picks for all, one robot after another."""
    rows = [inputs_of(observation) for observation in observations]
    batch = {name: np.array([[row[name] for row in rows]]) for name in rows[0]}
    return model.run(["action"], batch | {"alive": np.ones((1, len(rows)), bool)})[0][0]


env, successes = Pads(), 0
for episode in range(100):
    observations, _ = env.reset(seed=episode)
    robots = [Robot(number) for number in range(env.max_num_agents)]
    while env.agents:
        seen = [observations[name] for name in env.possible_agents]
        if is_central:
            actions = team_actions(seen)
        else:
            actions = [robot.act(own) for robot, own in zip(robots, seen, strict=True)]
        observations, *_, infos = env.step(dict(zip(env.possible_agents, actions, strict=True)))
    successes += infos["ada"]["success"]
print(f"{successes} of 100 episodes succeeded")
