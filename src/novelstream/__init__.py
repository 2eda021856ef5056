"""Classify an endless stream, notice classes nobody has seen, and learn them from few labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from novelstream.errors import InputError, ModelFileError, NotFittedError, NovelstreamError

if TYPE_CHECKING:
    from novelstream.change import ChangeDetector
    from novelstream.detector import Detector
    from novelstream.discovery import discover
    from novelstream.verdicts import Verdict, Verdicts

# Imported on first use, so that `novelstream --help` does not wait for NumPy and Numba.
_HOMES = {
    "ChangeDetector": "change",
    "Detector": "detector",
    "discover": "discovery",
    "Verdict": "verdicts",
    "Verdicts": "verdicts",
}

__all__ = [
    "ChangeDetector",
    "Detector",
    "InputError",
    "ModelFileError",
    "NotFittedError",
    "NovelstreamError",
    "Verdict",
    "Verdicts",
    "discover",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'novelstream' has no attribute {name!r}")
    return getattr(import_module(f"novelstream.{_HOMES[name]}"), name)
