"""Scoring as a skilled user would write it: orjson, numpy, XGBoost and ONNX Runtime.

It reads the files of a version trained with the reference recipe, and calls no code of ours.
"""

from operator import itemgetter
from struct import Struct

import numpy as np
import onnxruntime
import orjson
import xgboost

STEPS = 10


class Models:
    def __init__(self, home, threads, chunk):
        self._name, self._chunk = (
            orjson.loads((home / "models/active").read_bytes())["model"],
            chunk,
        )
        folder = home / "models" / self._name
        manifest = orjson.loads((folder / "manifest.json").read_bytes())
        self.schema, self._spec = manifest["schema"], manifest["spec"]
        self._trees = xgboost.Booster(model_file=folder / self._spec["static"]["file"])
        self._trees.set_param({"nthread": threads})
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._network = onnxruntime.InferenceSession(
            folder / self._spec["sequence"]["file"], options
        )

    def decide(self, ids, times, matrix, steps_of):
        """`steps_of(start, stop)` gives the network's inputs for some of the rows."""
        fusion, count, name = self._spec["fusion"], len(ids), self._name
        # The network is faster on pieces that fit the processor's cache.
        pieces = (steps_of(at, min(at + self._chunk, count)) for at in range(0, count, self._chunk))
        logits = {
            "static": self._trees.inplace_predict(
                matrix, predict_type="margin", validate_features=False
            ),
            "sequence": np.concatenate([self._network.run(None, piece)[0] for piece in pieces]),
        }
        static, sequence = (
            fusion[channel]["slope"] * own.astype(np.float64) + fusion[channel]["bias"]
            for channel, own in logits.items()
        )
        fused = fusion["static_weight"] * static + fusion["sequence_weight"] * sequence
        scores = 1 / (1 + np.exp(-np.array([fused + fusion["bias"], static, sequence])))
        alerts, dumps = (scores[0] >= self._spec["threshold"]).tolist(), orjson.dumps
        return [
            dumps(
                {
                    "id": key,
                    "time": time,
                    "score": score,
                    "static_score": static_score,
                    "sequence_score": sequence_score,
                    "alert": alert,
                    "model": name,
                }
            )
            for key, time, score, static_score, sequence_score, alert in zip(
                ids, times, *scores.tolist(), alerts, strict=True
            )
        ]


class Scoring:
    """For data with no card column. Its one window is in memory only, so a restart loses it."""

    def __init__(self, home, threads, chunk):
        self._models = Models(home, threads, chunk)
        numeric = self._models.schema["numeric"]
        self._time, self._numbers = self._models.schema["time"], itemgetter(*numeric)
        self._pack = Struct(f"{len(numeric)}d").pack
        self._last = np.load(home / "past.npz")["rows"][1 - STEPS :, : len(numeric)]
        self._sequences = np.add.outer(np.arange(chunk), np.arange(STEPS)).astype(np.int32)

    def __call__(self, values):
        ids, times, packed = [], [], []
        pack, numbers, time = self._pack, self._numbers, self._time
        for message in map(orjson.loads, values):
            ids.append(message["id"])
            times.append(message[time])
            packed.append(pack(*numbers(message)))
        rows = np.frombuffer(b"".join(packed)).reshape(len(ids), -1).astype(np.float32)
        steps = np.concatenate([self._last, rows])
        self._last = steps[1 - STEPS :]

        def steps_of(start, stop):
            own = steps[start : stop + STEPS - 1]
            return {"steps": own, "sequences": self._sequences[: stop - start]}

        hours = (np.array(times) % 86_400 / 3600).astype(np.float32)
        return self._models.decide(ids, times, np.column_stack([rows, hours]), steps_of)
