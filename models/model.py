"""A model as it is served: two channels, their fusion and a threshold."""

import copy
from dataclasses import dataclass
from typing import Self

import msgspec
import numpy as np

from models.arrays import Flags, Floats, Selection
from models.encoding import Encoder, Encoding
from models.features import Features, feature_names
from models.fusion import Fusion
from models.parts import Part
from models.reasons import Attributor, Channel, Explanation, Profile, top_reasons
from models.runner import Files, Runner, sigmoid
from models.schema import Schema
from models.transactions import Columns

CHUNK_ROWS = 4096


class Spec(msgspec.Struct, frozen=True, kw_only=True):
    """All of a model but its files, which the parts name."""

    encoding: Encoding
    profile: Profile
    static: Part
    sequence: Part
    fusion: Fusion
    threshold: float
    """A fused score at or above it raises an alert."""


@dataclass(frozen=True)
class Scores(Columns):
    """Calibrated probabilities of fraud."""

    static: Floats
    sequence: Floats
    fused: Floats
    alert: Flags

    @classmethod
    def of(cls, static: Floats, sequence: Floats, fusion: Fusion, threshold: float) -> Self:
        """From the channels' own log-odds."""
        static, sequence = fusion.static(static), fusion.sequence(sequence)
        fused = sigmoid(fusion.fuse(static, sequence))
        return cls(sigmoid(static), sigmoid(sequence), fused, fused >= threshold)


class Model:
    def __init__(self, schema: Schema, spec: Spec, files: Files) -> None:
        self.schema, self.spec, self.files = schema, spec, files
        self._names = feature_names(schema)
        self._encode = Encoder(spec.encoding)
        self._static, self._sequence = spec.static.load(files), spec.sequence.load(files)
        membership = np.eye(len(self._names))[self._encode.origins(len(self._names))]
        medians, spreads = np.array([spec.profile.medians, spec.profile.spreads], np.float32)
        self._attributors = [
            Attributor(runner, medians, spreads, membership)
            for runner in (self._static, self._sequence)
        ]

    def with_threshold(self, threshold: float) -> Self:
        model = copy.copy(self)
        model.spec = msgspec.structs.replace(self.spec, threshold=float(threshold))
        return model

    def score(self, features: Features) -> Scores:
        encoded = self._encode(compact(features))
        static, sequence = run(self._static, encoded), run(self._sequence, encoded)
        return Scores.of(static, sequence, self.spec.fusion, self.spec.threshold)

    def explain(self, features: Features, rows: Selection) -> list[Explanation]:
        """An explanation for each of `rows`, in their order.

        The channel is "both" unless exactly one would have alerted alone. Reasons come from the
        static channel, except where the sequential one raised the alert alone.
        """
        chosen = compact(features[rows])
        if not len(chosen):
            return []
        encoded, fusion = self._encode(chosen), self.spec.fusion
        votes = fusion.votes(
            fusion.static(run(self._static, encoded)), fusion.sequence(run(self._sequence, encoded))
        )
        static, sequence = (sigmoid(vote) >= self.spec.threshold for vote in votes)
        channels: list[Channel] = np.select(
            [static == sequence, static], ["both", "static"], "sequence"
        ).tolist()
        alone = sequence & ~static
        found: dict[int, Explanation] = {}
        for attribute, own in zip(self._attributors, (~alone, alone), strict=True):
            places = np.flatnonzero(own)
            for method, some, shares in attribute(encoded[places]):
                reasons = top_reasons(self._names, chosen.matrix[places[some]], shares)
                for place, top in zip(places[some].tolist(), reasons, strict=True):
                    found[place] = Explanation(channels[place], method, top)
        return [found[place] for place in range(len(chosen))]


def run(runner: Runner, encoded: Features) -> Floats:
    """A part's log-odds for any number of rows, in bounded memory."""
    starts = range(0, len(encoded), CHUNK_ROWS)
    chunks = (compact(encoded[start : start + CHUNK_ROWS]) for start in starts)
    return np.concatenate([np.empty(0), *(runner.logits(chunk) for chunk in chunks)])


def compact(features: Features) -> Features:
    """The same features without the steps that belong to other rows, where those are many."""
    if len(features.steps) <= 1 + features.sequences.size:
        return features
    used, places = np.unique(np.append(features.sequences, 0), return_inverse=True)
    sequences = places[:-1].astype(np.int32).reshape(features.sequences.shape)
    return Features(features.matrix, features.steps[used], sequences)
