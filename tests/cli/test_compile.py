"""`novelstream compile`."""

from pathlib import Path

from novelstream.applications.metrics import Monitor
from novelstream.detector import Detector
from novelstream.runtime import rehearsals


def test_each_use_is_rehearsed_to_its_last_step_and_leaves_no_file(command, monkeypatch):
    reached = []
    for kind, step in (Detector, "forget"), (Detector, "dismiss"), (Monitor, "fit"):
        real = getattr(kind, step)
        monkeypatch.setattr(kind, step, lambda *a, real=real: reached.append(real) or real(*a))
    said = command("compile").output
    assert all(f"Ready for {use}," in said for use in rehearsals.USUAL)
    assert [each.__name__ for each in reached] == ["dismiss", "forget"] * 3 + ["fit"] * 2
    assert not list(Path().iterdir())


def test_an_unknown_use_is_refused_before_any_work(command):
    said = command("compile tables ecsmine", 1).output
    assert "ecsminer" in said and "Ready" not in said
