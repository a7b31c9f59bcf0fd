"""Child processes that end with their parent, and are replaced when they fail or hang."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from common import health
from common.errors import InputError, RunError
from common.process import LAUNCHER_FOLDER, log

# A child that ends this often in a row is failing and not unlucky, if the run gains no step
# meanwhile, or if each time it fails by itself soon after it began.
_MOST_ENDS = 4
_SOON_SECONDS = 5.0
_FROM_OUTSIDE = (-signal.SIGKILL, -signal.SIGTERM, 128 + signal.SIGTERM)
# A longer gap between two looks means that the parent stood still, and the child may have too.
_LONGEST_LOOK_SECONDS = 2.0


def start_child(
    arguments: list[str], environment: Mapping[str, str], **more: Any
) -> subprocess.Popen:
    # -P: a common.py in the user's folder must not stand in for ours. A session of its
    # own: Ctrl-C reaches the parent alone. stdin: it closes when the parent dies.
    command = [sys.executable, "-P", "-m", *arguments]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, env=environment, start_new_session=True, **more
    )


def child_environment(folder: str) -> dict[str, str]:
    """For a child on one core, which finds every module that this process would. It ends with
    this process, and then removes `folder`."""
    paths = [str(Path(__file__).parents[1]), *map(os.path.abspath, sys.path)]
    return os.environ | {
        LAUNCHER_FOLDER: folder,
        "PYTHONPATH": os.pathsep.join(dict.fromkeys(paths)),
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }


class Child:
    """It reports to a socket at the path `inbox`, as it would to systemd."""

    def __init__(
        self,
        name: str,
        arguments: list[str],
        environment: dict[str, str],
        inbox: str,
        stall_seconds: float,
    ) -> None:
        self._name, self._arguments = name, arguments
        self._environment = environment | {health.NOTIFY_SOCKET: inbox}
        self._stall_seconds = stall_seconds
        self._inbox = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._inbox.bind(inbox)
        self._has_served = False
        self._fruitless_ends = self._early_failures = 0
        self._start()

    @property
    def is_loading(self) -> bool:
        return not self._worked

    def _start(self) -> None:
        self._process = start_child(self._arguments, self._environment)
        self._cause = ""
        self._silence = self._worked = 0.0
        self._looked = time.monotonic()

    def note_progress(self) -> None:
        self._has_served, self._fruitless_ends = True, 0

    def supervise(self) -> None:
        status = self._process.poll()
        self._listen()
        # It prints its traceback first, a moment after `stall_seconds`.
        if status is None and self._silence > self._stall_seconds + 4 * health.WORD_SECONDS:
            self._replace(f"made no step for {self._stall_seconds:g} s", has_failed=True)
        elif status == InputError.status and not self._has_served:
            raise InputError(f"the {self._name} refused its settings or its environment")
        elif status is not None:
            cause = f" ({self._cause})" if self._cause else ""
            self._replace(f"ended with status {status}{cause}", status not in _FROM_OUTSIDE)

    def _listen(self) -> None:
        now = time.monotonic()
        if self._worked:  # start-up is no silence
            self._silence += min(now - self._looked, _LONGEST_LOOK_SECONDS)
        self._looked = now
        with contextlib.suppress(BlockingIOError):
            while word := self._inbox.recv(4096, socket.MSG_DONTWAIT).decode():
                if word.startswith(health.STATUS):
                    self._cause = word.removeprefix(health.STATUS)
                else:
                    self._silence = 0.0
                    self._worked += health.WORD_SECONDS

    def _replace(self, what: str, has_failed: bool) -> None:
        self._fruitless_ends += 1
        is_early = has_failed and self._worked < _SOON_SECONDS
        self._early_failures = self._early_failures + 1 if is_early else 0
        if _MOST_ENDS in (self._fruitless_ends, self._early_failures):
            raise RunError(f"the {self._name} keeps ending; last, it {what}")
        log.warning("the %s %s; starting it again", self._name, what)
        self._kill()
        self._listen()  # its last words are not the next one's
        self._start()

    def _kill(self) -> None:
        # Children hold nothing worth saving. Their group has what an environment has started.
        with self._process, contextlib.suppress(ProcessLookupError):  # closes stdin, and waits
            os.killpg(self._process.pid, signal.SIGKILL)

    def stop(self) -> None:
        self._kill()
        self._inbox.close()
