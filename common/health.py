"""Whether this process's own loop is turning, and word of that for its supervisor.

The word is systemd's notification protocol, which the learner also takes from its children.
"""

import contextlib
import faulthandler
import math
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass

from common import cycles

NOTIFY_SOCKET = "NOTIFY_SOCKET"
READY, ALIVE, STATUS = "READY=1", "WATCHDOG=1", "STATUS="
WORD_SECONDS = 0.5
_STDERR = 2


@dataclass
class _Pulse:
    supervisor: str = ""
    stall_seconds: float = math.inf
    last: float = 0.0
    next_word: float = math.inf


_pulse = _Pulse()


def report_to(supervisor: str) -> None:
    """A socket's path, or @ and its abstract name."""
    _pulse.supervisor = "\0" + supervisor[1:] if supervisor.startswith("@") else supervisor


def _notify(word: str) -> None:
    if _pulse.supervisor:
        channel = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        with channel, contextlib.suppress(OSError):  # a busy supervisor must not hold us up
            channel.sendto(word.encode(errors="replace"), socket.MSG_DONTWAIT, _pulse.supervisor)


def report_ready() -> None:
    _notify(READY)


def report_failure(cause: str) -> None:
    _notify(STATUS + " ".join(cause.split())[:500])


def start_watch(stall_seconds: float) -> None:
    _pulse.stall_seconds, _pulse.next_word = stall_seconds, 0.0
    cycles.resume_searches()
    report_ready()
    beat()


def end_watch() -> None:
    if _pulse.stall_seconds < math.inf:
        _pulse.stall_seconds = _pulse.next_word = math.inf
        faulthandler.cancel_dump_traceback_later()


def beat() -> None:
    """Cheap enough to call for each step of each world."""
    _pulse.last = now = time.monotonic()
    if now >= _pulse.next_word:
        _pulse.next_word = now + WORD_SECONDS
        _notify(ALIVE)
        # Its timer needs no GIL, so it also shows a hang in compiled code.
        faulthandler.dump_traceback_later(_pulse.stall_seconds + WORD_SECONDS, file=_STDERR)


def is_stalled() -> bool:
    return time.monotonic() - _pulse.last > _pulse.stall_seconds


class Stalled(RuntimeError):
    """Raised at the line where a loop stands still."""


@contextlib.contextmanager
def stalls_raised() -> Iterator[None]:
    """For a user's environment in a process that no one will replace."""
    main, done = threading.main_thread(), threading.Event()
    if threading.current_thread() is not main:  # only that one takes signals
        yield
        return

    def watch() -> None:
        still, seen = 0.0, _pulse.last
        while not done.wait(WORD_SECONDS):  # ticks, so that being suspended is no stall
            still, seen = (still + WORD_SECONDS) * (seen == _pulse.last), _pulse.last
            if still > _pulse.stall_seconds:
                still = 0.0
                signal.pthread_kill(main.ident or 0, signal.SIGUSR1)

    def interrupt(*_: object) -> None:
        if not (sys.gettrace() or done.is_set()):  # a debugger may stand still
            raise Stalled(f"no step for {_pulse.stall_seconds:g} s (--stall-seconds)")

    before, watcher = signal.signal(signal.SIGUSR1, interrupt), threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
        signal.signal(signal.SIGUSR1, before)
