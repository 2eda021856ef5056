"""A monitor of format 1 had no calendar, heard no silence, and gave incidents no severity.

It keeps all that it had learned, and rings by that until its residuals have scales.
"""

import numpy as np

from novelstream.storage.saved import Saved

_WARNING = 1


def migrate(model: Saved) -> None:
    for case in model.find("metrics.case"):
        case.update(slots=[case.pop("slot")], level=_WARNING)
    for scorer in model.find("metrics.unseen-value"):
        values = scorer["points"][:, 0]
        scorer["tallies"] = np.column_stack([scorer["tallies"], values.min(1), values.max(1)])
    for monitor in model.find("metrics.monitor"):
        cases, opened = monitor.pop("_cases"), monitor.pop("_opened", 0)
        monitor["_tracker"] = Saved(
            "metrics.tracker", cases=cases, standing=[], worst=[], opened=opened, silent=set()
        )
        layout, seats, monitor["_roster"] = monitor.pop("_layout"), monitor.pop("_slots"), None
        if layout is not None:
            register = monitor.pop("_register")
            monitor["_roster"] = Saved(
                "metrics.roster",
                layout=layout,
                most=int(monitor.pop("_most")),
                seats=seats,
                free=monitor.pop("_free"),
                last_heard=register["last_heard"],
            )
            monitor["_judge"] = _judge(monitor.pop("_gauges"), monitor.pop("_scorer"), register)


def _judge(gauges: Saved, scorer: Saved, register: Saved) -> Saved:
    (slots, width), waits = gauges["is_counter"].shape, register["waits"]

    def blank(*shape: int, dtype: type = np.float64) -> np.ndarray:
        return np.zeros((slots, *shape), dtype)

    return Saved(
        "metrics.judge",
        gatherer=Saved("metrics.gatherer", metrics=blank(width, 3), tallies=blank(5)),
        gauges=gauges,
        scorer=scorer,
        calendar=Saved(
            "metrics.calendar",
            past=blank(96, 8, width + 2, dtype=np.float32),
            stamps=blank(96, 8, dtype=np.int32),
            present=blank(8, width + 2, dtype=np.float32),
            bins=blank(),
        ),
        residuals=Saved(
            "metrics.residuals", metrics=blank(17, width, dtype=np.float32), tallies=blank(6)
        ),
        blend=Saved("metrics.blend", views=blank(3, 3), averages=blank()),
        silence=Saved("metrics.silence", series=blank(8), stream=[0.0, 0.0]),
        countdown=Saved("metrics.countdown", rows=np.column_stack([waits, waits, 0 * waits])),
    )
