"""python -m pcrl"""

from pcrl.cli import main

if __name__ == "__main__":
    main()
