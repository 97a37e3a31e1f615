import os
import shutil
import uuid
from pathlib import Path

import pytest

from fraudstream.broker import local_broker
from fraudstream.context import Context
from replay.simulator import simulate
from tests.homes import QUICK, SPLIT, Home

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


@pytest.fixture(scope="session")
def cards_file(tmp_path_factory):
    """A simulated month of card transactions."""
    path = tmp_path_factory.mktemp("data") / "cards.parquet"
    simulate(cards=400, days=30, seed=1).to_parquet(path)
    return path


@pytest.fixture(scope="session")
def trained_home(tmp_path_factory, cards_file):
    """A home that was trained on `cards_file` until `SPLIT`. Copy it before changing it."""
    home = Home(tmp_path_factory.mktemp("trained"))
    home.run("train", cards_file, "--until", SPLIT, "--label-delay", "1d", "--recipe", QUICK)
    return home


@pytest.fixture
def home(trained_home, tmp_path):
    return Home(shutil.copytree(trained_home.folder, tmp_path / "home"))


@pytest.fixture
def live(home, bootstrap, prefix):
    """The same, on the shared broker. Its processes end with the test."""
    with Home(home.folder, bootstrap, prefix) as connected:
        yield connected
