"""Unix times, whose size shows their unit."""

import numpy as np

from models.arrays import Floats

FIRST_S, LAST_S = 6e8, 4e9
"""The years 1989 to 2096. They span less than a factor of 1,000, so no count fits two units."""


def epoch_micros(counts: Floats) -> Floats:
    """Seconds, milli-, micro- or nanoseconds as whole microseconds, and NaN for other numbers."""
    micros = np.full(len(counts), np.nan)
    for per_second in (1, 1e3, 1e6, 1e9):
        fits = (counts >= FIRST_S * per_second) & (counts < LAST_S * per_second)
        micros[fits] = counts[fits] * (1e6 / per_second)
    return np.round(micros)
