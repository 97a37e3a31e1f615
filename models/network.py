"""Networks and other smooth models, served by ONNX Runtime."""

import msgspec
import numpy as np

from models.arrays import Floats
from models.features import Features
from models.runner import Files, Runner


class Network(msgspec.Struct, frozen=True, tag="network"):
    """An ONNX graph whose inputs are named after fields of `Features`. It returns log-odds."""

    file: str

    def load(self, files: Files) -> Runner:
        return NetworkRunner(files[self.file])


class NetworkRunner(Runner):
    def __init__(self, graph: bytes) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._inputs = [entry.name for entry in self._session.get_inputs()]

    def logits(self, features: Features) -> Floats:
        (logits,) = self._session.run(None, {n: getattr(features, n) for n in self._inputs})
        return np.asarray(logits, np.float64).reshape(-1)
