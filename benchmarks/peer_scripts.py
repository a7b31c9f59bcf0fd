"""Runs a peer's side of a benchmark in the Python that has the peer."""

import json
import subprocess
from pathlib import Path
from typing import Any


def run_peer(python: str, script: str, *arguments: object) -> Any:
    """The JSON on the script's last line. Its warnings and progress bars show only if it fails."""
    command = [python, Path(__file__).with_name(script), *map(str, arguments)]
    ended = subprocess.run(command, capture_output=True, text=True)
    if ended.returncode:
        raise SystemExit(f"{ended.stderr}{script} ended with status {ended.returncode}")
    return json.loads(ended.stdout.splitlines()[-1])
