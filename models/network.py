"""Networks and other smooth models, served by ONNX Runtime."""

import msgspec
import numpy as np

from models.arrays import Floats
from models.features import Features
from models.runner import Files, Runner


class Network(msgspec.Struct, frozen=True, tag="network"):
    """An ONNX graph whose inputs are named after fields of `Features`. It returns log-odds."""

    file: str
    most_rows: int | None = None
    """How many rows to run at once, where each takes much memory."""

    def load(self, files: Files) -> Runner:
        return NetworkRunner(files[self.file], self.most_rows)


class NetworkRunner(Runner):
    def __init__(self, graph: bytes, most_rows: int | None = None) -> None:
        import onnxruntime

        self._most_rows = most_rows
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._inputs = [entry.name for entry in self._session.get_inputs()]

    def logits(self, features: Features) -> Floats:
        size = self._most_rows or len(features)
        chunks = (features[start : start + size] for start in range(0, len(features), size))
        return np.concatenate([self._run(chunk) for chunk in chunks])

    def _run(self, features: Features) -> Floats:
        (logits,) = self._session.run(None, {n: getattr(features, n) for n in self._inputs})
        return np.asarray(logits, np.float64).reshape(-1)
