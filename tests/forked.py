"""Runs `python -m pcrl` in a fork of a process that has loaded the libraries, and none of pcrl.

Loading torch takes most of a short command. A fork skips the interpreter's own exit; the `spawn`
fixture starts a whole new one.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    ["torch", "numba.np.arraymath", "numba.cpython.unicode", "scipy.linalg"]
)
_STREAMS = {1: "stdout", 2: "stderr"}


def _as_main(arguments, cwd, environment, folder):
    for number, name in _STREAMS.items():
        os.dup2(os.open(Path(folder, name), os.O_WRONLY | os.O_CREAT), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:] = [str(cwd), *(entry for entry in sys.path if entry != str(Path(__file__).parent))]
    sys.argv[1:] = arguments
    runpy.run_module("pcrl", run_name="__main__", alter_sys=True)


def pcrl(*arguments, cwd=None):
    words = list(map(str, arguments))
    with tempfile.TemporaryDirectory() as folder:
        setting = (words, Path(cwd or ".").resolve(), dict(os.environ), folder)
        process = _FORKS.Process(target=_as_main, args=setting)
        process.start()
        process.join(240)
        process.kill()
        process.join()
        output = [Path(folder, name).read_text() for name in _STREAMS.values()]
    return subprocess.CompletedProcess(words, process.exitcode, *output)
