"""Which transactions a model version may have been fitted on, so that its scores flatter it."""

import numpy as np

from models.arrays import Flags, Floats
from models.manifest import Manifest


def in_trained_period(manifest: Manifest, time: Floats) -> Flags:
    """Never, where times are only row numbers: every file has those."""
    if manifest.schema.time is None:
        return np.zeros(len(time), bool)
    return (time >= manifest.data.first_s) & (time <= manifest.data.last_s)
