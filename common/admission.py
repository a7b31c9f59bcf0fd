"""Whom a listener hears: the holders of allowed keys or, without keys, its own user."""

import contextlib
import ipaddress
import logging
import os
import socket
import struct
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import zmq

from common.addresses import host_of, with_host
from common.errors import InputError
from common.keys import ALLOWED, read_allowed, read_server_secret
from common.process import log
from common.wire import WireError

_ESTABLISHED, _ROOT = "01", 0
_MOST_KNOWN = 65536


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

        self._folder, self._stamp, self._told = folder, (0, 0, 0), ""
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
                self._allowed, self._stamp = read_allowed(self._folder), stamp
        except (InputError, OSError) as error:
            if str(error) != self._told:
                log.warning("admitting no new connection: %s", error)
            self._told = str(error)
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


class OwnUser:
    """Asks Linux who is behind a message's descriptor, on loopback or ipc.

    A sender that has gone may have left that descriptor to someone else's connection. So one
    that was closed proves nothing, until all that was sent before the closing has been read.
    """

    def __init__(self, newly_closed: Callable[[], list[int]]) -> None:
        self._newly_closed = newly_closed
        self._known: set[tuple[bytes, int]] = set()
        self._closed_before: set[int] = set()  # this reading began
        self._closed_since: set[int] = set()

    def begin_reading(self) -> None:
        self._closed_before.update(self._closed_since, self._newly_closed())
        self._closed_since.clear()

    def note_all_read(self) -> None:
        self._closed_before.clear()

    def admits(self, peer: bytes, frame: zmq.Frame) -> bool:
        """False while it cannot tell. Another user gets a WireError."""
        descriptor = int(frame.get(zmq.SRCFD))
        if (peer, descriptor) in self._known or sys.platform != "linux":
            return True
        user = None
        with contextlib.suppress(OSError), _borrowed(descriptor) as connection:
            user = _user_behind(connection)
        self._closed_since.update(self._newly_closed())
        if user is None or descriptor in self._closed_before or descriptor in self._closed_since:
            return False
        if user not in (os.geteuid(), _ROOT):  # root could read any key anyway
            raise WireError("without --keys, only this process's own user is answered")
        if len(self._known) >= _MOST_KNOWN:
            self._known.clear()
        self._known.add((peer, descriptor))
        return True


@contextlib.contextmanager
def _borrowed(descriptor: int) -> Iterator[socket.socket]:
    # With the flag, Python leaves ZeroMQ's descriptor as it is, whatever the default timeout.
    connection = socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK, fileno=descriptor)
    try:
        yield connection
    finally:
        connection.detach()
