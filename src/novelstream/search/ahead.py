"""Have a second process compile kernels into the cache, before this one needs them.

Nothing waits for it. Whatever it has not finished in time is compiled here as usual.
"""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import Any

import numba

from novelstream.search.compiling import dispatcher_of, missing_from

Call = tuple[Any, ...]  # a kernel, and arguments of the types that it will get

_PULSE = 0.05  # seconds between the second process's checks that the first is still there


def compile_ahead(calls: Sequence[Call]) -> Thread | None:
    """Unless the first is cached. The thread lasts as long as the process, if one is started."""
    typed = [(dispatcher_of(each), tuple(map(numba.typeof, values))) for each, *values in calls]
    if not (folder := missing_from(*typed[0])) or not _can_start_python():
        return None
    jobs = [(each.py_func.__module__, each.__name__, signature) for each, signature in typed]
    thread = Thread(target=_delegate, args=(pickle.dumps(jobs), folder), daemon=True)
    thread.start()
    return thread


def _can_start_python() -> bool:
    """A frozen program, or one that embeds Python, would only start itself again."""
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    return is_python and not getattr(sys, "frozen", False)


def _delegate(jobs: bytes, folder: Path) -> None:
    """The lock fails if the cache cannot be written, or another process is being helped."""
    from filelock import FileLock

    paths = {
        "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
        "NUMBA_CACHE_DIR": str(vars(numba.config)["CACHE_DIR"]),  # a program may have assigned it
    }
    with suppress(OSError, NotImplementedError), FileLock(folder / "ahead.lock", timeout=0):
        subprocess.run(
            [sys.executable, "-B", "-P", "-m", __name__],
            input=jobs,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | paths,
        )


def _end_with_parent() -> None:
    """However the parent ends, its end of the pipe closes."""
    with suppress(OSError):
        while os.write(1, b"."):
            time.sleep(_PULSE)
    os._exit(0)


if __name__ == "__main__":
    Thread(target=_end_with_parent, daemon=True).start()
    for module, name, signature in pickle.load(sys.stdin.buffer):
        dispatcher_of(getattr(import_module(module), name)).compile(signature)
