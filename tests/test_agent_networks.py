"""QMIX, VDN and IQL: the shared agent network, the mixers and their loss."""

import numpy as np
import pytest
import torch
from helpers import configured, started, tensors, train_in_process

from actors.actor import Actor
from actors.episodes import evaluation_seeds
from actors.evaluation import Evaluation, trained_player
from actors.exploration import Exploration
from actors.tasks import build_task
from common.config import ExploreConfig, LearningConfig
from common.networks import build_network
from common.networks.base import rows_at
from common.networks.mixers import Additive, Independent, Monotonic, PublishedMonotonic
from learner.losses import mixing_loss
from replay.plan import STARTS


@pytest.mark.parametrize("build", [lambda: Monotonic(5, 8), lambda: PublishedMonotonic(4, 5, 8)])
def test_a_mixer_is_monotonic_reads_the_state_and_leaves_out_the_absent(build):
    torch.manual_seed(0)
    mixer, state = build(), 3 * torch.randn(500, 4, 5)
    q = (3 * torch.randn(500, 4)).requires_grad_()
    alive = torch.tensor([True, True, False, True]).expand(500, 4)
    (slopes,) = torch.autograd.grad(mixer(q, alive, state).sum(), q)
    assert (slopes[alive] > 0).all()
    assert not slopes[~alive].any()
    (elsewhere,) = torch.autograd.grad(mixer(q, alive, -state).sum(), q)
    assert not torch.allclose(slopes, elsewhere)


class Fixed:
    """Gives the values [time, agent, action] that it was made with."""

    def __init__(self, q, mixer):
        self.q, self.mixer = torch.tensor([q], dtype=torch.float32), mixer

    def along(self, window, burn_in):
        return lambda rows: rows_at(self.q, rows)


def window(rewards, first=()):
    length = len(rewards)
    return {
        "reward": torch.tensor([rewards]),
        "discount": torch.ones(1, length),
        "first": torch.tensor([[time in first for time in range(length)]]),
        "action": torch.tensor([0, 1]).expand(1, length, 2),
        "mask": torch.ones(1, length, 2, 2, dtype=torch.bool),
        "alive": torch.ones(1, length, 2, dtype=torch.bool),
        "observation": torch.zeros(1, length, 2, 1),
    }


ONLINE = [[[1, 99], [99, 2]], [[5, 0], [0, 5]]]
TARGET = [[[99, 99], [99, 99]], [[2, 8], [6, 4]]]


@pytest.mark.parametrize(
    ("mixer", "double_q", "loss"),
    [
        (Additive(), False, (1 + (8 + 6) / 2 - 3) ** 2),
        (Additive(), True, (1 + (2 + 4) / 2 - 3) ** 2),
        (Independent(), False, ((1 + 8 / 2 - 1) ** 2 + (1 + 6 / 2 - 2) ** 2) / 2),
    ],
)
def test_the_loss_by_hand(mixer, double_q, loss):
    config = LearningConfig(gamma=0.5, double_q=double_q)
    networks = Fixed(ONLINE, mixer), Fixed(TARGET, mixer)
    assert mixing_loss(*networks, window([1.0, 99]), config).per_item == loss


@pytest.mark.parametrize("mixer", [Additive(), Independent()])
def test_no_target_uses_a_masked_action_or_an_absent_agent(mixer):
    rows = window([1.0, 99])
    rows["mask"][0, 1, 0, 1] = rows["alive"][0, :, 1] = False
    config = LearningConfig(gamma=0.5, double_q=False)
    loss = mixing_loss(Fixed(ONLINE, mixer), Fixed(TARGET, mixer), rows, config)
    assert loss.td_error == 1 + 2 / 2 - 1


def test_a_sequence_skips_its_burn_in_and_goes_on_into_the_next_episode():
    # Row 0 is burn-in, row 2 an episode's last observation, and rows 4 and 5 lookahead.
    values = [[[value, value]] * 2 for value in (99, 1, 2, 3, 99, 4)]
    network = Fixed(values, Additive())
    config = LearningConfig(gamma=0.5, n_step=2, burn_in=1)
    loss = mixing_loss(network, network, window([99, 3.0, 99, 1, 2, 99], first=[3]), config)
    errors = 3 + 4 / 2 - 2, 1 + 2 / 2 + 8 / 4 - 6
    assert loss.per_item == (errors[0] ** 2 + errors[1] ** 2) / 2
    assert loss.td_error == (3 + 2) / 2


