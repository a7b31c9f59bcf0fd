"""Losses as pure functions of tensors. A window is rows [batch, time, ...] from one world."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from common.config import LearningConfig
from common.networks.agents import AgentNetwork
from common.networks.base import TeamNetwork, Tensors, best_legal, consistent_argmax, rows_at
from common.networks.joint import JointNetwork
from common.networks.paper import PaperNetwork
from common.networks.priority import PriorityNetwork
from learner.windows import first_rows


class Loss(NamedTuple):
    per_item: Tensor  # [batch]
    td_error: Tensor  # [batch]


class Lookahead(NamedTuple):
    """The target is reward + discount * V(the window's row number `row`)."""

    reward: Tensor
    discount: Tensor
    row: Tensor


def n_step_lookahead(reward: Tensor, discount: Tensor, first: Tensor, gamma: float) -> Lookahead:
    """Sum a window [batch, n + 1] up to its end, or its episode's last observation."""
    taken = first[:, 1:].cumsum(1) == 0  # a row that a first row follows holds no step
    after = torch.where(taken, gamma * discount[:, :-1].float(), 1.0).cumprod(1)
    before = torch.nn.functional.pad(after[:, :-1], (1, 0), value=1.0)
    return Lookahead((reward[:, :-1] * before * taken).sum(1), after[:, -1], taken.sum(1))


@torch.no_grad()
def td_target(value: Callable[[Tensors], Tensor], window: Tensors, gamma: float) -> Tensor:
    ahead = n_step_lookahead(window["reward"], window["discount"], window["first"], gamma)
    row = ahead.row.unsqueeze(1)
    later = {name: rows_at(window[name], row)[:, 0] for name in ("observation", "alive", "mask")}
    return ahead.reward + ahead.discount * value(later)


def auxiliary_loss(maxima: Tensor, target: Tensor, kind: str) -> Tensor:
    """The paper's pull on the micro-steps' maxima [batch, agent]. Type 1 is its Eq. 13."""
    gaps = maxima - target.unsqueeze(1) if kind == "type1" else maxima.diff(dim=1)
    return gaps.square().sum(1)


def micro_step_gaps(maxima: Tensor) -> Tensor:
    """The paper's (max Q2 - max Q1) / max Q1, for maxima [batch, agent]; none for a team of one."""
    return ((maxima[:, 1:2] - maxima[:, :1]) / maxima[:, :1]).flatten()


def micro_step_gap(maxima: Tensor) -> Tensor:
    """The batch's median, since a max Q1 near 0 would swamp a mean."""
    return micro_step_gaps(maxima).nanmedian()


def priority_loss(
    network: PriorityNetwork, target: PriorityNetwork, window: Tensors, config: LearningConfig
) -> Loss:
    error = td_target(target.value, window, config.gamma) - network(first_rows(window))
    return Loss(error.square(), error)


def joint_loss(
    network: JointNetwork, target: JointNetwork, window: Tensors, config: LearningConfig
) -> Loss:
    def value(rows: Tensors) -> Tensor:
        judged = target.legal_values(rows)
        chooser = network.legal_values(rows) if config.double_q else judged
        return judged.gather(1, chooser.argmax(1, keepdim=True)).squeeze(1)

    taken = network(first_rows(window))
    error = td_target(value, window, config.gamma) - taken
    return Loss(error.square(), error)


def paper_loss(
    network: PaperNetwork, target: PaperNetwork, window: Tensors, config: LearningConfig
) -> Loss:
    now = first_rows(window)
    goal, q = td_target(target.value, window, config.gamma), network(now)
    error = goal - q[:, -1].gather(1, now["action"][:, -1:].long()).squeeze(1)
    auxiliary = auxiliary_loss(best_legal(q, now["mask"]), goal, config.auxiliary_loss)
    return Loss(error.square() + auxiliary, error)


def _mixed(network: AgentNetwork, window: Tensors, rows: Tensor, q: Tensor) -> Tensor:
    state = window["state" if "state" in window else "observation"]
    return network.mixer(q, rows_at(window["alive"], rows), rows_at(state, rows))


def mixing_loss(
    network: AgentNetwork, target: AgentNetwork, window: Tensors, config: LearningConfig
) -> Loss:
    """For QMIX, VDN and IQL. A window is the burn-in, the steps to train, and their lookahead."""
    batch, length = window["first"].shape
    now = torch.arange(config.burn_in, length - config.n_step, device=window["first"].device)
    now = now.expand(batch, -1)
    rewards, discounts, firsts = (
        window[name][:, config.burn_in :].unfold(1, config.n_step + 1, 1).flatten(0, 1)
        for name in ("reward", "discount", "first")
    )
    reward, discount, ahead = (
        part.view_as(now) for part in n_step_lookahead(rewards, discounts, firsts, config.gamma)
    )
    q_at, later = network.along(window, config.burn_in), now + ahead
    with torch.no_grad():
        judged = target.along(window, config.burn_in)(later)
        chooser = q_at(later) if config.double_q else judged
        best = consistent_argmax(chooser, rows_at(window["mask"], later), 0).unsqueeze(-1)
        value = _mixed(target, window, later, judged.gather(-1, best).squeeze(-1))
        goal = reward.unsqueeze(-1) + discount.unsqueeze(-1) * value
    taken = q_at(now).gather(-1, rows_at(window["action"], now).long().unsqueeze(-1)).squeeze(-1)
    error = goal - _mixed(network, window, now, taken)
    counts = (ahead > 0).unsqueeze(-1)  # an episode's last observation holds no step
    if error.shape == taken.shape:  # values are per agent, and one that has left has none
        counts = counts & rows_at(window["alive"], now)
    error = (error * counts).flatten(1)
    count = counts.flatten(1).sum(1).clamp(min=1)
    return Loss(error.square().sum(1) / count, error.abs().sum(1) / count)


LOSSES: dict[type[TeamNetwork], Callable[..., Loss]] = {
    PriorityNetwork: priority_loss,
    PaperNetwork: paper_loss,
    JointNetwork: joint_loss,
    AgentNetwork: mixing_loss,
}


def importance_weights(
    probabilities: Tensor, exponent: float, mean: Callable[[Tensor], Tensor] = torch.mean
) -> Tensor:
    weights = probabilities.pow(-exponent)
    return weights / mean(weights) if exponent else weights
