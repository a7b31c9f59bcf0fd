"""The learner's GPU path. The tests that need no GPU check what a CUDA graph asks of an update."""

import contextlib
from unittest import mock

import numpy as np
import pytest
import torch
from helpers import config_and_samples, journal, needs_cuda, succeed
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from common.config_files import PRESETS
from learner import command
from learner.devices import GraphedUpdate, choose_device
from learner.trainer import Trainer
from replay.plan import KEYS
from replay.table import Table

NETWORKS = {preset: (preset, {}) for preset in PRESETS if not preset.startswith(("open", "table"))}
NETWORKS |= {
    "pettingzoo": ("pettingzoo", {"env__factory": "user_envs:Stateful"}),
    "unequal agents": ("pettingzoo", {"env__factory": "user_envs:Unequal", "algo": "pcrl"}),
    "pictures": ("pettingzoo", {"env__factory": "user_envs:Pictures"}),
    "dqn": ("table-1", {"algo": "dqn"}),
    "dqn on pixels": ("pong-pixels-paper", {"algo": "dqn"}),
    "recurrent qmix on pixels": ("pong-pixels", {"algo": "qmix", "network__recurrent": True}),
    "iql": ("spread", {"algo": "iql"}),
}
each_network = pytest.mark.parametrize("name", NETWORKS)


def small(name, **more):
    preset, changes = NETWORKS[name]
    return config_and_samples(preset, network__width=16, **changes, **more)


def train(trainer, samples):
    """Eight updates, each with another batch and rate. The errors are read only at the end."""
    results = []
    for update in range(8):
        batch = {name: np.roll(column, 4 * update, 0)[:8] for name, column in samples.items()}
        results.append(trainer.update(trainer.upload(batch), 1e-3 / (1 + update)))
    return torch.stack([errors for _, errors in results]).cpu()


class Recording(TorchDispatchMode):
    """A CUDA graph's stand-in: it keeps operations with their arguments, and repeats them
    without the Python that made them. Recording changes no tensor that was there before."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        self.calls.append((operation, args, kwargs or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        fresh = {}

        def current(value):
            return fresh.get(id(value), value)

        for operation, args, kwargs, recorded in self.calls:
            args, kwargs = tree_map(current, (args, kwargs))
            results = zip(
                tree_leaves(recorded), tree_leaves(operation(*args, **kwargs)), strict=True
            )
            fresh |= {id(old): new for old, new in results if torch.is_tensor(old)}
        for output in self.outputs:
            output.copy_(fresh[id(output)])


@each_network
def test_a_recorded_update_repeats_as_the_eager_one(name):
    config, spec, samples = small(name)
    eager, graphed = (Trainer(config, spec, torch.device("cpu")) for _ in range(2))

    @contextlib.contextmanager
    def capture(graph, stream):
        before = graphed.save()
        with graph:
            yield
        graph.outputs = graphed._launch._outputs
        graphed.restore(before)

    streams = dict.fromkeys(["Stream", "stream", "current_stream"], mock.MagicMock())
    with mock.patch.multiple(torch.cuda, CUDAGraph=Recording, graph=capture, **streams):
        graphed._launch = GraphedUpdate(spy := mock.Mock(wraps=graphed._update))
        errors = train(graphed, samples)
    assert spy.call_count == 4
    torch.testing.assert_close(errors, train(eager, samples))
    np.testing.assert_equal(graphed.save(), eager.save())


@each_network
def test_an_update_reads_no_value_back_and_uses_no_host_tensor(name):
    """Tensors on the meta device hold no values, so reading one raises."""
    config, spec, samples = small(name, learning__precision="float32")
    trainer = Trainer(config, spec, torch.device("meta"))
    batch = trainer.upload(samples)
    missing_on_meta = {
        "autocast": mock.MagicMock(),
        "is_autocast_enabled": lambda device: False,
        "_fused_adam_": (adam := mock.Mock()),
    }
    with Recording() as recording, mock.patch.multiple(torch, **missing_on_meta):
        trainer.update(batch, 0.01)
    tensors = filter(torch.is_tensor, tree_leaves([recording.calls, *adam.call_args]))
    assert {tensor.device.type for tensor in tensors} == {"meta"}


def test_a_prefetching_loop_trains_once_on_each_request_and_prioritizes_it(tmp_path, monkeypatch):
    events, sample, prioritize = [], Table.sample, Table.set_priorities

    def sampled(table, count):
        batch = sample(table, count)
        events.append(("sampled", batch[KEYS].tolist()))
        return batch

    def prioritized(table, keys, priorities):
        events.append(("prioritized", keys.tolist()))
        prioritize(table, keys, priorities)

    class Prefetching(Trainer):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.runs_ahead = True

    monkeypatch.setattr(Table, "sample", sampled)
    monkeypatch.setattr(Table, "set_priorities", prioritized)
    monkeypatch.setattr("learner.training.Trainer", Prefetching)
    assert command.train(["pong", "--serial", "--max-steps", "8000", "--out", str(tmp_path)]) == 0
    taken, trained = ([keys for kind, keys in events if kind == k] for k in dict(events))
    assert trained in (taken, taken[:-1])
    assert journal(tmp_path)[-1]["updates"] == 4 * len(trained)
    assert "sampled sampled prioritized" in " ".join(kind for kind, _ in events)


@needs_cuda
@each_network
@pytest.mark.parametrize("precision", ["float32", "auto"])
def test_on_cuda_the_tuned_path_equals_the_eager_one(name, precision):
    config, spec, samples = small(name, learning__precision=precision)
    device = choose_device("auto")
    tuned, eager = (Trainer(config, spec, device, eager) for eager in (False, True))
    assert (tuned.runs_ahead, eager.runs_ahead) == (True, False)
    torch.testing.assert_close(train(tuned, samples), train(eager, samples), atol=0.02, rtol=0.02)


@needs_cuda
@each_network
def test_a_trainers_state_moves_between_devices(name):
    config, spec, samples = small(name, learning__precision="float32")
    on_cpu, on_gpu = (Trainer(config, spec, choose_device(device)) for device in ("cpu", "cuda"))
    for source, copy in ((on_gpu, on_cpu), (on_cpu, on_gpu)):
        train(source, samples)
        copy.restore(source.save())
        np.testing.assert_equal(copy.save(), source.save())
        errors = train(source, samples), train(copy, samples)
        torch.testing.assert_close(*errors, atol=0.02, rtol=0.02)


@needs_cuda
def test_a_run_goes_on_from_device_to_device(tmp_path):
    for start, device in enumerate(("cuda", "cpu", "cuda"), 1):
        steps = ("--max-steps", 20_000 * start)
        succeed("train", "pong-pixels", "--device", device, *steps, "--out", tmp_path)
        assert journal(tmp_path)[-1]["env_steps"] >= 20_000 * start
