"""pcrl keys"""

from pathlib import Path

from pydantic import Field

from common.flags import CommandLine
from common.schema import Settings, validate


class KeysOptions(Settings):
    client: Path | None = Field(
        None, description="Write one more client's keys to this folder, and allow them in DIR."
    )


def keys(arguments: list[str], program: str) -> int:
    command = CommandLine(program, "Make the keys that --keys takes.", "DIR")
    command.add_argument("folder", type=Path, metavar="DIR", help="the folder for the keys")
    command.add_settings("options", KeysOptions)
    given = command.given(arguments)
    folder, client = given.pop("folder"), validate(KeysOptions, given).client

    from common.keys import ALLOWED, CLIENT_SECRET, SERVER_PUBLIC, add_client, make_keys

    if client:
        add_client(folder, client)
        print(f"Wrote {client}, for an actor's --keys.")
        print(f"Copy {folder / ALLOWED} to the learner's and the replay servers' machines.")
    else:
        make_keys(folder)
        print(f"Wrote {folder}. Give it to each process as --keys.")
        print(f"An actor needs only {CLIENT_SECRET} and {SERVER_PUBLIC}.")
    return 0
