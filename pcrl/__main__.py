"""python -m pcrl"""

import sys
from pathlib import Path

# Ahead of the working folder, where a common.py of the user's would stand in for ours.
sys.path.insert(0, str(Path(__file__).parents[1]))

from pcrl.cli import main

if __name__ == "__main__":
    main()
