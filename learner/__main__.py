"""python -m learner"""

import sys
from pathlib import Path

# Ahead of the working folder, where a common.py of the user's would stand in for ours.
sys.path.insert(0, str(Path(__file__).parents[1]))

from common.process import run_command
from learner.command import train

if __name__ == "__main__":
    run_command("learner", train)
