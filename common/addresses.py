"""ZeroMQ addresses as users give them."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

DEFAULT_LEARNER = "tcp://127.0.0.1:5555"
DEFAULT_REPLAY = "tcp://127.0.0.1:5556"
MAX_SHARDS = 128  # each takes three of the 1,023 sockets that ZeroMQ allows
MAX_IPC_PATH_BYTES = 103  # 107 on Linux, 103 on macOS

_TCP = re.compile(r"tcp://(\*|\w[\w.-]*):(\d{1,5})", re.ASCII)


def _check(address: str) -> str:
    tcp = _TCP.fullmatch(address)
    path = address.removeprefix("ipc://")
    if tcp and 0 < int(tcp[2]) < 65536:
        return address.replace("*", "0.0.0.0")
    if path != address and 0 < len(path.encode()) <= MAX_IPC_PATH_BYTES:
        return address
    raise ValueError("should be tcp://HOST:PORT, or ipc:// and a short path")


def _check_distinct(addresses: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(addresses)) < len(addresses):
        raise ValueError("names one address twice")
    return addresses


Address = Annotated[str, AfterValidator(_check)]
Addresses = Annotated[
    tuple[Address, ...],
    BeforeValidator(lambda given: (given,) if isinstance(given, str) else given or ()),
    Field(max_length=MAX_SHARDS),
    AfterValidator(_check_distinct),
]


def host_of(address: str) -> str | None:
    """The host of a tcp address; None for ipc."""
    tcp = _TCP.fullmatch(address)
    return tcp[1] if tcp else None


def with_host(address: str, host: str) -> str:
    return f"tcp://{host}:{address.rpartition(':')[2]}"


def as_dialled(address: str, learner_host: str | None) -> str:
    """A server that listens on every interface is on the learner's machine."""
    is_everywhere = host_of(address) == "0.0.0.0"
    return with_host(address, learner_host or "127.0.0.1") if is_everywhere else address
