"""Format 1's published methods kept a second record of verdicts, and of groups' members."""

import numpy as np

from novelstream.storage.saved import Saved


def migrate(model: Saved) -> None:
    for region in model.find("ensemble.emerging"):
        region.tag = "ensemble.region"
        region.rename("members", "points")
        region.rename("last_row", "used_at")
    for labels in model.find("ensemble.labels"):
        labels["interim_reach"] = labels["reach"]
    for method in (each for each in model.find("ensemble.ensemble") if "history" in each):
        history, discovery = method["history"], method["discovery"]
        classes, statuses, claims = history.pop("answers").T.copy()
        strangeness, _, confidence = history.pop("scores").T.copy()
        history.update(classes=classes, statuses=statuses, strangeness=strangeness)
        history.tag = "ensemble.outcomes"
        method["outcomes"] = discovery["outcomes"] = method.pop("history")
        if method["period"]:
            points = np.concatenate(method["period"])
            places = np.arange(history["now"] - len(points), history["now"]) % history["size"]
            method["period"] = [(points, claims[places].astype(np.int64), confidence[places])]
        groups = discovery["groups"]
        jobs = {"claiming": "open", "muting": "dismissed", "untrained": "named", "now": "now"}
        discovery["regions"] = Saved("ensemble.regions", **{a: groups[b] for a, b in jobs.items()})
        discovery.drop("history", "groups")
