"""python -m learner"""

from common.process import run_command
from learner.command import train

if __name__ == "__main__":
    run_command("learner", train)
