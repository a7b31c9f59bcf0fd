"""Prints how fast BenchMARL's QMIX trains on VMAS's simple_spread with its default settings.
It runs in a Python of its own."""

import json
import sys
import tempfile
import time

import torch
from benchmarl.algorithms import QmixConfig
from benchmarl.environments import VmasTask
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.models import MlpConfig


def main() -> None:
    torch.set_num_threads(1)
    config = ExperimentConfig.get_from_yaml()
    config.max_n_iters = int(sys.argv[1])
    # Only training is timed. The defaults would also draw videos and log to a web service.
    config.evaluation = config.render = config.create_json = False
    config.loggers = []
    with tempfile.TemporaryDirectory() as folder:
        config.save_folder = folder
        experiment = Experiment(
            task=VmasTask.SIMPLE_SPREAD.get_from_yaml(),
            algorithm_config=QmixConfig.get_from_yaml(),
            model_config=MlpConfig.get_from_yaml(),
            config=config,
            seed=0,
        )
        began = time.perf_counter()
        experiment.run()
        seconds = time.perf_counter() - began
    updates = experiment.n_iters_performed * config.off_policy_n_optimizer_steps
    samples = updates * config.off_policy_train_batch_size
    steps = experiment.total_frames
    print(json.dumps({"seconds": seconds, "env_steps": steps, "samples": samples}))


if __name__ == "__main__":
    main()
