"""The two ends of a connection, with our own heartbeat.

ZeroMQ reconnects silently and loses what was in transit. So each reply names the
connection that it came through, and a `Link` reports when that name changes.
"""

import contextlib
import ipaddress
import socket
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import zmq

from common.addresses import host_of, with_host
from common.errors import InputError, RunError
from common.metrics import Refusals
from common.process import log
from common.wire import MAX_MESSAGE_BYTES, Message, WireError, decode, encode

HEARTBEAT_SECONDS = 0.5
REDIAL_SECONDS = 30.0
RECONNECTED = "reconnected"

# A peer that floods us must not keep our loop from its other work.
_MOST_MESSAGES_AT_ONCE = 256


def _new_socket(kind: int) -> zmq.Socket:
    channel: zmq.Socket = zmq.Context.instance().socket(kind)
    channel.linger = 200
    channel.maxmsgsize = MAX_MESSAGE_BYTES
    return channel


def _waiting(channel: zmq.Socket) -> Iterator[list[Any]]:
    for _ in range(_MOST_MESSAGES_AT_ONCE):
        try:
            yield channel.recv_multipart(zmq.NOBLOCK, copy=False)
        except zmq.Again:
            return


def _check_unused(path: Path) -> None:
    """ZeroMQ would delete whatever is at an ipc path: a user's file, or a live socket."""
    with socket.socket(socket.AF_UNIX) as probe:
        if path.exists() and (not path.is_socket() or probe.connect_ex(str(path)) == 0):
            raise OSError("the path is in use")


def wait(*ends: "Link | Listener", seconds: float = HEARTBEAT_SECONDS / 2) -> None:
    """Sleep until a message comes to one of the ends, or the time is up."""
    zmq.zmq_poll([(end.socket, zmq.POLLIN) for end in ends], int(seconds * 1000))


class Listener:
    """The end that many peers dial."""

    def __init__(self, address: str, refusals: Refusals) -> None:
        self._refusals = refusals
        self.socket = _new_socket(zmq.ROUTER)
        self.socket.router_mandatory = True
        self.renew()
        try:
            if host := host_of(address):
                host = socket.gethostbyname(host)  # ZeroMQ binds to no names
                if not ipaddress.ip_address(host).is_loopback:
                    log.warning("%s takes messages from anyone who can reach it", address)
            else:
                _check_unused(Path(address.removeprefix("ipc://")))
            self.socket.bind(with_host(address, host) if host else address)
        except (zmq.ZMQError, OSError, UnicodeError) as error:
            self.close()
            raise InputError(f"cannot listen on {address}: {error}") from None

    def renew(self) -> None:
        """Make every peer see a reconnect, so that each sends its open requests again."""
        self._epoch = uuid.uuid4().bytes

    def receive(self) -> Iterator[tuple[bytes, Message]]:
        """The messages that have come, each with its peer. Answer `ping` with `pong`."""
        for peer, *frames in _waiting(self.socket):
            try:
                yield peer.bytes, decode(frames)
            except WireError as error:
                self.refuse(peer.bytes, str(error))

    def refuse(self, peer: bytes, reason: str) -> None:
        self._refusals.note(reason)
        self.send(peer, Message("refused", body={"reason": reason}))

    def send(self, peer: bytes, message: Message) -> bool:
        """False if the peer has gone or has stopped reading."""
        message.body["connection"] = self._epoch + peer
        try:
            self.socket.send_multipart([peer, *encode(message)], zmq.NOBLOCK, copy=False)
        except zmq.ZMQError as error:
            if error.errno not in (zmq.EHOSTUNREACH, zmq.EAGAIN):
                raise
            return False
        return True

    def close(self) -> None:
        self.socket.close()


class Link:
    """The end that dials one listener, which may start later or restart at any time."""

    def __init__(self, address: str, refusals: Refusals, run: str = "") -> None:
        self.address = address
        self.run = run
        self._refusals = refusals
        self._connection: bytes | None = None
        self._told_silent = False
        self._dial()

    def _dial(self) -> None:
        self.socket = _new_socket(zmq.DEALER)
        self.socket.connect(self.address)
        self._next_ping = 0.0
        self._unanswered_since: float | None = None

    def send(self, message: Message) -> None:
        message.run = message.run or self.run
        # A full queue means a dead peer, and the reconnect makes the caller send again.
        with contextlib.suppress(zmq.Again):
            self.socket.send_multipart(encode(message), zmq.NOBLOCK, copy=False)

    def receive(self) -> Iterator[Message]:
        """The messages that have come, with RECONNECTED before the first of each connection."""
        for frames in _waiting(self.socket):
            self._unanswered_since, self._told_silent = None, False
            try:
                message = decode(frames)
                connection = message.read("connection", bytes)
            except WireError as error:
                self._refusals.note(f"{self.address}: {error}")
                continue
            if connection != self._connection:
                self._connection = connection
                yield Message(RECONNECTED, message.run)
            yield message
        self._keep_alive()

    def refusal(self, refused: Message) -> RunError:
        return RunError(f"{self.address} refused a message: {refused.body.get('reason')}")

    def _keep_alive(self) -> None:
        now = time.monotonic()
        if self._unanswered_since is not None and now - self._unanswered_since > REDIAL_SECONDS:
            if not self._told_silent:
                log.warning("no answer from %s; still trying", self.address)
            self._told_silent = True
            self.socket.close(linger=0)
            self._dial()
        if now >= self._next_ping:
            self.send(Message("ping"))
            self._next_ping = now + HEARTBEAT_SECONDS
            self._unanswered_since = self._unanswered_since or now

    def close(self) -> None:
        self.socket.close()
