"""Frames as bits: packing, stacks from replay windows, and the layers that read them."""

import numpy as np
import pytest
import torch
from helpers import config_and_samples, configured, started, tensors

from actors.collection import Collector
from actors.policy import Policy
from actors.tasks import build_task
from common.networks import build_network
from common.networks.senses import Convolutions, Strips, Unpack
from common.specs import ArraySpec, Screen
from learner.progress import Counters
from learner.replay_plan import plan_replay
from learner.windows import with_frame_stacks
from replay.table import chunks_within

SCREEN = Screen(84, 84, stack=2, mirrored=(False, True))


def random_frames(*leading):
    return np.random.default_rng(0).random((*leading, 84, 84)) < 0.05


def packed(frames):
    return torch.from_numpy(np.packbits(frames.reshape(*frames.shape[:-2], -1), axis=-1))


def test_a_frame_is_thresholded_to_882_bytes_and_unpacked_whole():
    frames = np.random.default_rng(0).integers(256, size=(3, 84, 84), dtype=np.uint8)
    observer = build_task(configured("pong-pixels")).observer(3)
    bits = observer.observe({"frame": frames}, np.ones(3, bool))["observation"]
    assert (bits.shape, bits.dtype) == ((3, 882), np.uint8)
    np.testing.assert_array_equal(Unpack()(torch.from_numpy(bits)).view(3, 84, 84), frames >= 128)


def test_a_stack_never_reaches_into_the_episode_before():
    window = {
        "observation": torch.tensor([[10, 11, 12, 13], [20, 21, 22, 23], [30, 31, 32, 33]]),
        "first": torch.tensor([[0, 0, 0, 0], [0, 1, 0, 0], [1, 0, 0, 1]], dtype=torch.bool),
    }
    stacked = with_frame_stacks(window, history=2)
    assert stacked["observation"].tolist() == [
        [[10, 11, 12], [11, 12, 13]],
        [[21, 21, 22], [21, 22, 23]],
        [[30, 31, 32], [33, 33, 33]],
    ]
    assert torch.equal(stacked["first"], window["first"][:, 2:])


@pytest.mark.parametrize("frames", [1, 2, 4])
def test_the_learner_gets_the_stacks_that_the_policy_saw(frames):
    config = configured("pong-pixels", env__frames=frames, env__time_limit=5, actor__worlds=3)
    task, seen = build_task(config), []
    network = build_network(config, task.observer(1).spec)
    network.senses.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].clone()))
    chunks, _ = Collector(config, task, network, np.random.default_rng(0)).collect()
    assert chunks["observation"].shape[2:] == (882,)
    stacked = with_frame_stacks(tensors(chunks), frames - 1)
    assert torch.equal(stacked["observation"], torch.stack(seen[frames - 1 :], 1))
    # A window starts wherever the row that it trains holds a step.
    steps = config.actor.chunk_steps
    np.testing.assert_array_equal(chunks["_starts"], ~stacked["first"][:, 1 : steps + 1])


@pytest.mark.parametrize("algo", ["pcrl", "dqn", "qmix"])
def test_a_pixel_policy_needs_nothing_but_the_frame(algo):
    config = configured("pong-pixels", algo=algo)
    task = build_task(config)
    policy = Policy(build_network(config, task.observer(1).spec), task.observer(1), 1)
    frame = started(task).observe()["frame"]
    q = [policy.decide({"frame": shown}, np.ones(1, bool)).q for shown in (frame, 0 * frame)]
    assert not torch.equal(*q)


def test_the_right_paddle_sees_the_screen_mirrored():
    frames, strips = random_frames(3, 2), Strips(SCREEN)
    plain, mirrored = strips(packed(frames)), strips(packed(frames[..., ::-1]))
    torch.testing.assert_close(plain[:, 0], mirrored[:, 1], atol=1e-4, rtol=1e-4)
    assert not torch.allclose(plain[:, 0], plain[:, 1], atol=0.01)


def test_strips_read_their_neighbours_and_the_sums_above_and_below():
    values = torch.arange(21.0)
    taps = (Strips(SCREEN).neighbourhood @ values).view(21, 7)
    assert taps[0].tolist() == [0, 0, 0, 0, 1, 2, sum(range(3, 21))]
    assert taps[19].tolist() == [sum(range(17)), 17, 18, 19, 20, 0, 0]


def test_the_papers_convolutions_equal_those_over_three_colours():
    frames, layers = random_frames(3, 2), Convolutions(SCREEN)
    hidden = torch.from_numpy(frames).float().repeat_interleave(3, dim=1)
    for layer in (layers.first, layers.second, layers.third):
        hidden = layer(hidden).relu()
    assert hidden.shape == (3, 64, 7, 7)
    torch.testing.assert_close(layers(packed(frames)), hidden.permute(0, 2, 3, 1).flatten(1))


def test_the_paper_preset_has_the_papers_network():
    config, spec, _ = config_and_samples("pong-pixels-paper")
    network = build_network(config, spec)
    assert network.senses.first.weight.shape == (32, 3, 8, 8)
    assert network.senses.second.weight.is_contiguous(memory_format=torch.channels_last)
    assert (network.lstm.hidden_size, config.learning.auxiliary_loss) == (512, "type2")


@pytest.mark.parametrize("preset", ["pong-pixels", "pong-pixels-paper"])
def test_200000_pixel_steps_fit_in_400_mb(preset):
    config = configured(preset)
    table = plan_replay(config, build_task(config), ArraySpec("float32", (0,)), Counters()).table
    assert chunks_within(table, 400_000_000) * table.chunk_steps >= 200_000
