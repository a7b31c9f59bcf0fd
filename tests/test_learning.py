import copy

import numpy as np
import pytest
import torch
from helpers import configured, tensors, train_in_process, trainer_and_batch
from toys import ClockTask

from actors.policy import Policy
from common.config import LearningConfig
from learner.losses import (
    auxiliary_loss,
    importance_weights,
    micro_step_gap,
    n_step_lookahead,
    paper_loss,
)
from learner.optimizer import Adam
from learner.progress import Counters, epsilon, learning_rate


def test_n_step_targets_stop_at_the_episodes_end():
    # Three whole steps; a time limit after one; termination after two. 99 is a decoy.
    reward = torch.tensor([[1.0, 2, 4, 99], [1, 99, 99, 99], [1, 2, 99, 99]])
    discount = torch.tensor([[1, 1, 1, 0], [1, 1, 0, 1], [1, 0, 1, 1]], dtype=torch.uint8)
    first = torch.tensor([[1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]], dtype=torch.bool)
    ahead = n_step_lookahead(reward, discount, first, gamma=0.5)
    assert ahead.reward.tolist() == [3, 1, 2]
    assert ahead.discount.tolist() == [0.125, 0.5, 0]
    assert ahead.row.tolist() == [3, 1, 2]


def test_auxiliary_losses():
    maxima, target = torch.tensor([[1.0, 2, 5]]), torch.tensor([3.0])
    assert auxiliary_loss(maxima, target, "type1") == 4 + 1 + 4
    assert auxiliary_loss(maxima, target, "type2") == 1 + 9


def test_the_papers_loss_is_dqns_on_the_last_micro_step_plus_the_auxiliary():
    class Fixed:
        def __call__(self, rows):
            return torch.tensor([[[1.0, 4.0], [3.0, 2.0]]])

        def value(self, rows):
            return torch.tensor([8.0])

    window = {
        "reward": torch.tensor([[1.0, 99]]),
        "discount": torch.ones(1, 2),
        "first": torch.zeros(1, 2, dtype=torch.bool),
        "action": torch.tensor([[[0, 1], [0, 0]]]),
        "mask": torch.ones(1, 2, 2, 2, dtype=torch.bool),
    } | dict.fromkeys(["observation", "alive"], torch.zeros(1, 2))
    loss = paper_loss(Fixed(), Fixed(), window, LearningConfig(gamma=0.5))
    assert loss.td_error == 5 - 2
    assert loss.per_item == 9 + (1 + 4)


def test_the_gap_is_relative_to_the_first_maximum():
    maxima = torch.tensor([[100.0, 105, 999], [-10, -9, 999], [0.001, 1, 999]])
    assert micro_step_gap(maxima).item() == pytest.approx(0.05)  # of 0.05, -0.1 and 999


def test_the_gap_is_read_along_greedy_actions_and_only_for_the_papers_network():
    trainer, batch = trainer_and_batch("pong-paper", network__width=16)
    trainer.update(batch, 0.01)
    now = {name: batch[name][:, 0] for name in ("observation", "alive", "action")}
    now["action"] = trainer.network(now).argmax(-1)  # right for the first paddle, as Q2 needs
    first, second = trainer.network(now).amax(-1).unbind(1)
    assert trainer.readings() == {"gap": pytest.approx(((second - first) / first).median().item())}
    for preset, changes in [("pong", {}), ("table-1-paper", {"env__robots": 1})]:
        trainer, batch = trainer_and_batch(preset, network__width=16, **changes)
        trainer.update(batch, 0.01)
        assert trainer.readings() == {}


def test_importance_weights_have_mean_one():
    assert importance_weights(torch.tensor([0.01, 0.09]), 0.5).tolist() == pytest.approx([1.5, 0.5])


MIXED = ("alive", "observation")
ALGORITHMS = {
    "pcrl": {},
    "pcrl as published": {"network__kind": "paper"},
    "dqn": {"algo": "dqn"},
    "dqn as published": {"algo": "dqn", "network__kind": "paper", "learning__double_q": False},
    "qmix": {"algo": "qmix"},
    "qmix as published": {"algo": "qmix", "network__kind": "paper"},
    "recurrent vdn": {"algo": "vdn", "network__recurrent": True, "learning__sequence": 2},
    "iql": {"algo": "iql"},
}


