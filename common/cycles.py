"""Spares a command the garbage collector's full searches, where they would find nothing.

Searching all of torch's and Numba's objects, again and again while they load and once more at the
exit, takes a third of a short command.
"""

import atexit
import gc

_usual_thresholds: list[tuple[int, int, int]] = []


def skip_searches() -> None:
    _usual_thresholds.append(usual := gc.get_threshold())
    gc.set_threshold(*usual[:2], 1000)
    atexit.register(gc.freeze)


def resume_searches() -> None:
    """For a process that has loaded, and may now run for days."""
    if _usual_thresholds:
        gc.set_threshold(*_usual_thresholds.pop())


def search_as_usual() -> None:
    """At the exit too, since a user's objects may have files to flush."""
    resume_searches()
    atexit.unregister(gc.freeze)
