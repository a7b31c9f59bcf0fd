"""Starts a run's replay server and actors as children, and keeps them running."""

import os
import shutil
import socket
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Self

from common.addresses import MAX_IPC_PATH_BYTES, host_of
from common.errors import InputError
from common.process import usable_cores
from learner.children import Child, child_environment
from learner.options import TrainOptions

_NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
_SECONDS_BETWEEN_LOOKS = 0.1


class Launcher:
    """Knows where the learner listens and where replay is, whoever runs it."""

    def __init__(
        self, options: TrainOptions, actors: int, replay_memory: int, local_learners: int
    ) -> None:
        self._options, self._actors, self._replay_memory = options, actors, replay_memory
        self._local_learners = local_learners
        self._children: list[Child] = []
        self._waiting: list[Callable[[], Child]] = []
        self._cores, self._has_steps = usable_cores(), False
        self._folder = ""
        self._next_look = 0.0

    def __enter__(self) -> Self:
        options = self._options
        if self._actors or not options.replay:
            roomy = len(os.fsencode(tempfile.gettempdir())) < MAX_IPC_PATH_BYTES - 32
            self._folder = tempfile.mkdtemp(prefix="pcrl-", dir=None if roomy else "/tmp")
        self.learner = options.public_address or f"ipc://{self._folder}/learner"
        try:
            self.shards = options.replay or (self._own_replay_address(),)
            if not options.replay:
                flags = ["--bind", *self.shards, "--memory", str(self._replay_memory)]
                self._add("replay server", ["replay", *flags])
            allowed = [f"--allow={module}" for module in options.allow]
            for number in range(self._actors):
                self._add(f"actor {number}", ["actors", "--learner", self.learner, *allowed])
            self._start(self._cores + (not options.replay))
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

    def _add(self, name: str, arguments: list[str]) -> None:
        options, number = self._options, len(self._waiting)
        arguments += ["--stall-seconds", str(options.stall_seconds)]
        if options.keys:
            arguments.append(f"--keys={options.keys.absolute()}")
        if options.metrics_port is not None:
            port = options.metrics_port + self._local_learners + number
            if port > 65535 or self.learner.endswith(f":{port}"):
                raise InputError(f"--metrics-port: the {name} cannot take the next port, {port}")
            arguments += ["--metrics-host", options.metrics_host, "--metrics-port", str(port)]
        environment, inbox = child_environment(self._folder) | _NO_GPU, f"{self._folder}/{number}"
        child = partial(Child, name, arguments, environment, inbox, options.stall_seconds)
        self._waiting.append(child)

    def _start(self, count: int) -> None:
        for _ in range(min(count, len(self._waiting))):
            self._children.append(self._waiting.pop(0)())

    @property
    def starts_all(self) -> bool:
        return bool(self._actors) and not self._options.replay

    def describe(self) -> str:
        children = f"{self._actors} actor{'s' * (self._actors != 1)}"
        if self._options.public_address:
            shards = ", ".join(self.shards)
            return f"with {children} of its own, at {self.learner}, and replay at {shards}"
        return f"with {children} and a replay server"

    def supervise(self) -> None:
        if (now := time.monotonic()) >= self._next_look:
            self._next_look = now + _SECONDS_BETWEEN_LOOKS
            for child in self._children:
                child.supervise()
            # More actors than cores, all loading torch at once, would hold up the first update.
            if self._has_steps:
                self._start(self._cores - sum(child.is_loading for child in self._children))

    def note_progress(self) -> None:
        self._has_steps = True
        for child in self._children:
            child.note_progress()

    def stop(self) -> None:
        self._waiting.clear()
        while self._children:
            self._children.pop().stop()

    def __exit__(self, *_: object) -> None:
        self.stop()
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)
