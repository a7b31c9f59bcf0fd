import itertools

import numpy as np
import pytest
import torch
from helpers import configured, started, tensors
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from toys import ClockObserver, ClockTask

from actors.collection import Collector
from actors.exploration import Exploration
from actors.policy import Policy
from actors.tasks import build_task
from common.config import ExploreConfig, NetworkConfig
from common.networks import build_network
from common.networks.base import TeamNetwork, consistent_argmax
from common.specs import ArraySpec, InputSpec
from replay.plan import STARTS


def collector(task, network=None, **changes):
    config = configured(actor__worlds=2, **changes)
    network = network or build_network(config, task.observer(1).spec)
    return Collector(config, task, network, np.random.default_rng(0))


def test_consistent_argmax_takes_the_first_legal_action_near_the_best():
    q = torch.tensor([[5.1, 5.32, 5.2, 5.32], [5.31, 5.0, 5.32, 5.0], [9.0, 1.0, 2.0, 1.99]])
    mask = torch.tensor([[1, 1, 1, 1], [1, 1, 1, 1], [0, 1, 1, 1]], dtype=torch.bool)
    assert consistent_argmax(q, mask, 0.05).tolist() == [1, 0, 2]
    assert consistent_argmax(q, mask, 0.0).tolist() == [1, 2, 2]


class PayoffObserver:
    def __init__(self, agents, actions):
        self.spec = InputSpec(agents, actions, ArraySpec("uint8", (0,)), ArraySpec("uint8", (0,)))

    def observe(self, raw, first):
        order = np.arange(self.spec.agents)[None]
        return {"order": order, "alive": np.ones(order.shape, bool)}

    def look(self, turn, actions):
        return self.spec.view.zeros(1), np.ones((1, self.spec.actions), bool)


class ExactValues(TeamNetwork):
    """Q_i[a] is the best payoff that the later agents can still reach, give or take `noise`."""

    def __init__(self, spec, payoffs, noise):
        super().__init__(spec, NetworkConfig(tie_tolerance=0.45))
        self.payoffs, self.noise = torch.tensor(payoffs), noise

    def decide(self, inputs, turns):
        rest = self.payoffs
        for turn in range(self.payoffs.ndim):
            turns.look(turn)
            q = rest.reshape(1, self.actions, -1).amax(-1) + self.noise()
            rest = rest[turns.pick(turn, q).item()]
        return inputs["memory"]


@given(st.data(), st.integers(1, 4), st.integers(2, 4), st.sampled_from([0, 0.2]))
def test_micro_steps_on_exact_values_give_the_smallest_optimum(data, agents, actions, error):
    payoffs = data.draw(
        arrays(int, (actions,) * agents, elements=st.integers(0, 3), fill=st.nothing())
    )
    observer, rng = PayoffObserver(agents, actions), np.random.default_rng(0)
    network = ExactValues(
        observer.spec, payoffs, lambda: torch.tensor(rng.uniform(-error, error, actions))
    )
    chosen = Policy(network, observer, 1).act({}, np.array([True]))
    optima = [
        a for a in itertools.product(range(actions), repeat=agents) if payoffs[a] == payoffs.max()
    ]
    assert tuple(chosen[0]) == min(optima)


@pytest.mark.parametrize("preset", ["fleet-18", "fleet-18-paper"])
def test_the_learner_sees_the_values_that_the_actor_acted_on(preset):
    config = configured(preset, network__width=32)
    task = build_task(config)
    network = build_network(config, task.observer(1).spec)
    explore = Exploration(ExploreConfig(start=0.5), 6, np.random.default_rng(0))
    policy = Policy(network, task.observer(6), 6)
    _, rows, q = policy.decide(started(task, 6).observe(), np.ones(6, bool), explore)
    rows = tensors(rows)
    if preset == "fleet-18-paper":
        torch.testing.assert_close(network(rows), q)
        return
    taken = q.gather(2, rows["action"].long().unsqueeze(2)).squeeze(2)
    maxima = q.masked_fill(~rows["mask"], -torch.inf).amax(2)
    torch.testing.assert_close(network(rows), taken[:, -1])
    torch.testing.assert_close(maxima[:, 0], network.value(rows))
    torch.testing.assert_close(maxima[:, 1:], taken[:, :-1])
    assert (taken[:, -1] < maxima[:, 0]).any()


