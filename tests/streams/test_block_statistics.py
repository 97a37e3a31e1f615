import numpy as np
import pytest

from models.baseline import BLOCK_ROWS, Baseline
from streams.monitor.block_statistics import BlockStatistics


@pytest.mark.parametrize("seed", range(3))
def test_the_compiled_statistics_are_the_baselines_own(seed):
    random, count = np.random.default_rng(seed), 10 * BLOCK_ROWS
    columns = random.normal(size=count), random.zipf(1.3, count), random.random(count) < 0.02
    rows = np.column_stack([*columns, np.ones(count), np.full(count, np.nan), columns[1]])
    rows = rows.astype(np.float32)
    baselines = [Baseline.of(rows[:2000, i], categorical=i == 5) for i in range(6)]
    for odd in (np.nan, 1e18, -1e18, 0.5):
        rows[random.random(rows.shape) < 0.01] = odd
    blocks = rows.reshape(-1, BLOCK_ROWS, 6)
    expected = np.stack([each.measure(blocks[..., i]) for i, each in enumerate(baselines)], 1)
    np.testing.assert_allclose(BlockStatistics(baselines).measure(blocks), expected, atol=1e-12)