def learned_values(kind, n_step, task):
    """The team's best Q at each of an episode's steps."""
    config = configured(
        **ALGORITHMS[kind],
        network__width=32,
        learning__gamma=0.9,
        learning__n_step=n_step,
        learning__rate=0.01,
        learning__tau=0.2,
        learning__batch_size=32,
        explore__start=1,
        replay__warm_up=100,
        actor__worlds=8,
    )
    network = train_in_process(config, task, 700)
    policy, values = Policy(network, task.observer(1), 1), []
    for step in np.arange(5)[:, None]:
        _, rows, q = policy.decide({"step": step}, step == 0)
        best, rows = q.amax(2), tensors(rows)
        with torch.no_grad():
            team = best if config.is_central else network.mixer(best, *map(rows.get, MIXED))
        values.append(team[0, -1].item())
    return values


@pytest.mark.parametrize("kind", ALGORITHMS)
@pytest.mark.parametrize("n_step", [1, 3])
class TestT7:
    def test_a_time_limit_is_no_end(self, kind, n_step):
        values = learned_values(kind, n_step, ClockTask(terminates=False, sees_time=False))
        assert values == pytest.approx([10] * 5, abs=0.2)

    def test_termination_is(self, kind, n_step):
        values = learned_values(kind, n_step, ClockTask(terminates=True))
        assert values == pytest.approx([4.0951, 3.439, 2.71, 1.9, 1], abs=0.1)


def test_the_target_moves_by_tau():
    trainer, batch = trainer_and_batch(learning__tau=0.25)
    before = trainer.save()["network"]
    trainer.update(batch, 0.1)
    after = trainer.save()
    for name, old in before.items():
        expected = 0.75 * old + 0.25 * after["network"][name]
        np.testing.assert_allclose(after["target"][name], expected, atol=1e-6)
    assert any((old != after["network"][name]).any() for name, old in before.items())


@pytest.mark.parametrize("max_norm", [0, 0.01])
def test_our_adam_is_torchs(max_norm):
    theirs = torch.nn.Conv2d(3, 2, 2)
    ours = copy.deepcopy(theirs).to(memory_format=torch.channels_last)
    optimizer, reference = Adam(ours, max_norm), torch.optim.Adam(theirs.parameters(), 0.1)

    def loss(layer, inputs):  # its gradient is laid out like `inputs`, and not like the weights
        return ((inputs * layer.weight).sum() + layer.bias).square().sum()

    for inputs in torch.randn(3, 2, 3, 2, 2, generator=torch.Generator().manual_seed(0)):
        optimizer.minimize(loss(ours, inputs), 0.1)
        reference.zero_grad()
        loss(theirs, inputs).backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), max_norm or torch.inf)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=1e-4, rtol=0)


def test_a_gradient_that_two_parameters_share_is_clipped_once():
    biases = torch.nn.ParameterList(torch.zeros(2) for _ in range(2))
    optimizer = Adam(biases, max_gradient_norm=1)
    optimizer.minimize(((biases[0] + biases[1]) * torch.full((2,), 5.0)).sum(), 0.1)
    state = optimizer.save()  # four gradients of 5 have norm 10, and Adam keeps a tenth of each
    np.testing.assert_allclose([state["0:exp_avg"], state["1:exp_avg"]], 0.05, rtol=1e-5)


def test_a_restored_trainer_goes_on_exactly():
    trainer, batch = trainer_and_batch()
    other, _ = trainer_and_batch(seed=1)
    trainer.update(batch, 0.01)
    other.restore(trainer.save())
    for each in (trainer, other):
        each.update(batch, 0.01)
    np.testing.assert_equal(other.save(), trainer.save())


def test_schedules():
    config = configured(explore__start=0.5, explore__end=0.1, learning__rate=0.01)
    assert epsilon(config, Counters(progress=0.25)) == pytest.approx(0.4)
    assert learning_rate(config, 1) == pytest.approx(0.0002)
    paper = configured("fleet-18-paper")
    assert epsilon(paper, Counters(episodes=10_000)) == pytest.approx(0.4493, abs=1e-4)
    assert epsilon(paper, Counters(episodes=10**6)) == 0.01
