"""The joint-action DQN."""

import numpy as np
import pytest
import torch
from helpers import configured, pcrl, started, tensors, train_in_process
from toys import ClockObserver

from actors.episodes import evaluation_seeds
from actors.evaluation import Evaluation, trained_player
from actors.exploration import Exploration
from actors.policy import Policy
from actors.tasks import build_task
from common.config import LearningConfig
from common.errors import InputError
from common.joint_size import check_training_fits
from common.networks import build_network
from common.process import usable_memory
from learner.losses import joint_loss

NOW = {"step": np.zeros(1, int)}, np.ones(1, bool)


def with_values(*values):
    """Two agents with three actions, whose joint actions have these values in any state."""
    config = configured(algo="dqn", network__kind="paper", network__width=8)
    network = build_network(config, ClockObserver(1, True).spec).requires_grad_(False)
    network.head.weight.zero_()
    network.head.bias.copy_(torch.tensor(values))
    return network


class SecondMayNotTakeZero(ClockObserver):
    def look(self, turn, actions):
        view, mask = super().look(turn, actions)
        mask[:, 0] = turn == 0
        return view, mask


@pytest.mark.parametrize(
    ("observer", "actions", "q"),
    [
        (ClockObserver, [1, 0], [[3, 9, 9], [9, 4, 5]]),  # the first of two equal joint actions
        (SecondMayNotTakeZero, [2, 1], [[3, 5, 9], [-np.inf, 9, 0]]),
    ],
)
def test_the_first_best_legal_joint_action_is_taken(observer, actions, q):
    network = with_values(1, 2, 3, 9, 4, 5, 6, 9, 0)
    decision = Policy(network, observer(1, True), 1).decide(*NOW)
    assert (decision.actions[0].tolist(), decision.q[0].tolist()) == (actions, q)
    assert network(tensors(decision.rows)) == 9


@pytest.mark.parametrize(("double_q", "later"), [(True, 20), (False, 40)])
def test_the_loss_is_dqns_over_legal_joint_actions(double_q, later):
    online = with_values(99, 2, 3, 0, 4, 8, 0, 7, 0)
    target = with_values(99, 40, 0, 0, 0, 20, 0, 0, 0)
    window = {
        "observation": torch.zeros(1, 2, 2, 2),
        "alive": torch.ones(1, 2, 2, dtype=torch.bool),
        "mask": torch.tensor([[1, 1, 1], [0, 1, 1]], dtype=torch.bool).expand(1, 2, 2, 3),
        "action": torch.tensor([[[2, 1], [0, 0]]], dtype=torch.int16),
        "reward": torch.tensor([[1.0, 99]]),
        "discount": torch.ones(1, 2),
        "first": torch.zeros(1, 2, dtype=torch.bool),
    }
    loss = joint_loss(online, target, window, LearningConfig(gamma=0.5, double_q=double_q))
    assert loss.td_error == 1 + later / 2 - 7


@pytest.mark.parametrize("epsilon", [0, 1])
def test_under_the_guide_no_masked_move_is_taken(epsilon):
    config = configured("open-10", algo="dqn", env__robots=3, explore__start=epsilon)
    task, rng = build_task(config), np.random.default_rng(0)
    env, policy = started(task, 8), trained_player(config, task, None)(8)
    for step in range(20):
        explore = Exploration(config.explore, 8, rng)
        actions, rows, _ = policy.decide(env.observe(), np.full(8, step == 0), explore)
        assert np.take_along_axis(rows["mask"], rows["action"][..., None], -1).all()
        assert not rows["mask"].all()
        env.step(actions, np.ones(8, bool))


def test_it_learns_the_papers_example():
    config = configured("table-1", algo="dqn", replay__warm_up=500, actor__worlds=16)
    task = build_task(config)
    player = trained_player(config, task, train_in_process(config, task, 1500).weights())
    assert Evaluation(task, player, evaluation_seeds(1, 0)).finish()["steps_mean"] == 4


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("fleet-18", "4^18 = 68,719,476,736 joint actions take 33,024.0 GiB"),
        ("open-10-paper --env.robots 12", "4^12 = 16,777,216 joint actions take 64.1 GiB"),
        ("open-10 --env.robots 1024", "4^1024 = 3.23e+616"),
    ],
)
def test_a_team_that_is_too_large_is_refused_before_anything_is_made(arguments, words, tmp_path):
    result = pcrl("train", *arguments.split(), "--algo", "dqn", cwd=tmp_path)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert words in result.stderr
    assert not list(tmp_path.iterdir())


def test_so_is_one_that_this_machine_cannot_train(tmp_path):
    config = configured("open-10", algo="dqn", env__robots=9)
    spec = build_task(config).observer(1).spec
    (tmp_path / "memory.max").write_text(f"{2 << 30}\n")
    with pytest.raises(InputError, match=r"262,144 joint .* to train, and this machine has 2\.0"):
        check_training_fits(config, spec, 1, usable_memory(tmp_path))
    check_training_fits(config, spec, 1, 8 << 30)
