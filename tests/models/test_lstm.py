from dataclasses import replace

import numpy as np
import pytest
import torch

from models.features import Features
from models.network import Network
from training.default_network import JoinedLstm
from training.lstm_export import export_lstm


@pytest.fixture(scope="module", params=[(16, 64), (16, 0), (5, 7), (40, 70)], ids=str)
def network(request):
    """Large random weights, so that gates saturate and every tensor matters."""
    random = np.random.default_rng(0)
    matrix = random.standard_t(2, size=(150, 21)).astype(np.float32)
    matrix[random.random(matrix.shape) < 0.1] = np.nan
    matrix[0], matrix[1], matrix[:, 3] = 1e18, -1e18, 7
    steps = np.vstack([np.full((1, 18), np.nan, np.float32), matrix[:, :18]])
    sequences = np.maximum(np.arange(150)[:, None] + np.arange(-8, 2), 0).astype(np.int32)
    features = Features(matrix, steps, sequences)
    torch.manual_seed(0)
    module = JoinedLstm(features, *request.param, noise=0.1).eval().requires_grad_(False)
    for name, tensor in module.named_parameters():
        tensor.normal_(std=2 if "weight_ih" in name else 0.3)
    files = {}
    return module, export_lstm(module.named_weights(), files), files, features


def test_log_odds_equal_torchs_and_onnx_runtimes(network):
    module, part, files, features = network
    served = part.load(files).logits(features)
    np.testing.assert_allclose(served, module(features).numpy(), atol=2e-5)
    np.testing.assert_allclose(served, Network(part.file).load(files).logits(features), atol=2e-5)


@pytest.mark.parametrize("size", [1, 7, 33])
def test_log_odds_do_not_depend_on_the_batch(network, size):
    _, part, files, features = network
    runner = part.load(files)
    parts = [runner.logits(features[start : start + size]) for start in range(0, 150, size)]
    np.testing.assert_array_equal(np.concatenate(parts), runner.logits(features))


def test_features_that_do_not_fit_are_refused(network):
    _, part, files, features = network
    with pytest.raises(IndexError):
        part.load(files).logits(replace(features, steps=features.steps[:50]))
    with pytest.raises(ValueError, match="18 columns"):
        part.load(files).logits(replace(features, steps=features.steps[:, :4]))
