"""T14: an export, run by onnxruntime, gives the policy's actions."""

import numpy as np
import onnxruntime
import pytest
import torch
from helpers import configured, started

from actors.policy import Policy
from actors.tasks import build_task
from common.networks import build_network
from pcrl.exporting.graph import PolicyGraph
from pcrl.exporting.onnx_file import onnx_bytes

MEMORY = {"network__recurrent": True, "network__previous_action": True}


def users(name, **changes):
    return "pettingzoo", {"env__factory": f"user_envs:{name}", **changes}


THROUGH_ONNX = {
    "recurrent qmix with masks": users("InfoMasks", **MEMORY),
    "qmix-ep": users("Hidden", env__convention="user_envs:TellCoins"),
    "vdn with a joiner and an encoder": users(
        "Joining", algo="vdn", network__encoder="user_envs:encoder", network__recurrent=True
    ),
    "iql on pictures": users("Pictures", algo="iql"),
    "pcrl in an order": users("Unequal", algo="pcrl", env__order="user_envs:backwards"),
    "dqn with masks": users("ObservedMasks", algo="dqn"),
    "dqn with unequal actions": users("Unequal", algo="dqn"),
    "coverage": ("table-1", {"env__guide": True}),
    "spread": ("spread", {"env__fov": 0.8, **MEMORY}),
    "the paper's pcrl on pixels": ("pong-pixels-paper", {}),
    "qmix on pixels": ("pong-pixels", {"algo": "qmix", "network__recurrent": True}),
}
# These differ only in what the others have put through the exporter, which takes seconds.
IN_TORCH = {
    "pcrl with a leaver": users("Leaving", algo="pcrl"),
    "a previous action alone": users("Joining", network__previous_action=True),
    "spread with priors": ("spread-ep", MEMORY),
    "raw spread": ("spread-paper", {"env__fov": 0.5}),
    "central spread": ("spread", {"algo": "pcrl", "env__agents": 8}),
    "spread alone": ("spread", {"env__agents": 1}),
    "coverage per agent": ("fleet-18", {"algo": "qmix"}),
    "pong": ("pong", {}),
}


def scrambled(network):
    """Weights and scales far enough from their first values that every input counts."""
    rng, weights = np.random.default_rng(0), network.weights()
    for name, array in weights.items():
        if array.dtype == np.float32 and "running_var" not in name:
            array += 0.1 * rng.standard_normal(array.shape)
    return weights


def callers_inputs(config, task, raw, rows, policy):
    """What the export's caller would have, for each agent, and for the whole team."""
    each = {"mask": rows["mask"], "view": rows["view"], "observation": rows["observation"]}
    each["agent"] = np.broadcast_to(np.arange(rows["mask"].shape[1]), rows["alive"].shape)
    if config.env.name == "pettingzoo":
        layout = task.team.layout
        flat = np.full((*raw["alive"].shape, layout.flat_size + 1), 99, np.float32)
        np.put_along_axis(flat, layout.sources()[None], raw["observations"], -1)
        padded = raw["masks"] | ~task.team.own_actions  # which the export must rule out itself
        each |= {"observation": flat[..., :-1], "mask": padded, "alive": raw["alive"]}
        each |= {"order": rows["order"], "priors": rows["observation"][..., -2:-1]}
    elif config.env.name == "spread":
        each["true_actions"] = rows.get("true_actions")
        each["observation"] = each["observation"] if config.env.has_priors else raw["state"]
    if task.observer(1).spec.screen:
        stacks = policy._stack
        each["observation"] = stacks if config.is_central else stacks[:, None].repeat(2, 1)
    return each


@pytest.mark.parametrize("name", THROUGH_ONNX | IN_TORCH)
def test_t14_an_export_acts_as_the_policy_does(name):
    preset, changes = (THROUGH_ONNX | IN_TORCH)[name]
    config = configured(preset, network__width=16, **changes)
    task = build_task(config, ["user_envs"])
    spec = task.observer(1).spec
    weights = scrambled(build_network(config, spec))
    graph = PolicyGraph(config, task, weights)
    if name in THROUGH_ONNX:
        content = onnx_bytes(graph, {})
        assert b".py" not in content
        session = onnxruntime.InferenceSession(content)

    def run(inputs):
        inputs = {key: inputs[key].astype(one.dtype) for key, one in graph.inputs.items()}
        if name in THROUGH_ONNX:
            return session.run(None, inputs)
        with torch.no_grad():
            return [one.numpy() for one in graph(*map(torch.from_numpy, inputs.values()))]

    for batch in (1, 7):
        policy = Policy(build_network(config, spec, weights), task.observer(batch), batch)
        env, active = started(task, batch), np.ones(batch, bool)
        memories = (
            graph.inputs["memory"].zeros(spec.agents, batch) if "memory" in graph.inputs else None
        )
        for time in range(4 if config.env.name == "pettingzoo" else 3):
            raw = env.observe()
            actions, rows, q = policy.decide(raw, np.full(batch, time == 0))
            each = callers_inputs(config, task, raw, rows, policy)
            is_by_id = config.env.name != "coverage" or not config.is_central
            expected = actions if is_by_id else rows["action"]
            if "masks" in raw:
                expected = np.where(raw["masks"].any(-1), expected, -1)
            values = q.numpy()
            if "true_actions" in rows:
                values = np.take_along_axis(values, rows["true_actions"].argsort(-1), -1)
            if config.is_central:
                got, got_values = run(each)
                assert got.tolist() == expected.tolist()
                values = values[:, ::-1] if config.env.order else values
                np.testing.assert_allclose(got_values, values, atol=1e-3, rtol=1e-3)
            for agent in np.flatnonzero(rows["alive"][0]) if not config.is_central else ():
                own = {key: one[:, agent] for key, one in each.items() if key in graph.inputs}
                got, got_values, *memory = run(
                    own | {"memory": memories[agent] if memories is not None else None}
                )
                assert got.tolist() == expected[:, agent].tolist()
                np.testing.assert_allclose(got_values, values[:, agent], atol=1e-3, rtol=1e-3)
                if memory:
                    memories[agent] = memory[0]
            outcome = env.step(actions, active)
            if (outcome.terminated | outcome.truncated).any():
                break
