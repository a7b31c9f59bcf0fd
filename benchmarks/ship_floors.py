"""Trains the floors preset, and puts its network into the package."""

import argparse
from pathlib import Path

from records import pcrl

from common.config_files import PRESETS
from common.policy_files import Checkpoint, load_trained, save_checkpoint


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/floors"))
    run, command = parser.parse_args().out, ("train", "floors")
    print(pcrl(*command, "--out", run))
    trained = load_trained(run)
    state = {"command": " ".join(("pcrl", *command)), "counters": trained.state["counters"]}
    network = Checkpoint(trained.config, {"network": trained.parts["network"]}, state)
    save_checkpoint(PRESETS["floors"].with_suffix(".safetensors"), network)


if __name__ == "__main__":
    main()
