"""How two channels' log-odds become three probabilities."""

import msgspec
import numpy as np

from models.arrays import Floats


class Calibration(msgspec.Struct, frozen=True):
    """A straight line from a channel's log-odds to the true ones."""

    slope: float = 1.0
    bias: float = 0.0

    def __call__(self, logits: Floats) -> Floats:
        return self.slope * logits + self.bias


class Blend(msgspec.Struct, frozen=True, tag="blend"):
    """One score: a weighted sum of the calibrated log-odds."""

    static: Calibration
    sequence: Calibration
    static_weight: float
    sequence_weight: float
    bias: float

    def votes(self, static: Floats, sequence: Floats) -> tuple[Floats, Floats]:
        """What each channel would give as the fused log-odds if it stood alone."""
        return static, sequence

    def fuse(self, static: Floats, sequence: Floats) -> Floats:
        return self.static_weight * static + self.sequence_weight * sequence + self.bias


class Either(msgspec.Struct, frozen=True, tag="either"):
    """Independent channels. `shift` moves the sequential one's threshold onto the static one's."""

    static: Calibration
    sequence: Calibration
    shift: float

    def votes(self, static: Floats, sequence: Floats) -> tuple[Floats, Floats]:
        return static, sequence + self.shift

    def fuse(self, static: Floats, sequence: Floats) -> Floats:
        return np.maximum(*self.votes(static, sequence))


Fusion = Blend | Either
