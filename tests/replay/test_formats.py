import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from models.errors import UserError
from replay import formats


def merchants(tmp_path, content):
    (path := tmp_path / "export").write_bytes(content)
    blocks = formats.open_table(path).blocks()
    return [name for block in blocks for name in block.columns[0].to_pylist()]


def export(names, end="\n"):
    return end.join(["merchant,amount", *(f"{name},1.5" for name in names), ""])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["\u22125", "A\u2212B", "\u2212", "€", "é", "\ufffd", "東", "😀"])
def test_a_lone_character_outside_ascii_is_read_as_it_was_written(tmp_path, name, encoding):
    names = ["Shop", name, "Bar"]
    assert merchants(tmp_path, export(names).encode(encoding)) == names


def test_windows_1252_is_read_even_where_some_of_it_would_pass_for_utf_8(tmp_path):
    names = ["Café", "„Spaß“", "€ Shop"]
    assert merchants(tmp_path, export(names).encode("cp1252")) == names


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_head_may_end_inside_a_character(tmp_path, monkeypatch, encoding):
    names = ["😀", "Shop"]
    content = export(names, "\r").encode(encoding)
    for size in range(4, len(content)):
        monkeypatch.setattr(formats, "_HEAD_BYTES", size)
        assert merchants(tmp_path, content) == names


def test_utf_8_with_a_stray_byte_is_refused_and_not_garbled(tmp_path):
    with pytest.raises(UserError, match="not UTF-8 text throughout"):
        merchants(tmp_path, export(["Café", "Müller"]).encode() + b"Caf\xe9,2\n")


def test_a_bad_cell_is_reported_beside_a_column_that_only_pandas_can_spell(tmp_path):
    visits = pa.array([[1]], pa.list_(pa.timestamp("ns")))
    pq.write_table(pa.table({"visits": visits, "amount": ["x"]}), tmp_path / "export")
    script = """
from pathlib import Path
from fraudstream.startup import without
with without("pandas"):
    from replay.cells import BadCell
    from replay.formats import open_table
    table = open_table(Path("export"))
    print(table.error(next(table.blocks()), 1, BadCell(0, "is bad.")))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, timeout=60)
    assert b"row 1, column 'amount': 'x' is bad." in printed
