"""pcrl plan and pcrl replan"""

from pathlib import Path

from common.errors import InputError
from common.flags import CommandLine
from common.schema import validate
from pcrl.planning.options import PlanOptions, ReplanOptions, SharedOptions


def plan(arguments: list[str], program: str) -> int:
    command = CommandLine(program, "Make verified routes that cover a floor.", "MAP")
    kinds = "a ROS map's YAML, a picture, a MovingAI map, or a task's file or name"
    command.add_argument("map", metavar="MAP", help=kinds)
    command.add_settings("planning", PlanOptions)
    given = command.given(arguments)
    name, options = given.pop("map"), validate(PlanOptions, given)
    out = _out(options)

    from pcrl.planning.carry_out import carry_out
    from pcrl.planning.missions import new_mission

    return carry_out(new_mission(name, options), options, out, [])


def replan(arguments: list[str], program: str) -> int:
    command = CommandLine(program, "Make routes for what a part-done plan has left.", "PLAN")
    command.add_argument("plan", type=Path, metavar="PLAN", help="a plan.json, or its folder")
    command.add_settings("replanning", ReplanOptions)
    given = command.given(arguments)
    path, options = given.pop("plan"), validate(ReplanOptions, given)
    out = _out(options)

    from pcrl.planning.carry_out import carry_out
    from pcrl.planning.resuming import reopened

    mission, stored = reopened(path, options)
    return carry_out(mission, options, out, [stored.path])


def _out(options: SharedOptions) -> Path:
    if options.out is None:
        raise InputError("give --out DIR")
    return options.out
