"""Where the learner computes, and on a GPU, how batches get there and updates are launched."""

from collections.abc import Callable

import torch
from torch import Tensor

from common.errors import InputError
from common.networks.base import Tensors
from common.specs import Arrays
from learner.ranks import Rank

Update = Callable[[Tensors], tuple[Tensor, ...]]


def choose_device(name: str, rank: Rank | None = None) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda":
        index, count = device.index, torch.cuda.device_count()
        if index is None:
            index = rank.local if rank else 0
        if index >= count:
            whose = f", too few for local rank {index}" if index and device.index is None else ""
            raise InputError(f"--device {name}: torch sees {count} CUDA devices{whose}")
        torch.cuda.set_device(index)  # streams and graphs belong to the current device
    return device


def device_name(device: torch.device) -> str:
    """As a measurement names it. On a CPU, those run on one thread."""
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "one CPU core"


def has_bfloat16(device: torch.device) -> bool:
    """In hardware; emulation would be slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return torch.cpu._is_avx512_bf16_supported()


def upload(arrays: Arrays, device: torch.device) -> Tensors:
    """Returns when the copy is done. On the CPU there is none."""
    return {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}


class PinnedUpload:
    """Copies on a stream of its own, while the GPU is still busy with earlier updates."""

    def __init__(self) -> None:
        self._stream = torch.cuda.Stream()

    def __call__(self, arrays: Arrays, device: torch.device) -> Tensors:
        with torch.cuda.stream(self._stream):
            # torch reuses a pinned block only once the copy from it has ended.
            tensors = {
                name: torch.from_numpy(array).pin_memory().to(device, non_blocking=True)
                for name, array in arrays.items()
            }
        updates = torch.cuda.current_stream()
        updates.wait_stream(self._stream)
        for tensor in tensors.values():
            tensor.record_stream(updates)  # or the next upload could get its memory too soon
        return tensors


class GraphedUpdate:
    """Records an update's kernels once, and then launches them all with one call.

    The update must take batches of one shape, keep all that changes in tensors on the GPU, and
    never read a value back.
    """

    # Ordinary updates, in which cuBLAS and cuDNN set up what a recording cannot.
    _WARM_UP = 3

    def __init__(self, update: Update) -> None:
        self._update = update
        self._stream, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        self._calls = 0
        self._inputs: Tensors = {}
        self._outputs: tuple[Tensor, ...] = ()

    def __call__(self, batch: Tensors) -> tuple[Tensor, ...]:
        if not self._inputs:
            self._inputs = {name: torch.empty_like(column) for name, column in batch.items()}
        for name, column in self._inputs.items():
            column.copy_(batch[name])
        if self._calls < self._WARM_UP:
            self._run_on_own_stream()
        else:
            if self._calls == self._WARM_UP:  # a recording computes nothing
                with torch.cuda.graph(self._graph, stream=self._stream):
                    self._outputs = self._update(self._inputs)
            self._graph.replay()
        self._calls += 1
        return tuple(output.clone() for output in self._outputs)  # the next replay overwrites them

    def _run_on_own_stream(self) -> None:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self._outputs = self._update(self._inputs)
        torch.cuda.current_stream().wait_stream(self._stream)
