"""For torchrun: each learner trains on its share of a batch, beside one that has all of it."""

import sys

import numpy as np
from helpers import config_and_samples

from learner.devices import choose_device
from learner.group import ALONE, DistributedGroup, connected
from learner.ranks import own_rank
from learner.trainer import Trainer
from replay.plan import PROBABILITIES

CASES = {
    "prioritized pcrl": ("table-1", {}),
    "recurrent qmix": ("spread", {"network__recurrent": True}),
    "pixels": ("pong-pixels", {}),
    "learned scales": ("pettingzoo", {"env__factory": "user_envs:Scripted"}),
}


def largest_gap(preset, changes, rank, group, device):
    """Between the two ways, over all that a checkpoint holds, as a share of how far it moved."""
    config, spec, samples = config_and_samples(preset, learning__precision="float32", **changes)
    together, alone = (Trainer(config, spec, device, True, one) for one in (group, ALONE))
    before, rng = alone.save(), np.random.default_rng(0)
    for _ in range(4):
        order = rng.integers(32, size=32)
        batch = {name: column[order] for name, column in samples.items()}
        batch[PROBABILITIES] = np.sort(rng.uniform(0.01, 1, 32)).astype(np.float32)
        whole = alone.upload(batch)
        alone.update(whole, 1e-3)
        together.update({name: rows.chunk(group.size)[rank] for name, rows in whole.items()}, 1e-3)
    after, ours = alone.save(), together.save()

    def distance(part, other):
        return sum(np.abs(one - other[part][name]).sum() for name, one in after[part].items())

    return max(distance(part, ours) / distance(part, before) for part in after if after[part])


if __name__ == "__main__":
    with connected(rank := own_rank()):
        device = choose_device(sys.argv[1], rank)
        group = DistributedGroup(device, patience_seconds=120)
        for name, case in CASES.items():
            gap = largest_gap(*case, rank.number, group, device)
            print(f"{rank.number},{name},{gap}\n", end="", flush=True)
