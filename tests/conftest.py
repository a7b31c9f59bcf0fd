import os
import signal
import socket
import subprocess
import sys

import pytest
import torch
from helpers import Process
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.register_profile("long", deadline=None, max_examples=20_000, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of many processes compiles the source


@pytest.fixture
def free_port():
    """Makes the first of `count` consecutive free loopback ports, below the ephemeral range."""
    candidates = iter(range(20000 + os.getpid() % 100 * 100, 32000, 16))

    def find(count=1):
        for first in candidates:
            try:
                for port in range(first, first + count):
                    socket.create_server(("127.0.0.1", port)).close()
            except OSError:
                continue
            return first
        raise AssertionError("no free port")

    return find


@pytest.fixture
def spawn(tmp_path):
    """Starts `python -m ...` in the test's folder, and ends it with the test."""
    processes = []

    def start(*arguments):
        log = tmp_path / f"process-{len(processes)}.log"
        with log.open("w") as file:
            process = Process(
                [sys.executable, "-m", *map(str, arguments)],
                cwd=tmp_path,
                stdout=file,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        process.log = log
        processes.append(process)
        return process

    yield start
    for process in processes:
        process.send_signal(signal.SIGKILL)
        process.wait()


@pytest.fixture
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
