"""Format 1 did not follow which columns have values, and its monitors listed date formats."""

import numpy as np

from novelstream.storage.saved import Saved

_PATIENCE = 1020  # rows; generous, since the warm-up's own gaps are no longer known


def migrate(model: Saved) -> None:
    for session in model.find("core.session"):
        schema = session["schema"]
        others = [c["name"] for c in schema["columns"] if c["kind"] not in ("number", "empty")]
        names = ([] if schema["is_sparse"] else schema["number_names"]) + others
        session["presence"] = _watch("tables.presence", names, others=others)
    for layout in model.find("metrics.layout"):
        formats, layout["clock"] = layout.pop("formats"), None
        if layout["time"]:
            # Its rates are per tick of the clock, so the unit stays 1 even for milliseconds.
            layout["clock"] = Saved(
                "tables.clock",
                orders=["mdy" if form.startswith("%m") else "dmy" for form in formats[:1]],
                unit=1.0,
                is_dated=bool(formats),
                last=None,
                shift=0.0,
            )
        keys = layout["time"], "/".join(layout["sources"]), layout["metric"]
        layout["watch"] = _watch("tables.gap-watch", [*layout["values"], *filter(None, keys)])


def _watch(tag: str, names: list[str], **more: list[str]) -> Saved:
    state = np.full((len(names), 4), [_PATIENCE, _PATIENCE, 0, 0], np.int64)
    return Saved(tag, names=names, state=state, **more)
