"""What a model learns about its columns without looking at labels."""

import numpy as np

from models.arrays import Matrix
from models.encoding import Category, Encoding
from models.features import feature_names
from models.reasons import Profile
from models.schema import Schema

KNOWN_CATEGORIES = 2000
FLAGGED_CATEGORIES = 32
LEAST_ROWS = 5
"""A rarer category counts as unseen, as a new one will when it is served."""
PROFILE_ROWS = 20_000


def fit_encoding(schema: Schema, matrix: Matrix) -> Encoding:
    categories = []
    for name in schema.categorical:
        column = feature_names(schema).index(name)
        seen = matrix[:, column]
        codes, counts = np.unique(seen[~np.isnan(seen)], return_counts=True)
        common = np.argsort(-counts, kind="stable")[:KNOWN_CATEGORIES]
        common = common[counts[common] >= LEAST_ROWS]
        known = np.sort(common)
        tables = (codes[known], counts[known] / len(seen), codes[common[:FLAGGED_CATEGORIES]])
        categories.append(Category(column, *(tuple(table.tolist()) for table in tables)))
    return Encoding(tuple(categories))


def fit_profile(encoded: Matrix) -> Profile:
    """Medians, and spreads that a few huge values do not move. Both are always finite."""
    medians, spreads = [], []
    for column in encoded[:: max(1, len(encoded) // PROFILE_ROWS)].T:
        known = column[~np.isnan(column)].astype(np.float64)
        low, median, high = np.percentile(known, [5, 50, 95]) if len(known) else (0.0, 0.0, 0.0)
        medians.append(float(median))
        # The middle 90% of a normal distribution is 3.29 standard deviations wide.
        spreads.append(float(high - low) / 3.29 if high - low > 1e-12 else 1.0)
    return Profile(tuple(medians), tuple(spreads))
