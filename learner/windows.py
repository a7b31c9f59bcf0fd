"""Views of a batch of replay windows [batch, time, ...]."""

import torch

from common.networks.base import Tensors, rows_at


def with_frame_stacks(window: Tensors, history: int) -> Tensors:
    """Drops the first `history` rows, and gives each other row the frames that the policy had:
    the latest, oldest first, with an episode's first standing in for those before it."""
    first = window["first"]
    time = torch.arange(first.shape[1], device=first.device)
    began = (time * first).cummax(1).values[:, history:]
    rows = time.unfold(0, history + 1, 1).maximum(began.unsqueeze(-1))
    stacks = rows_at(window["observation"], rows.flatten(1)).unflatten(1, rows.shape[1:])
    return {name: column[:, history:] for name, column in window.items()} | {"observation": stacks}


def first_rows(window: Tensors) -> Tensors:
    return {name: rows[:, 0] for name, rows in window.items()}
