"""pcrl report"""

from pathlib import Path

from pydantic import Field

from common.factories import ALLOW_HELP, Modules
from common.flags import CommandLine
from common.schema import Settings, validate
from pcrl.outputs import prepare_output


class ReportOptions(Settings):
    out: Path | None = Field(None, description="The .html file to write. Required.")
    allow: Modules = Field((), description=ALLOW_HELP)


def report(arguments: list[str], program: str) -> int:
    command = CommandLine(program, "Write one self-contained HTML page about some runs.", "RUN...")
    command.add_argument(
        "runs", nargs="+", type=Path, metavar="RUN", help="a run folder, or a folder of runs"
    )
    command.add_settings("options", ReportOptions)
    given = command.given(arguments)
    paths, options = given.pop("runs"), validate(ReportOptions, given)

    from common.files import write_atomically
    from pcrl.reporting.page import render_page
    from pcrl.reporting.runs import find_runs, read_run

    folders = find_runs(paths)
    out = prepare_output("--out", options.out, ".html")
    page = render_page([read_run(folder, options.allow) for folder in folders])
    write_atomically(out, page.encode(errors="replace"))
    print(f"Report: {out}")
    return 0
