"""How each of our processes starts and ends: exit statuses, signals, logs and cores."""

import contextlib
import io
import logging
import math
import os
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from common import cycles, health
from common.errors import RunError

STARTED = time.monotonic()
SIGINT_STATUS = 128 + signal.SIGINT

# Set in a launcher's children, to the folder that holds their sockets.
LAUNCHER_FOLDER = "PCRL_LAUNCHER_FOLDER"

_PATIENCE_SECONDS = 3.0
_CGROUPS = Path("/sys/fs/cgroup")

log = logging.getLogger("pcrl")


class _CurrentStderr(logging.Handler):
    """Looks stderr up for each line, because the live display swaps it."""

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError):
            print(self.format(record), file=sys.stderr, flush=True)


@contextlib.contextmanager
def logging_to_stderr(name: str, level: int) -> Iterator[None]:
    handler, before = _CurrentStderr(), (log.level, log.propagate)
    handler.setFormatter(logging.Formatter(f"{name}: %(message)s"))
    log.addHandler(handler)
    log.setLevel(level)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(before[0])
        log.propagate = before[1]


def run_command(name: str, command: Callable[[list[str]], int]) -> NoReturn:
    """Run a command on this process's arguments, and exit with its status."""
    cycles.skip_searches()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as stderr does, in an ASCII locale
    if folder := os.environ.pop(LAUNCHER_FOLDER, None):
        threading.Thread(target=_exit_with_launcher, args=[folder], daemon=True).start()
    health.report_to(os.environ.pop(health.NOTIFY_SOCKET, ""))  # our children are not its own
    with logging_to_stderr(name, logging.WARNING if folder else logging.INFO):
        try:
            status = command(sys.argv[1:])
        except (RunError, OSError) as error:
            log.error("error: %s", " ".join(str(error).splitlines()))
            health.report_failure(str(error))
            status = error.status if isinstance(error, RunError) else 1
        except KeyboardInterrupt:
            status = SIGINT_STATUS
        except Exception as error:
            health.report_failure(f"{type(error).__name__}: {error}")
            raise
    sys.exit(status)


def _exit_with_launcher(folder: str) -> None:
    # The launcher holds the other end of stdin, which closes however it dies.
    os.read(0, 1)
    shutil.rmtree(folder, ignore_errors=True)
    os.killpg(os.getpid(), signal.SIGKILL)  # with what an environment has started


@dataclass
class Stop:
    """The exit status that a signal has asked for; 0 while none has come."""

    status: int = 0


@contextlib.contextmanager
def deferred_signals() -> Iterator[Stop]:
    """Turn SIGINT and SIGTERM into a flag, so that a loop can stop at a safe point. If the loop
    hangs, a later Ctrl-C interrupts it."""
    stop, first_at = Stop(), math.inf

    def note(number: int, _frame: object) -> None:
        nonlocal first_at
        stop.status, first_at = stop.status or 128 + number, min(first_at, time.monotonic())
        if number == signal.SIGINT and time.monotonic() - first_at > _PATIENCE_SECONDS:
            first_at = math.inf  # the save that follows gets its own time
            raise KeyboardInterrupt

    gets_signals = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if gets_signals else ()
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _own_cgroups(root: Path) -> list[Path]:
    """The cgroup v2 folders whose limits bind this process."""
    with contextlib.suppress(OSError):
        own = Path(Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip())
        return [root / part for part in (own, *own.parents)]
    return [root]


def usable_memory(cgroup: Path = _CGROUPS) -> int:
    """The machine's bytes, or a cgroup's limit where that is less."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = [folder / "memory.max" for folder in _own_cgroups(cgroup)]
    for file in (*limits, cgroup / "memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):  # no limit reads "max"
            memory = min(memory, int(file.read_text()))
    return memory


def usable_cores(cgroup: Path = _CGROUPS) -> int:
    """The cores that this process may really use, given its affinity and cgroup quotas."""
    cores = os.process_cpu_count() or 1
    quota_files = [[folder / "cpu.max"] for folder in _own_cgroups(cgroup)]
    quota_files.append([cgroup / "cpu/cpu.cfs_quota_us", cgroup / "cpu/cpu.cfs_period_us"])
    for files in quota_files:
        # No limit reads "max" in cgroup v2 and -1 in v1.
        with contextlib.suppress(OSError, ValueError):
            quota, period = map(int, " ".join(file.read_text() for file in files).split())
            if quota > 0:
                cores = min(cores, math.ceil(quota / period))
    return cores
