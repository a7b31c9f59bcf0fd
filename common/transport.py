"""The two ends of a connection, with our own heartbeat.

ZeroMQ reconnects silently and loses what was in transit. So each reply names the
connection that it came through, and a `Link` reports when that name changes.
"""

import contextlib
import resource
import socket
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import zmq
from zmq.utils.monitor import parse_monitor_message

from common.addresses import host_of
from common.admission import AllowList, OwnUser, address_to_bind
from common.errors import InputError
from common.keys import read_client_keys
from common.metrics import Refusals
from common.process import log
from common.wire import MAX_MESSAGE_BYTES, Message, WireError, check_size, decode, encode

HEARTBEAT_SECONDS = 0.5
REDIAL_SECONDS = 30.0
RECONNECTED = "reconnected"

# A peer that floods us must not keep our loop from its other work.
_MOST_MESSAGES_AT_ONCE = 256
# A request's header is small. An answer's may hold a config, with its map.
_REQUEST_HEADER_BYTES, _ANSWER_HEADER_BYTES = 1 << 20, 64 << 20
_REJECTED = zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
_FAILED = _REJECTED | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL


class _End:
    """A socket, and the handshakes that have failed on it."""

    def _open(self, context: zmq.Context, kind: int, events: int = _FAILED) -> None:
        _allow_many_connections()
        self.socket: zmq.Socket = context.socket(kind)
        self.socket.linger = 200
        self.socket.maxmsgsize = MAX_MESSAGE_BYTES
        # A host that has vanished never closes its connections, so they must time out.
        self.socket.tcp_maxrt = self.socket.connect_timeout = 10_000
        self.socket.tcp_keepalive = 1
        self.socket.tcp_keepalive_idle = self.socket.tcp_keepalive_intvl = 10
        address = f"inproc://{uuid.uuid4().hex}"
        self.socket.monitor(address, events)
        self._events = context.socket(zmq.PAIR)
        self._events.rcvhwm = 0  # a full queue would block ZeroMQ's own thread
        self._events.connect(address)

    def _new_events(self) -> Iterator[tuple[int, int]]:
        """Each with its value, which for a disconnect is the file descriptor."""
        while int(self._events.get(zmq.EVENTS)) & zmq.POLLIN:
            event = parse_monitor_message(self._events.recv_multipart())
            yield event["event"], event["value"]

    def _waiting(self) -> list[list[Any]]:
        messages: list[list[Any]] = []
        with contextlib.suppress(zmq.Again):
            while len(messages) < _MOST_MESSAGES_AT_ONCE:
                messages.append(self.socket.recv_multipart(zmq.NOBLOCK, copy=False))
        return messages

    def _shut(self, linger: int | None = None) -> None:
        if not self.socket.closed:
            self.socket.disable_monitor()
            self._events.close()
            self.socket.close(linger)


def _check_unused(path: Path) -> None:
    """ZeroMQ would delete whatever is at an ipc path: a user's file, or a live socket."""
    with socket.socket(socket.AF_UNIX) as probe:
        if path.exists() and (not path.is_socket() or probe.connect_ex(str(path)) == 0):
            raise OSError("the path is in use")