@pytest.mark.parametrize("preset", ["spread-ep", "spread-ep-paper"])
@pytest.mark.parametrize("recurrent", [False, True])
def test_a_window_gives_the_values_that_the_actor_acted_on(preset, recurrent):
    config = configured(
        preset,
        network__recurrent=recurrent,
        network__previous_action=True,
        env__time_limit=4,
        actor__worlds=2,
        actor__chunk_steps=7,
        learning__sequence=1,
        explore__start=0,
        explore__tie_tolerance=0,
    )
    task = build_task(config)
    collector = Actor(config, task, key=0).collector
    collector.collect()
    rows = tensors(collector.collect()[0])  # begins within an episode, and holds the next start
    assert rows["first"][0].tolist()[:4] == [False, False, False, True]
    network = build_network(config, task.observer(1).spec)
    q = network.along(rows, 0)(torch.arange(7).expand(2, 7))
    assert q.argmax(-1).tolist() == rows["action"][:, :7].tolist()
    for time in range(7):
        alone = network.along({name: r[:, time:] for name, r in rows.items()}, 0)
        torch.testing.assert_close(alone(torch.zeros(2, 1, dtype=int))[:, 0], q[:, time])


def test_the_previous_action_is_shown_in_the_present_frame():
    config = configured("spread", network__previous_action=True)
    task = build_task(config)
    env, policy = started(task), trained_player(config, task, None)(1)
    explore = Exploration(ExploreConfig(start=1), 1, np.random.default_rng(0))
    before = policy.decide(env.observe(), np.array([True]), explore)
    assert not before.rows["previous_action"].any()
    env.positions *= -1  # mirrors every agent's frame
    env.landmarks *= -1
    rows = policy.decide(env.observe(), np.array([False])).rows
    assert rows["true_actions"][rows["previous_action"]].tolist() == before.actions[0].tolist()
    assert (rows["previous_action"].argmax(-1) != before.rows["action"]).any()


def test_with_burn_in_every_step_is_still_trained_once():
    config = configured(
        "spread",
        network__recurrent=True,
        learning__burn_in=3,
        learning__sequence=1,
        env__time_limit=4,
        actor__chunk_steps=10,
    )
    chunks, _ = Actor(config, build_task(config), key=0).collector.collect()
    trained_steps = (np.flatnonzero(chunks[STARTS][0]) + 3) % 5
    assert np.bincount(trained_steps).tolist() == [2, 2, 2, 2]


@pytest.mark.parametrize(("burn_in", "reached"), [(0, [1, 1, 1, 1, 0]), (2, [0, 0, 1, 1, 0])])
def test_gradients_flow_back_through_time_as_far_as_the_burn_in(burn_in, reached):
    config = configured("spread", network__recurrent=True, actor__worlds=1)
    task = build_task(config)
    rows = tensors(Actor(config, task, key=0).collector.collect()[0])
    rows["observation"].requires_grad_()
    q = build_network(config, task.observer(1).spec).along(rows, burn_in)(torch.tensor([[3]]))
    (influence,) = torch.autograd.grad(q[0, 0, 1].sum(), rows["observation"])
    assert influence[0, :5, 1].any(1).tolist() == reached
    assert not influence[0, :, [0, 2]].any()


def test_on_coverage_no_robot_sees_anothers_choice():
    config = configured(algo="qmix")
    task = build_task(config)
    raw, seen = started(task).observe(), []
    for move in range(4):
        observer = task.observer(1)
        inputs = observer.observe(raw, np.array([True]))
        masks = [observer.look(turn, np.full((1, 18), move))[1] for turn in range(18)]
        seen.append((inputs, masks))
    np.testing.assert_equal(seen[1:], [seen[0]] * 3)
    assert inputs["order"].tolist() == [list(range(18))]


def mean_return(config, weights):
    task = build_task(config)
    player = trained_player(config, task, weights)
    return Evaluation(task, player, evaluation_seeds(200, 0)).finish()["return_mean"]


@pytest.mark.parametrize(
    ("preset", "changes", "least"),
    [
        ("spread", {}, -10.5),
        ("spread", {"algo": "pcrl"}, -14),
        ("spread-ep", {"algo": "iql", "network__recurrent": True, "learning__burn_in": 1}, -12),
        ("table-1", {"algo": "qmix"}, 5),
    ],
)
def test_it_really_learns(preset, changes, least):
    config = configured(preset, network__width=64, learning__batch_size=128, **changes)
    weights = train_in_process(config, build_task(config), 900).weights()
    assert mean_return(config, None) < least <= mean_return(config, weights)
