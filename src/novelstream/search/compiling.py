"""The decorators that compile every kernel, and the cache of their machine code.

| Decorator | Called from | May allocate |
|---|---|---|
| `kernel` | Python or other kernels | Yes |
| `bare_kernel` | Python | No |
| `step`, `inlined` | Kernels and each other | No |

Bare code does without reference counts, which cost a short loop more than its work does.
"""

import logging
import os
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from hashlib import sha256
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import CompileResultCacheImpl, FunctionCache, IndexDataCacheFile
from numba.extending import is_jitted

from novelstream.search.linking import Linker

_CONFIG: Any = numba.config
ALL_THREADS: int = _CONFIG.NUMBA_NUM_THREADS

# Sums may be reordered and fused, at compile time only; NaN and infinity keep their meaning.
FAST = {"reassoc", "contract", "nsz"}

_OUTER: dict[str, Any] = {"nogil": True, "no_cfunc_wrapper": True, "pipeline_class": Linker}
_BARE: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
# Without a wrapper for Python, a function is only linked into its callers.
_INNER: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
step: Any = partial(numba.njit, **_BARE, **_INNER)
inlined: Any = partial(step, forceinline=True)


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile a function on first use, cache it, and release the GIL while it runs.

    Write `@kernel`, or `@kernel(error_model="numpy")` with any other options of `numba.njit`.
    """
    if function is None:
        return partial(kernel, **options)
    compiled: Any = numba.njit(**_OUTER | options)(function)
    _digest(function.__code__.co_filename)  # as it was imported, should it be edited later
    if found := _cache_for(function):
        compiled._cache = found
    return compiled


bare_kernel: Any = partial(kernel, **_BARE)


def direct(function: Any) -> Callable[..., Any]:
    """A kernel for callers whose arguments always have the same types, down to their layout.

    Numba's check of those types takes ten times as long as a call.
    """
    compiled = None

    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is None:
            compiled = function.compile(tuple(map(numba.typeof, arguments)))
        return compiled(*arguments)

    call.dispatcher = function  # type: ignore[attr-defined]
    return call


def dispatcher_of(function: Any) -> Any:
    """Numba's own object for a kernel, even a `direct` one."""
    return getattr(function, "dispatcher", function)


def missing_from(dispatcher: Any, signature: Any) -> Path | None:
    """The folder of a kernel's cache, if it has one and has yet to be compiled for these types."""
    found = getattr(dispatcher, "_cache", None)
    if not isinstance(found, _Cache) or signature in dispatcher.overloads:
        return None
    with suppress(OSError):
        if not found.lists(signature, dispatcher.targetctx.codegen()):
            return Path(found.cache_path)
    return None


_SHARED = "compiling.py", "lanes.py", "linking.py"  # every kernel is made with these
_PLACES: Any = CompileResultCacheImpl._locator_classes


class _Prepared(_PLACES[0]):
    """NUMBA_CACHE_DIR, even if it can only be read: an image brings it filled."""

    def ensure_cache_path(self) -> None:
        if not Path(self.get_cache_path()).is_dir():
            super().ensure_cache_path()


class _Places(CompileResultCacheImpl):
    _locator_classes = (_Prepared, *_PLACES[1:])  # type: ignore[assignment]


class _Files(IndexDataCacheFile):
    """Code is kept with its key, since Numba's index can point to the wrong file.

    Two writers may take the same number, and a file is listed before its old code is replaced.
    """

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (key, data))

    def load(self, key: Any) -> Any:
        found = super().load(key)
        return found[1] if found and found[0] == key else None


class _Cache(FunctionCache):
    """Numba's cache watches only a function's own file. This one also watches what it uses."""

    _impl_class = _Places

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _Files(self.cache_path, self._impl.filename_base, stamp)

    def lists(self, sig: Any, codegen: Any) -> bool:
        return self._index_key(sig, codegen) in self._cache_file._load_index()

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        shared = [_digest(str(Path(__file__).with_name(name))) for name in _SHARED]
        used = "\n".join([*shared, *_ingredients(self._py_func, set())])
        return super()._index_key(sig, codegen), sha256(used.encode()).hexdigest()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        found = super().load_overload(sig, target_context)
        if found is None:
            _say_once(logging.INFO, "Compiling, once: 20 to 30 seconds.")
        return found

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk costs only another compilation
            super().save_overload(sig, data)


def _cache_for(function: Callable[..., Any]) -> _Cache | None:
    """A cache in one of Numba's own places, or else in the folder for temporary files."""
    with suppress(RuntimeError):  # none of those can be written
        return _Cache(function)
    chosen = _CONFIG.CACHE_DIR
    try:
        _CONFIG.CACHE_DIR = _private_folder()
        return _Cache(function)
    except (OSError, RuntimeError):
        _say_once(
            logging.WARNING,
            "Compiled code cannot be kept, so every start is slow; "
            "set NUMBA_CACHE_DIR to a folder that you can write.",
        )
        return None
    finally:
        _CONFIG.CACHE_DIR = chosen


def _private_folder() -> str:
    """The cache holds code, so a folder that anyone else could have written will not do."""
    user = os.getuid() if os.name == "posix" else 0  # elsewhere, each user has a temporary folder
    folder = Path(tempfile.gettempdir(), f"novelstream-kernels-{user}")
    folder.mkdir(mode=stat.S_IRWXU, exist_ok=True)
    found = folder.lstat()
    if os.name == "posix" and (
        found.st_uid != user or found.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    ):
        raise PermissionError(folder)
    return str(folder)


def _ingredients(function: Any, seen: set[Any]) -> Iterator[str]:
    """All that Numba freezes into a function: its source, its constants, and those of callees."""
    yield _digest(function.__code__.co_filename)
    names = sorted(_names(function.__code__))
    scopes = [function.__globals__]
    for scope in scopes:  # grows, to follow `module.name`
        for name in filter(scope.__contains__, names):
            value = scope[name]
            if isinstance(value, ModuleType):
                if value is not np and not any(vars(value) is known for known in scopes):
                    scopes.append(vars(value))
            elif is_jitted(value):
                yield f"{name} {_spelled(value.targetoptions)}"
                if value not in seen:
                    seen.add(value)
                    yield from _ingredients(value.py_func, seen)
            else:
                yield f"{name} {_spelled(value)}"


def _names(code: CodeType) -> set[str]:
    inner = [_names(part) for part in code.co_consts if isinstance(part, CodeType)]
    return set(code.co_names).union(*inner)


def _spelled(value: Any) -> str:
    """A constant, spelled the same in every process."""
    match value:
        case np.ndarray():
            return f"{value.dtype}{value.shape}{sha256(value.tobytes()).hexdigest()}"
        case dict() | set():
            return str(sorted(map(_spelled, value.items() if isinstance(value, dict) else value)))
        case tuple():
            return str([_spelled(part) for part in value])
        case int() | float() | str() | bytes() | np.generic() | np.dtype():
            return repr(value)
    return str(getattr(value, "_fields", ""))  # of a named tuple's class


@cache
def _digest(path: str) -> str:
    return sha256(Path(path).read_bytes()).hexdigest()


@cache
def _say_once(level: int, message: str) -> None:
    logging.getLogger("novelstream").log(level, message)
