"""pcrl verify"""

from pathlib import Path

from common.errors import InputError
from common.flags import CommandLine
from pcrl.verifying.faults import counted
from pcrl.verifying.plan_file import changed_sources, read_plan
from pcrl.verifying.schema import Plan
from pcrl.verifying.verdict import judge_plan


def verify(arguments: list[str], program: str) -> int:
    command = CommandLine(program, "Check a plan against its map, apart from the planner.", "PLAN")
    command.add_argument("plan", type=Path, metavar="PLAN", help="a plan.json, or its folder")
    path, _, plan, verdict = read_plan(command.given(arguments)["plan"])

    if verdict.faults:
        print(f"{path} does not hold:", *verdict.faults, sep="\n  ")
        return 1
    if faults := _faults_on_present_files(plan, path.parent):
        print(f"{path} holds on its own copy, but not on the present files:", *faults, sep="\n  ")
        return 1
    team, steps = counted(len(plan.robots), "robot"), counted(plan.makespan, "step")
    print(f"{path} holds: {team}, {steps}, clear of the walls.")
    if plan.allow_sharing:
        print("It lets robots share cells, so collisions are not checked.")
    elif len(plan.robots) > 1:
        print(
            f"No robots collide, in lockstep or at any speeds ({counted(len(plan.waits), 'wait')})."
        )
    print(*verdict.coverage_lines(), sep="\n")
    return 0


def _faults_on_present_files(plan: Plan, folder: Path) -> list[str]:
    try:
        if not (changed := changed_sources(plan, folder)):
            return []
        for source in changed.values():
            print(f"{folder / str(source.path)} has changed since the plan; checking against both.")
        return judge_plan(plan.model_copy(update=changed), check_count=False).faults
    except InputError as error:
        return [str(error)]
