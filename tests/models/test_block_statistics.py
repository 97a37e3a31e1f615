import numpy as np
import pytest

from models.baseline import BLOCK_ROWS, STRAY_SHARE, Baseline
from models.block_statistics import BlockStatistics


def by_definition(baseline, blocks):
    values = baseline.values
    ranks = np.interp(blocks, values, baseline.ranks)
    ranks[np.isnan(blocks)] = 0.5
    in_range = (blocks >= values[0]) & (blocks <= values[-1])
    usual = np.isin(blocks, values) if baseline.categorical else in_range
    spread = np.minimum(ranks.std(axis=1) / max(baseline.rank_spread, 0.1) / 2, 1)
    unusual = np.sqrt(np.maximum((~usual).mean(axis=1) - STRAY_SHARE, 0))
    return np.column_stack([ranks.mean(axis=1), spread, unusual])


@pytest.mark.parametrize("seed", range(3))
def test_the_compiled_statistics_follow_their_definition(seed):
    random, count = np.random.default_rng(seed), 10 * BLOCK_ROWS
    columns = random.normal(size=count), random.zipf(1.3, count), random.random(count) < 0.02
    rows = np.column_stack([*columns, np.ones(count), np.full(count, np.nan), columns[1]])
    rows = rows.astype(np.float32)
    baselines = [Baseline.of(rows[:2000, i], categorical=i == 5) for i in range(6)]
    for odd in (np.nan, 1e18, -1e18, 0.5):
        rows[random.random(rows.shape) < 0.01] = odd
    blocks = rows.reshape(-1, BLOCK_ROWS, 6)
    expected = np.stack(
        [by_definition(each, blocks[..., i]) for i, each in enumerate(baselines)], 1
    )
    np.testing.assert_allclose(BlockStatistics(baselines).measure(blocks), expected, atol=1e-12)
