import numpy as np
import pytest

from models.errors import UserError
from models.tokens import Tokens
from replay import export
from replay.files import read
from replay.inference import resolve_schema
from replay.simulator import simulate


def test_a_seed_gives_one_stream():
    assert simulate(50, 5, 1).equals(simulate(50, 5, 1))
    assert not simulate(50, 5, 1).equals(simulate(50, 5, 2))


@pytest.mark.parametrize("seed", range(3))
def test_the_stream_has_the_stated_pace_and_frauds_from_its_first_days(seed):
    frame = simulate(2000, 30, seed)
    assert frame.time.is_monotonic_increasing
    assert frame.id.is_unique
    assert 1.8 < len(frame) / 2000 / 30 < 2.2
    assert 0.005 < frame.is_fraud.mean() < 0.01
    assert frame.groupby(frame.time.dt.date).is_fraud.sum().min() >= 10
    by_hour = frame.time.dt.hour.value_counts()
    assert by_hour[12] > 5 * by_hour[3]


def test_the_smallest_stream_has_rows_and_too_large_a_one_is_refused():
    assert len(simulate(1, 1, 0)) > 0
    with pytest.raises(UserError, match="too much"):
        simulate(10**7, 30, 0)


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".parquet", ".jsonl"])
def test_every_format_reads_back_with_all_columns_in_use(tmp_path, suffix):
    frame, path = simulate(200, 10, 0), tmp_path / f"stream{suffix}"
    export.exporter(path)(frame)
    schema = resolve_schema(path)
    own = read(path, schema, Tokens(b"k" * 32)).transactions
    assert own.time.tolist() == [time.timestamp() for time in frame.time]
    assert len(schema.numeric) == 5
    np.testing.assert_array_equal(own.numeric, frame[list(schema.numeric)])


def test_an_interrupted_export_leaves_the_old_file_and_no_other(tmp_path, monkeypatch):
    def interrupted(_frame, file):
        file.write(b"half")
        raise KeyboardInterrupt

    monkeypatch.setitem(export._WRITERS, ".csv", interrupted)
    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        export.exporter(tmp_path / "a.csv")(simulate(1, 1, 0))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("name", ["a.xlsx", "absent/a.csv"])
def test_a_path_that_will_not_do_is_refused_before_any_work(tmp_path, name):
    with pytest.raises(UserError):
        export.exporter(tmp_path / name)
