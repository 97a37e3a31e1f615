import os
import uuid
from pathlib import Path

import pytest

from fraudstream.broker import local_broker
from fraudstream.context import Context

REPOSITORY = Path(__file__).parent.parent

# A developer's own home or cluster must never be what a test works on.
for name in list(os.environ):
    if name.startswith("FRAUDSTREAM_") and name not in (
        "FRAUDSTREAM_CACHE",
        "FRAUDSTREAM_TEST_DATA",
    ):
        del os.environ[name]
os.environ["FRAUDSTREAM_OFFLINE"] = "1"


@pytest.fixture(scope="session")
def cache():
    """The user's cache, so that Kafka is downloaded once and not for every run."""
    return Context(home=REPOSITORY).cache


@pytest.fixture(scope="session")
def bootstrap(tmp_path_factory, cache):
    """The address of a real Apache Kafka that all tests share."""
    with local_broker(tmp_path_factory.mktemp("broker-home"), cache) as address:
        yield address


@pytest.fixture
def prefix():
    return f"test{uuid.uuid4().hex[:12]}"


@pytest.fixture(scope="session")
def shared_data():
    folder = (REPOSITORY / os.environ.get("FRAUDSTREAM_TEST_DATA", "../shared/data")).resolve()
    if not folder.is_dir():
        pytest.skip(f"no public data sets in {folder}; set FRAUDSTREAM_TEST_DATA to their folder")
    return folder
