"""Format 1 capped scaled numbers, and measured tokens apart from their embedding."""

import numpy as np

from novelstream.storage.saved import Saved

_LIMIT = 4.0


def migrate(model: Saved) -> None:
    # What a model has learned is in capped units, so the cap stays unless its method lifts it.
    for scaler in model.find("tables.scaler"):
        parameters = scaler["parameters"].astype(np.float64)
        scaler["parameters"] = np.vstack(
            [parameters, np.tile([[_LIMIT], [0]], parameters.shape[1])]
        )
    for metric in model.find("embeddings.learned-metric"):
        metric.drop("sketch_width")
