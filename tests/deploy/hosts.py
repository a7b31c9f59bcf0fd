"""Stand-ins for machines and pods: a folder as the root, and a loopback address of its own.

With an address each, processes keep the ports that the units and manifests give them.
"""

import contextlib
import itertools
import os
import re
import signal
import subprocess
import time
import urllib.request
from pathlib import Path

from helpers import Process, eventually, succeed

REPOSITORY = Path(__file__).parents[2]
DEPLOY = REPOSITORY / "deploy"

_numbers = itertools.count(1)


def run(*command, **options):
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=120, **options
    )


def output_of(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def fetch(url):
    """None unless it answers with success."""
    try:
        with urllib.request.urlopen(url, timeout=5) as response:
            return response.read().decode()
    except OSError:
        return None


class Host:
    def __init__(self, root):
        self.root = root
        self.address = f"127.{os.getpid() // 256 % 200 + 1}.{os.getpid() % 256}.{next(_numbers)}"
        root.mkdir()

    def path(self, absolute):
        return self.root / absolute.lstrip("/")

    def folder(self, absolute):
        self.path(absolute).mkdir(parents=True, exist_ok=True)
        return self.path(absolute)

    def link(self, absolute, target):
        self.path(absolute).parent.mkdir(parents=True, exist_ok=True)
        self.path(absolute).symlink_to(target)

    def rebased(self, word):
        """Moves a path, or a --flag=path, under this host's root."""
        return re.sub(r"^(--[\w-]+=)?/", lambda found: f"{found[0][:-1]}{self.root}/", word)


class Hosts(contextlib.AbstractContextManager):
    """Ends every process that it started."""

    def __init__(self, folder):
        self.folder = folder
        self._hosts, self._processes = {}, []

    def __getitem__(self, name):
        if name not in self._hosts:
            self._hosts[name] = Host(self.folder / name)
        return self._hosts[name]

    def make_keys(self):
        succeed("keys", self.folder / "keys")
        return self.folder / "keys"

    def start(self, name, command, environment=(), cwd=None):
        """It inherits only the PATH."""
        log = self.folder / f"{len(self._processes)}-{name}.log"
        with log.open("w") as file:
            process = Process(
                list(map(str, command)),
                env={"PATH": os.environ["PATH"], **dict(environment)},
                cwd=cwd or self.folder,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=subprocess.STDOUT,
            )
        process.log = log
        self._processes.append(process)
        return process

    def wait_for(self, condition):
        """Fails at once, with the log, if a process that nobody has waited for ends first."""
        running = [process for process in self._processes if process.returncode is None]

        def holds():
            time.sleep(0.1)  # leaves the cores to the processes
            ended = [process for process in running if process.poll() is not None]
            value = condition()
            assert value or not ended, f"{ended[0].log.name} ended:\n{ended[0].output[-3000:]}"
            return value

        return eventually(holds, seconds=180)

    def exit_status(self, process):
        self.wait_for(lambda: process.poll() is not None)
        return process.returncode

    def __exit__(self, *_):
        for process in self._processes:
            if process.poll() is None:
                for pid in [*process.children(), process.pid]:  # torchrun's would outlive it
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
                process.wait()
