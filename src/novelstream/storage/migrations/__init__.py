"""Bring the plain data of an earlier format up to date.

A migration is a function that changes a model's `Saved` in place. It uses no class of the format
that it leaves, and states its own constants, since today's may change. To add one, write a module
here and list its function in `STEPS`:

    def migrate(model: Saved) -> None:
        for scaler in model.find("tables.scaler"):
            scaler.rename("parameters", "coefficients")
            scaler["limit"] = 4.0
"""

from collections.abc import Callable

from novelstream.storage.migrations import (
    article_settings,
    checkpoints,
    class_names,
    core,
    encoding,
    ensemble,
    exemplar,
    monitors,
    own_attributes,
    presence,
)
from novelstream.storage.saved import Saved

# By the format that they leave, in order.
STEPS: dict[int, list[Callable[[Saved], None]]] = {
    1: [
        class_names.migrate,  # first, so that the others can find objects by their tags
        article_settings.migrate,
        own_attributes.migrate,  # before any other gives a detector new fields
        checkpoints.migrate,
        presence.migrate,
        monitors.migrate,
        encoding.migrate,
        core.migrate,
        exemplar.migrate,
        ensemble.migrate,
    ],
}
FORMAT_VERSION = max(STEPS) + 1


def upgrade(model: Saved, version: int) -> None:
    for left in range(version, FORMAT_VERSION):
        for step in STEPS[left]:
            step(model)
