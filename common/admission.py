"""Whom a listener hears: the holders of allowed keys or, without keys, its own user."""

import functools
import ipaddress
import logging
import os
import socket
import struct
import sys
from pathlib import Path

import zmq

from common.addresses import host_of, with_host
from common.errors import InputError
from common.keys import ALLOWED, read_allowed, read_server_secret
from common.process import log

_ESTABLISHED, _ROOT = "01", 0


def address_to_bind(address: str, keys: Path | None) -> str:
    """With its host as a number, since ZeroMQ binds to no names."""
    if not (host := host_of(address)):
        return address
    try:
        host = socket.gethostbyname(host)
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot listen on {address}: {error}") from None
    if not (keys or ipaddress.ip_address(host).is_loopback):
        raise InputError(
            f"listening on {address}, beyond loopback, needs --keys DIR; `pcrl keys DIR` makes them"
        )
    return with_host(address, host)


class AllowList:
    """Answers a context's ZAP requests. Without that, CURVE would admit any client."""

    def __init__(self, folder: Path, channel: zmq.Socket) -> None:
        from zmq.auth.thread import ThreadAuthenticator  # it imports asyncio

        self._folder, self._stamp = folder, (0, 0, 0)
        self._allowed = read_allowed(folder)
        channel.curve_secretkey = read_server_secret(folder)
        channel.curve_server = True
        silent = logging.Logger("zap", logging.CRITICAL + 1)  # its own lines quote keys
        self._authenticator = ThreadAuthenticator(channel.context, log=silent)
        self._authenticator.configure_curve_callback(credentials_provider=self)
        self._authenticator.start()

    def callback(self, _domain: str, key: bytes) -> bool:
        """An edit to the list holds from the next handshake on."""
        try:
            file = (self._folder / ALLOWED).stat()
            if (stamp := (file.st_ino, file.st_size, file.st_ctime_ns)) != self._stamp:
                self._stamp, self._allowed = stamp, frozenset()
                self._allowed = read_allowed(self._folder)
        except InputError as error:
            log.warning("admitting no new connection: %s", error)
        except OSError:
            return False
        return key in self._allowed

    def close(self) -> None:
        self._authenticator.stop()


def _as_listed(end: tuple[str, int]) -> str:
    return f"{int.from_bytes(socket.inet_aton(end[0]), sys.byteorder):08X}:{end[1]:04X}"


def _user_behind(connection: socket.socket) -> int | None:
    if connection.family == socket.AF_UNIX:
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        return struct.unpack("iII", credentials)[1]
    ends = map(_as_listed, (connection.getpeername(), connection.getsockname()))
    wanted = " ".join((*ends, _ESTABLISHED))
    with Path("/proc/net/tcp").open() as table:
        return next((int(line.split()[7]) for line in table if wanted in line), None)


@functools.lru_cache(1 << 16)
def _known_user(_peer: bytes, descriptor: int) -> int:
    """Raises where it finds none, so that only answers are remembered."""
    with socket.socket(fileno=os.dup(descriptor)) as connection:
        if (user := _user_behind(connection)) is None:
            raise ConnectionError
        return user


def is_own_user(peer: bytes, frame: zmq.Frame) -> bool:
    """Of a message that came over loopback or ipc. Root could read any key anyway."""
    if sys.platform != "linux":
        return True
    try:
        return _known_user(peer, int(frame.get(zmq.SRCFD))) in (os.geteuid(), _ROOT)
    except OSError:  # the sender has gone, and can no longer be told from a stranger
        return False