def _allow_many_connections() -> None:
    """The usual soft limit, 1,024 open files, would cap the actors."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def wait(*ends: _End, seconds: float = HEARTBEAT_SECONDS / 2) -> None:
    """Sleep until a message comes to one of the ends, or the time is up."""
    zmq.zmq_poll([(end.socket, zmq.POLLIN) for end in ends], int(seconds * 1000))


class Listener(_End):
    """The end that many peers dial."""

    def __init__(self, address: str, refusals: Refusals, keys: Path | None = None) -> None:
        self._refusals = refusals
        self._allow_list: AllowList | None = None
        self._own_user = OwnUser(self._take_events)
        bound = address_to_bind(address, keys)
        # A context has one allow-list.
        self._open(zmq.Context(), zmq.ROUTER, _FAILED | zmq.EVENT_DISCONNECTED)
        self.socket.router_mandatory = True
        self.socket.backlog = 4096
        self.socket.rcvhwm = 16  # for each peer; then TCP holds it back
        self.socket.handshake_ivl = 5000
        self.renew()
        try:
            if keys:
                self._allow_list = AllowList(keys, self.socket)
            if not host_of(address):
                _check_unused(Path(address.removeprefix("ipc://")))
            self.socket.bind(bound)
        except (zmq.ZMQError, OSError, InputError) as error:
            self.close()
            raise InputError(f"cannot listen on {address}: {error}") from None

    def renew(self) -> None:
        """Make every peer see a reconnect, so that each sends its open requests again."""
        self._epoch = uuid.uuid4().bytes

    def attend(self, handle: Callable[[bytes, Message], None]) -> None:
        """Hand over each message that has come, with its peer. `handle` answers `ping` with
        `pong`, and raises WireError to refuse."""
        self._own_user.begin_reading()
        waiting = self._waiting()
        for sender, *frames in waiting:
            peer, kind = sender.bytes, ""
            try:
                if not (self._allow_list or self._own_user.admits(peer, frames[0])):
                    self._refusals.note("its sender could not be told from another user")
                    continue
                check_size(frames, _REQUEST_HEADER_BYTES)
                message = decode(frames)
                kind = message.kind[:40]
                handle(peer, message)
            except WireError as error:
                self._refusals.note(reason := str(error)[:300])
                self.send(peer, Message("refused", body={"of": kind, "reason": reason}))
        if len(waiting) < _MOST_MESSAGES_AT_ONCE:
            self._own_user.note_all_read()

    def _take_events(self) -> list[int]:
        """Counts failed handshakes, and returns the descriptors of connections that have closed."""
        closed = []
        for event, value in self._new_events():
            if event == zmq.EVENT_DISCONNECTED:
                closed.append(value)
            else:
                self._refusals.note_connection()
        return closed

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
        self._shut(linger=0)
        if self._allow_list:
            self._allow_list.close()
        self.socket.context.term()


class Link(_End):
    """The end that dials one listener, which may start later or restart at any time."""

    def __init__(
        self, address: str, refusals: Refusals, run: str = "", keys: Path | None = None
    ) -> None:
        self.address = address
        self.run = run
        self._refusals = refusals
        self._keys = read_client_keys(keys) if keys else None
        self._connection: bytes | None = None
        self._told_silent = False
        self._hang_ups = 0  # handshakes cut short since the last answer
        self._dial()

    @property
    def is_silent(self) -> bool:
        since = self._unanswered_since
        return self._told_silent or (since is not None and time.monotonic() - since > 5)

    def _dial(self) -> None:
        self._open(zmq.Context.instance(), zmq.DEALER)
        if self._keys:
            self.socket.curve_secretkey, self.socket.curve_serverkey = self._keys
            self.socket.curve_publickey = zmq.curve_public(self._keys.secret)
        if host_of(self.address):
            self.socket.reconnect_ivl_max = 1000  # each try asks the name server again
        self.socket.connect(self.address)
        self._next_ping = 0.0
        self._unanswered_since: float | None = None

    def send(self, message: Message) -> None:
        message.run = message.run or self.run
        # A full queue means a dead peer, and the reconnect makes the caller send again.
        with contextlib.suppress(zmq.Again):
            self.socket.send_multipart(encode(message), zmq.NOBLOCK, copy=False)

    def attend(self, handle: Callable[[Message], None]) -> bool:
        """Hand over each message that has come, with RECONNECTED before the first of each
        connection. `handle` raises WireError to refuse. False if none had come."""
        waiting = self._waiting()
        for frames in waiting:
            self._unanswered_since, self._told_silent, self._hang_ups = None, False, 0
            try:
                check_size(frames, _ANSWER_HEADER_BYTES)
                message = decode(frames)
                if (connection := message.read("connection", bytes)) != self._connection:
                    self._connection = connection
                    handle(Message(RECONNECTED, message.run))
                handle(message)
                if message.kind == "refused":
                    self._refusals.note_ours(self.address, message.read("reason", str))
            except WireError as error:
                self._refusals.note(f"{self.address}: {error}")
        self._keep_alive()
        return bool(waiting)

    def _keep_alive(self) -> None:
        now = time.monotonic()
        if now < self._next_ping:
            return
        self._explain_handshakes()
        if self._unanswered_since is not None and now - self._unanswered_since > REDIAL_SECONDS:
            if not self._told_silent:
                log.warning("no answer from %s; still trying", self.address)
            self._told_silent = True
            self._shut(linger=0)
            self._dial()
        self.send(Message("ping"))
        self._next_ping = now + HEARTBEAT_SECONDS
        self._unanswered_since = self._unanswered_since or now

    def _explain_handshakes(self) -> None:
        for event, _ in self._new_events():
            self._hang_ups += 1
            cause = "both ends need --keys from the same `pcrl keys`, or both none"
            if event == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
                cause = "this process's key is not in its clients.allowed"
            if event & _REJECTED and self._connection is None:
                raise InputError(f"{self.address} refused the connection: {cause}")
            # Another server key looks the same as a server that stops mid-handshake.
            if event & _REJECTED or self._hang_ups == 5:
                log.warning("%s ends each handshake; %s. Still trying", self.address, cause)

    def close(self) -> None:
        self._shut()
