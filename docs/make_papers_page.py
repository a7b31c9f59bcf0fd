"""Puts the tables and figures of a `pcrl reproduce all` folder into docs/papers.md."""

import argparse
import re
import shutil
from pathlib import Path

PAGE = Path(__file__).with_name("papers.md")
FILES = PAGE.with_suffix("")
SECTION = re.compile(r"(<!-- ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    FILES.mkdir(exist_ok=True)

    def filled(section: re.Match) -> str:
        opening, name, closing = section.groups()
        for kind in ("svg", "csv"):
            shutil.copyfile(folder / f"{name}.{kind}", FILES / f"{name}.{kind}")
        sheet = (folder / f"{name}.md").read_text(encoding="utf-8")
        return opening + sheet.replace(f"({name}.svg)", f"({FILES.name}/{name}.svg)") + closing

    PAGE.write_text(SECTION.sub(filled, PAGE.read_text(encoding="utf-8")), encoding="utf-8")
