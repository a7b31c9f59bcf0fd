"""Starts a run's replay server and actors as children, and keeps them running."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from common.addresses import DEFAULT_LEARNER, MAX_IPC_PATH_BYTES, host_of
from common.errors import InputError, RunError
from common.process import LAUNCHER_FOLDER, log
from learner.options import TrainOptions

# A child that ends this often, while the run gains no step, is failing and not unlucky.
_MOST_ENDS = 4
_NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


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


class _Child:
    def __init__(self, name: str, arguments: list[str], environment: dict[str, str]) -> None:
        self._name, self._arguments, self._environment = name, arguments, environment
        self.ends = 0
        self._start()

    def _start(self) -> None:
        self._process = start_child(self._arguments, self._environment)

    def supervise(self) -> None:
        status = self._process.poll()
        if status is None:
            return
        if status == InputError.status:
            raise InputError(f"the {self._name} refused its settings or its environment")
        self.ends += 1
        if self.ends == _MOST_ENDS:
            raise RunError(f"the {self._name} keeps ending, last with status {status}")
        log.warning("the %s ended with status %d; starting it again", self._name, status)
        self.stop()
        self._start()

    def stop(self) -> None:
        with self._process:  # closes stdin, and waits
            self._process.kill()  # children hold nothing worth saving


class Launcher:
    """Knows where the learner listens and where replay is, whoever runs it."""

    def __init__(self, options: TrainOptions, actors: int, replay_memory: int) -> None:
        self._options, self._actors, self._replay_memory = options, actors, replay_memory
        self._children: list[_Child] = []
        self._folder = ""

    def __enter__(self) -> Self:
        options = self._options
        if self._actors or not options.replay:
            roomy = len(os.fsencode(tempfile.gettempdir())) < MAX_IPC_PATH_BYTES - 32
            self._folder = tempfile.mkdtemp(prefix="pcrl-", dir=None if roomy else "/tmp")
        private_learner = f"ipc://{self._folder}/learner"
        self.learner = options.bind or (DEFAULT_LEARNER if options.replay else private_learner)
        try:
            self.replay = options.replay or self._own_replay_address()
            if not options.replay:
                memory = str(self._replay_memory)
                self._launch("replay server", ["replay", "--bind", self.replay, "--memory", memory])
            allowed = [f"--allow={module}" for module in options.allow]
            for number in range(self._actors):
                self._launch(f"actor {number}", ["actors", "--learner", self.learner, *allowed])
        except BaseException:
            self.__exit__()
            raise
        return self

    def _own_replay_address(self) -> str:
        """Wherever actors can reach the learner, they must reach its replay server too."""
        host = host_of(self.learner)
        if host is None:
            return f"ipc://{self._folder}/replay"
        try:
            with socket.create_server((host, 0)) as probe:
                return f"tcp://{host}:{probe.getsockname()[1]}"
        except OSError as error:
            raise InputError(f"cannot listen on {self.learner}: {error}") from None

    def _launch(self, name: str, arguments: list[str]) -> None:
        if self._options.metrics_port is not None:
            port = self._options.metrics_port + 1 + len(self._children)
            if port > 65535 or self.learner.endswith(f":{port}"):
                raise InputError(f"--metrics-port: the {name} cannot take the next port, {port}")
            arguments += ["--metrics-host", self._options.metrics_host, "--metrics-port", str(port)]
        self._children.append(_Child(name, arguments, child_environment(self._folder) | _NO_GPU))

    @property
    def starts_all(self) -> bool:
        return bool(self._actors) and not self._options.replay

    def describe(self) -> str:
        children = f"{self._actors} actor{'s' * (self._actors != 1)}"
        if self._options.bind or self._options.replay:
            return f"with {children} of its own, at {self.learner}, and replay at {self.replay}"
        return f"with {children} and a replay server"

    def supervise(self) -> None:
        for child in self._children:
            child.supervise()

    def note_progress(self) -> None:
        for child in self._children:
            child.ends = 0

    def stop(self) -> None:
        while self._children:
            self._children.pop().stop()

    def __exit__(self, *_: object) -> None:
        self.stop()
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)
