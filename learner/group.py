"""The learners that train one network together, each on batches of its own."""

import contextlib
import os
import time
import uuid
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any, NamedTuple

import msgpack
import torch
from torch import Tensor, nn
from torch import distributed as dist

from common.errors import RunError
from common.process import Stop
from common.wire import Message, decode, encode
from learner.optimizer import gradients
from learner.ranks import Rank


class Stance(NamedTuple):
    """What one learner says before a round of updates. Each field's maximum holds for all."""

    status: float  # of a signal that asks it to stop
    finished: float
    lacks_samples: float
    rate: float


class Group:
    """A learner that is alone."""

    size = 1

    def agree(self, stance: Stance) -> Stance:
        return stance

    def mean(self, values: Tensor) -> Tensor:
        """Of every learner's values."""
        return values.mean()

    def joined(self, rows: Tensor) -> Tensor:
        """Every learner's rows, one after another."""
        return rows

    def synchronized(self, network: nn.Module, loss: Callable[..., Any]) -> Callable[..., Any]:
        """Call this in place of `loss`, which uses the network."""
        return loss

    def gradients(self, loss: Tensor, parameters: list[Tensor]) -> list[Tensor]:
        return gradients(loss, parameters)


ALONE = Group()


@contextlib.contextmanager
def _in_contact() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise RunError(f"the exchange with the other learners failed: {error!s:.300}") from None


class _Objective(nn.Module):
    """DistributedDataParallel watches one `forward`, and a loss calls several methods."""

    def __init__(self, network: nn.Module, loss: Callable[..., Any]) -> None:
        super().__init__()
        self.network, self._loss = network, loss

    def forward(self, *arguments: Any) -> Any:
        return self._loss(*arguments)


class DistributedGroup(Group):
    """Every learner must make the same calls in the same order."""

    def __init__(self, device: torch.device, patience_seconds: float) -> None:
        """Make it inside `connected`."""
        self.size, timeout = dist.get_world_size(), timedelta(seconds=patience_seconds)
        with _in_contact():
            dist.barrier()  # start-up may take longer than a round
            self._on_cpu = self._on_device = dist.new_group(backend="gloo", timeout=timeout)
            if device.type == "cuda":
                self._on_device = dist.new_group(backend="nccl", timeout=timeout)

    @_in_contact()
    def agree(self, stance: Stance) -> Stance:
        numbers = torch.tensor(stance, dtype=torch.float64)
        dist.all_reduce(numbers, dist.ReduceOp.MAX, self._on_cpu)
        return Stance(*numbers.tolist())

    @_in_contact()
    def mean(self, values: Tensor) -> Tensor:
        share = values.mean() / self.size
        dist.all_reduce(share, group=self._on_device)
        return share

    @_in_contact()
    def joined(self, rows: Tensor) -> Tensor:
        raw = rows.contiguous().view(torch.uint8)  # the backends lack some dtypes
        parts = [torch.empty_like(raw) for _ in range(self.size)]
        dist.all_gather(parts, raw, self._on_device)
        return torch.cat(parts).view(rows.dtype)

    @_in_contact()
    def synchronized(self, network: nn.Module, loss: Callable[..., Any]) -> Callable[..., Any]:
        return nn.parallel.DistributedDataParallel(
            _Objective(network, loss),
            process_group=self._on_device,
            static_graph=True,  # which may leave parameters unused
        )

    @_in_contact()
    def gradients(self, loss: Tensor, parameters: list[Tensor]) -> list[Tensor]:
        for weights in parameters:
            weights.grad = None
        loss.backward()
        return [torch.zeros_like(one) if one.grad is None else one.grad for one in parameters]


def _fresh_store(rank: Rank, stop: Stop) -> dist.Store:
    """torchrun keeps its store through a restart, with the addresses of learners that are gone.
    So each follower asks, under a new name, for the prefix that the leader has drawn."""
    store, name = next(dist.rendezvous("env://"))[0], uuid.uuid4().hex
    if rank.number:
        store.set(f"pcrl/asks/{rank.number}", name)
        name = store.get(f"pcrl/told/{name}").decode()
        store.add(f"pcrl/joined/{name}", 1)
    while not rank.number and store.add(f"pcrl/joined/{name}", 0) < rank.learners - 1:
        for ask in (f"pcrl/asks/{follower}" for follower in range(1, rank.learners)):
            if store.check([ask]):
                store.set(f"pcrl/told/{store.get(ask).decode()}", name)
        if stop.status:
            raise SystemExit(stop.status)
        time.sleep(0.05)
    return dist.PrefixStore(name, store)


@contextlib.contextmanager
def connected(rank: Rank, stop: Stop | None = None) -> Iterator[None]:
    if not rank.spans_machines:  # these sockets have no authentication
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
        os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
    with _in_contact():
        store = _fresh_store(rank, stop or Stop())
        dist.init_process_group("gloo", store=store, rank=rank.number, world_size=rank.learners)
    try:
        yield
    finally:
        dist.destroy_process_group()


@_in_contact()
def from_leader(message: Message | None = None) -> Message:
    """Rank 0 gives the message, and every rank gets it. torch's own way would use pickle."""
    content = bytearray(msgpack.packb(list(map(bytes, encode(message)))) if message else b"")
    size = torch.tensor(len(content))
    dist.broadcast(size, 0)
    content = content or bytearray(int(size))
    dist.broadcast(torch.frombuffer(content, dtype=torch.uint8), 0)
    return message or decode(msgpack.unpackb(content))
