"""Torch networks as served parts, and the scaling that they start with."""

import io
import warnings

import numpy as np
import torch

from models.arrays import Matrix
from models.network import Network
from training.encoding import fit_profile
from training.steps import store


class Squash(torch.nn.Module):
    """Centre and scale each column, flatten its tails, and put a missing value in the middle."""

    medians: torch.Tensor
    spreads: torch.Tensor

    def __init__(self, matrix: Matrix) -> None:
        super().__init__()
        profile = fit_profile(matrix)
        self.register_buffer("medians", torch.tensor(profile.medians, dtype=torch.float32))
        self.register_buffer("spreads", torch.tensor(profile.spreads, dtype=torch.float32))

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        scaled = (rows - self.medians) / self.spreads / 4
        return 4 * torch.tanh(torch.where(torch.isnan(scaled), 0.0, scaled))


def export_network(
    network: torch.nn.Module, inputs: dict[str, np.ndarray], files: dict[str, bytes]
) -> Network:
    """`inputs` are examples of the network's arguments, under their names in `Features`."""
    graph = io.BytesIO()
    with warnings.catch_warnings():
        # The tracer warns that it is old, and about recurrent layers' batch size, which is free.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network.eval(),
            tuple(torch.from_numpy(array) for array in inputs.values()),
            graph,  # type: ignore[arg-type]
            input_names=list(inputs),
            dynamic_axes={name: {0: f"{name}_rows"} for name in inputs},
            dynamo=False,
        )
    return Network(store(files, graph.getvalue(), "onnx"))
