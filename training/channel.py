"""Fitting one channel's steps in order, and exporting them as one part."""

from collections.abc import Sequence

from models.arrays import Flags, Floats
from models.features import Features
from models.parts import Part
from training.steps import Step, build


def fit_channel(
    steps: Sequence[Step],
    encoded: Features,
    fraud: Flags,
    emphasis: Floats,
    seed: int,
    files: dict[str, bytes],
) -> Part:
    last = build(steps[-1], seed)
    rows = encoded if getattr(last, "reads_sequences", False) else encoded.matrix
    part: Part = last.fit(rows, fraud, sample_weight=emphasis).export(files)
    return part
