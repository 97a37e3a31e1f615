import os

import pytest

on_demand = pytest.mark.skipif(
    not os.environ.get("LONG_TESTS"), reason="set LONG_TESTS=1 to run it"
)
