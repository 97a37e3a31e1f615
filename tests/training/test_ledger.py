import pyarrow as pa
import pytest

from models.errors import UserError
from training import ledger
from training.ledger import MERGE_FILES, Shelf


def append(shelf, times):
    for time_s in times:
        shelf.append(pa.table({"time": [float(time_s)]}))


def times_of(tables):
    return pa.concat_tables(tables)["time"].to_pylist()


def test_a_slow_reader_does_not_hold_up_the_writer_and_nothing_is_left_behind(tmp_path):
    shelf = Shelf(tmp_path)
    append(shelf, range(3))
    (tmp_path / ".0000000004-0000000004.parquet.0123abcd.tmp").write_text("cut short by a crash")
    reading = shelf.read()
    first = next(reading)
    append(shelf, range(3, MERGE_FILES + 1))
    assert times_of([first, *reading]) == [0, 1, 2]

    append(shelf, [MERGE_FILES + 1])
    assert times_of(shelf.read()) == list(range(MERGE_FILES + 2))
    assert len(list(tmp_path.glob("*parquet*"))) == 3


def test_a_damaged_file_is_named(tmp_path):
    shelf = Shelf(tmp_path)
    append(shelf, [1])
    (path,) = tmp_path.glob("*.parquet")
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(UserError, match=f"{path.name} is damaged"):
        list(shelf.read())
    with pytest.raises(UserError, match=f"{path.name} is damaged"):
        list(shelf.batches())


def test_large_files_are_read_in_pieces_and_small_ones_together(tmp_path, monkeypatch):
    monkeypatch.setattr(ledger, "BATCH_ROWS", 4)
    shelf = Shelf(tmp_path)
    append(shelf, range(MERGE_FILES + 6))
    assert [len(table) for table in shelf.batches()] == [4, 4, 4, 4, 4, 2]
    assert times_of(shelf.batches()) == list(range(MERGE_FILES + 6))


def test_files_expire_as_the_time_passes_them_and_the_newest_stays(tmp_path):
    shelf = Shelf(tmp_path)
    append(shelf, range(5))
    for before_s, first in ((0, 0), (2, 2), (2, 2), (2.5, 3), (99, 4)):
        shelf.expire(before_s)
        assert times_of(shelf.read())[0] == first