def test_the_default_network_carries_an_early_view_to_a_later_micro_step():
    config = configured()
    task = build_task(config)
    network = build_network(config, task.observer(1).spec)
    policy = Policy(network, task.observer(1), 1)
    _, rows, q = policy.decide(started(task).observe(), np.array([True]))
    rows = tensors(rows)
    rows["view"] = (rows["view"] / 256).requires_grad_()
    # Only turn 4 has a choice, and so a regret.
    rows["mask"] = torch.eye(4, dtype=torch.bool)[rows["action"].long()]
    rows["mask"][0, 4] = True
    rows["action"][0, 4] = q[0, 4].argmin()
    (influence,) = torch.autograd.grad(network(rows), rows["view"])
    assert influence[0].any(1).tolist() == [True] * 5 + [False] * 13


def test_epsilon_is_a_ladder_per_micro_step_or_per_team():
    config = ExploreConfig(start=0.8, ladder=0.25)
    draws = Exploration(config, 3, np.random.default_rng(0)).draw(20000)
    assert draws.mean(1) == pytest.approx([0.8, 0.4, 0.2], abs=0.015)
    config = ExploreConfig(start=0.5, ladder=1, unit="team")
    draws = Exploration(config, 200, np.random.default_rng(0)).draw(5)
    assert set(draws.sum(1)) == {0, 5}


@pytest.mark.parametrize("terminates", [False, True])
def test_chunks_overlap_and_give_the_last_observation_its_own_row(terminates):
    source = collector(ClockTask(2, terminates), actor__chunk_steps=4, learning__n_step=2)
    (one, tallies), (two, _) = source.collect(), source.collect()
    assert one["observation"][0, :, 0].argmax(1).tolist() == [0, 1, 2, 0, 1, 2]
    assert two["observation"][0, :, 0].argmax(1).tolist() == [1, 2, 0, 1, 2, 0]
    assert one["first"][0].tolist() == [True, False, False] * 2
    assert one["reward"][0].tolist() == [1, 1, 0] * 2
    assert one["discount"][0].tolist() == [1, not terminates, 1] * 2
    assert one[STARTS][0].tolist() == [True, True, False, True]
    assert two[STARTS][0].tolist() == [True, False, True, True]
    assert tallies == {"episodes": 4, "returns": 8}


def test_rewards_can_be_shifted_and_scaled_and_a_time_limit_can_end_an_episode():
    changes = {"learning__reward_offset": 2, "learning__reward_scale": 0.5}
    chunks, tallies = collector(
        ClockTask(2), learning__bootstrap_time_limit=False, **changes
    ).collect()
    assert chunks["reward"][0, :2].tolist() == [1.5, 1.5]
    assert chunks["discount"][0, :2].tolist() == [1, 0]
    assert tallies["returns"] == 2 * tallies["episodes"]


class LeavingObserver(ClockObserver):
    """Agent 1 goes first and may not take action 0; it leaves after two steps."""

    def observe(self, raw, first):
        inputs = super().observe(raw, first)
        inputs["order"] = inputs["order"][:, ::-1].copy()
        inputs["alive"][:, 0] = raw["step"] < 2
        return inputs

    def look(self, turn, actions):
        view, mask = super().look(turn, actions)
        mask[:, 0] = turn != 0
        return view, mask


@pytest.mark.parametrize("epsilon", [0, 1])
def test_masks_and_agents_that_leave(epsilon):
    task = ClockTask(observer=LeavingObserver)
    network = build_network(configured(), task.observer(1).spec)
    chunks, _ = collector(task, network, explore__start=epsilon, explore__ladder=1).collect()
    sent = np.stack(task.last_environment.actions, axis=1)
    assert ((sent[:, :, 1] > 0) == chunks["alive"][:, :, 0]).all()

    rows = tensors({name: rows[:, 3] for name, rows in chunks.items()})
    before = network(rows)
    rows["observation"][:, 0] = 7
    assert before.isfinite().all()
    torch.testing.assert_close(network(rows), before)


class CountingNetwork(TeamNetwork):
    """Per-agent memory from step to step, as a recurrent agent network would have."""

    memory_spec = ArraySpec("float32", (2, 1))

    def decide(self, inputs, turns):
        for turn in range(2):
            turns.pick(turn, turns.look(turn)[1].float())
        return inputs["memory"] + 1


def test_rows_store_the_memory_before_each_step():
    task = ClockTask(3)
    chunks, _ = collector(task, CountingNetwork(task.observer(1).spec, NetworkConfig())).collect()
    assert chunks["memory"][0, :, 1, 0].tolist() == [0, 1, 2, 3, 0, 1, 2, 3, 0]
