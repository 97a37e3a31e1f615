"""river's Page-Hinkley test for values that should stay near zero, and what a shift looks like."""

from collections import deque
from dataclasses import dataclass
from typing import Literal

import numpy as np
from river.drift import PageHinkley

from streams.messages import Signal

PRIOR_COUNT = 200
"""The test compares with a running mean. This many zeros tell it what to expect at first."""


@dataclass(frozen=True)
class Shift:
    kind: Literal["inputs", "scores", "performance"]
    time_s: float
    since_s: float
    signals: list[Signal]


class Rise:
    """Fires once the values' sum, less `slack` for each, has risen by `threshold`."""

    def __init__(self, slack: float, threshold: float) -> None:
        self._slack, self._threshold = slack, threshold
        self._recent: deque[float] = deque(maxlen=200)
        self.reset()

    def reset(self) -> None:
        self._test = PageHinkley(1, self._slack, self._threshold, alpha=1.0, mode="up")
        self._recent.clear()
        for _ in range(PRIOR_COUNT):
            self._test.update(0.0)

    def update(self, value: float) -> bool:
        self._recent.append(value)
        self._test.update(value)
        return bool(self._test.drift_detected)

    def length(self) -> int:
        """How many of the latest values the rise most likely spans."""
        return 1 + int(np.argmax(np.cumsum(np.array(self._recent)[::-1] - self._slack)))
